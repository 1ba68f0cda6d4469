"""Target encoding: the mean target of the rows that share a key, learned inside a fold."""

import numpy as np
from msgspec import Struct

from medalist.features.table import UNSEEN

MOST_ENCODED_CLASSES = 8


class TargetMeans(Struct, frozen=True):
    starts: np.ndarray
    """Where each key's levels begin in `means`."""
    means: np.ndarray
    """(all keys' levels, signals): the shrunken gap from the overall mean."""

    def encode(self, codes: np.ndarray) -> np.ndarray:
        return self.means[codes + self.starts].reshape(len(codes), len(self.starts) * self.means.shape[1])


def target_signals(targets: np.ndarray, class_counts: tuple[int, ...]) -> np.ndarray:
    """What is averaged: a number itself, or whether the row has each of the commonest classes.

    A blank takes the mean of the other rows, and so says nothing.
    """
    signals = []
    for truth, classes in zip(targets.T, class_counts, strict=True):
        known = ~np.isnan(truth)
        labels = np.argsort(-np.bincount(truth[known].astype(np.int64)), kind="stable") if classes > 2 else [1]
        for signal in [truth == label for label in labels[:MOST_ENCODED_CLASSES]] if classes else [truth]:
            signals.append(np.where(known, signal, signal[known].sum() / max(known.sum(), 1)))
        if len(signals) >= MOST_ENCODED_CLASSES:
            break
    return np.column_stack(signals[:MOST_ENCODED_CLASSES]).astype(np.float64)


def learn_target_means(
    codes: np.ndarray, levels: list[int], signals: np.ndarray, weight: np.ndarray, parts: np.ndarray, smoothing: float
) -> tuple[TargetMeans, np.ndarray]:
    """The means of all rows, for new rows; and the rows' own encodings, each made without its part of the rows."""
    centred, part_count = weight[:, None] * (signals - np.average(signals, 0, weight)), parts.max() + 1
    starts = np.cumsum([0, *levels])
    means = np.empty((starts[-1], signals.shape[1]), np.float32)
    encoded = np.empty((len(levels), signals.shape[1], len(codes)), np.float32)
    for key, count in enumerate(levels):
        level = np.ascontiguousarray(codes[:, key])
        cells = parts * count + level
        rows = np.bincount(cells, weight, part_count * count).reshape(part_count, count)
        for at, signal in enumerate(centred.T):
            sums = np.bincount(cells, signal, part_count * count).reshape(part_count, count)
            sums[:, UNSEEN] = 0
            means[starts[key] : starts[key + 1], at] = sums.sum(0) / (rows.sum(0) + smoothing)
            encoded[key, at] = ((sums.sum(0) - sums) / (rows.sum(0) - rows + smoothing)).ravel()[cells]
    return TargetMeans(starts[:-1], means), encoded.reshape(-1, len(codes)).T
