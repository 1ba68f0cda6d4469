"""Numbers made fit for linear models, kernels and networks: unskewed, standardised, softly clipped and filled."""

import numpy as np
from msgspec import Struct

SAMPLED_ROWS = 20_000
CLIP, DRIFTING_CLIP = 4.0, 100.0
FARTHEST = 1e15
"""In spreads. Its square must not overflow."""
CACHED_CELLS = 100_000


class Scaling(Struct, frozen=True):
    floor: np.ndarray
    bend: np.ndarray
    """The unit above `floor` at which a skewed column turns logarithmic; 0 leaves a column straight."""
    centre: np.ndarray
    spread: np.ndarray
    flagged: np.ndarray
    """The columns that get a second one, which says that the value was missing."""
    drifting: tuple[int, ...] = ()
    """The columns that are not bent and barely clipped, so that a model can follow them past their range."""

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        count = numbers.shape[1]
        scaled = np.empty((len(numbers), count + len(self.flagged)), np.float32)
        clips = np.full(count, CLIP, np.float32)
        clips[list(self.drifting)] = DRIFTING_CLIP
        step = max(CACHED_CELLS // max(count, 1), 1)
        for chunk in (slice(first, first + step) for first in range(0, len(numbers), step)):
            standard = (_unskewed(numbers[chunk], self.floor, self.bend) - self.centre) / self.spread
            standard.clip(-FARTHEST, FARTHEST, out=standard)
            standard /= np.sqrt(1 + np.square(standard / clips))
            scaled[chunk, :count] = np.where(np.isnan(standard), 0, standard)
        scaled[:, count:] = np.isnan(numbers[:, self.flagged])
        return scaled


def learn_scaling(numbers: np.ndarray, drifting: tuple[int, ...] = ()) -> Scaling:
    sample = numbers[:: 1 + len(numbers) // SAMPLED_ROWS].astype(np.float64)
    missing = np.isnan(sample)
    sample[:, missing.all(0)] = 0
    floor = np.nanmin(sample, axis=0)
    above = sample - floor
    # The geometric mean of the values above the floor: a typical size that outliers do not move.
    positive = above > 0
    typical = np.exp(np.log(np.where(positive, above, 1)).sum(0) / positive.sum(0).clip(1))
    bend = np.zeros_like(floor)
    least_skew = np.abs(_skew(sample)) - 0.5
    for strength in (1, 0.1):
        skew = np.abs(_skew(_unskewed(sample, floor, strength * typical)))
        bend = np.where(skew < least_skew, strength * typical, bend)
        least_skew = np.minimum(least_skew, skew - 0.5)
    bend[list(drifting)] = 0
    straight = _unskewed(sample, floor, bend)
    spread = np.nanstd(straight, axis=0)
    # A rare flag or value would otherwise stand many deviations out.
    spread = np.maximum(spread, (np.nanmax(straight, axis=0) - np.nanmin(straight, axis=0)) / 10)
    often_missing = np.flatnonzero((missing.mean(0) > 0.03) & ~missing.all(0))
    _, distinct = np.unique(missing[:, often_missing].sum(0), return_index=True)
    return Scaling(
        floor.astype(np.float32),
        bend.astype(np.float32),
        np.nanmean(straight, axis=0).astype(np.float32),
        np.where(spread > 1e-30, spread, 1).astype(np.float32),
        often_missing[distinct],
        drifting,
    )


def _unskewed(numbers: np.ndarray, floor: np.ndarray, bend: np.ndarray) -> np.ndarray:
    result, bent = numbers.copy(), bend > 0
    result[:, bent] = np.arcsinh((numbers[:, bent] - floor[bent]) / bend[bent])
    return result


def _skew(numbers: np.ndarray) -> np.ndarray:
    gaps = np.nan_to_num(numbers - np.nanmean(numbers, axis=0))
    squares = gaps * gaps
    return (squares * gaps).mean(0) / np.maximum(squares.mean(0) ** 1.5, 1e-300)
