"""The fewest columns that, with the time, tell a row from the others."""

from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.validation.dealing import codes
from medalist.validation.groups import group_codes

MOST_KEYS = 5
BEAM = 5
"""A covariate with many values can look like the best first key, so several starts are followed."""
SAMPLED_ROWS = 30_000
TOLD_APART = 0.99
LEAST_TOLD_APART = 0.45
"""A series may repeat its stamps, but more than two rows to each are events and no series."""
FEW_REPEATS, MOST_UNEVENNESS = 0.92, 0.45
"""With more repeats, the variance of the rows at a stamp must be under this part of their mean."""
LEAST_PRESENCE = 0.3
"""The share of neighbouring times at which a series has a row."""


class _Choice(NamedTuple):
    names: tuple[str, ...]
    series: np.ndarray
    size: int
    """The number of series."""
    cells: int
    """The different pairs of a series and a time."""

    @property
    def merit(self) -> float:
        """The rows told apart, times the length of a series."""
        return self.cells**2 / self.size


def find_keys(
    train: pl.DataFrame, times: np.ndarray, candidates: list[str], given: tuple[str, ...]
) -> tuple[str, ...] | None:
    """Keys that start with `given`, or None where the rows are no series. Earlier `candidates` win a tie."""
    rows, stamps, runs = _sample(times)
    values = {name: group_codes(train[name].gather(rows).cast(pl.String).fill_null("")) for name in candidates}
    run_length = (stamps.max() + 1) / (runs.max() + 1)

    def choice(names: tuple[str, ...], series: np.ndarray) -> _Choice:
        series = codes(series)
        cells = pl.Series(series * (stamps.max() + 1) + stamps).n_unique()
        return _Choice(names, series, int(series.max()) + 1, cells)

    def with_key(base: _Choice, name: str) -> _Choice:
        return choice((*base.names, name), base.series * len(rows) + values[name])

    def goes_on(keys: _Choice) -> bool:
        return keys.cells / keys.size >= max(1.5, LEAST_PRESENCE * run_length)

    start = choice((), runs)
    for name in given:
        start = with_key(start, name)
    beam, tried = [start], [start]
    for _ in range(MOST_KEYS):
        if any(keys.cells >= TOLD_APART * len(rows) and keys.cells > 0.9 * run_length * keys.size for keys in beam):
            break
        longer: dict[frozenset[str], _Choice] = {}
        for base, name in product([keys for keys in beam if keys.cells < TOLD_APART * len(rows)], candidates):
            if (names := frozenset((*base.names, name))) not in longer and name not in base.names:
                keys = with_key(base, name)
                longer |= {names: keys} if keys.cells > base.cells and goes_on(keys) else {}
        beam = sorted(longer.values(), key=lambda keys: -keys.merit)[:BEAM]
        tried += beam
    # A column that only parts repeated stamps, or few rows, breaks the series into pieces and so has less merit.
    top = max(keys.merit for keys in tried)
    best = next(keys for keys in tried if keys.merit >= 0.999 * top)
    if best.cells >= TOLD_APART * len(rows):
        return best.names
    # Events fall on a series' times by chance, and then their counts vary about as much as their mean.
    counts = np.unique(best.series * (stamps.max() + 1) + stamps, return_counts=True)[1]
    mean = len(rows) / (best.size * run_length)
    unevenness = (np.square(counts).sum() / (best.size * run_length) - mean**2) / mean
    is_steady = unevenness < MOST_UNEVENNESS or best.cells >= FEW_REPEATS * len(rows)
    return best.names if is_steady and best.cells >= LEAST_TOLD_APART * len(rows) else None


def _sample(times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows at a few runs of neighbouring times, with the number of each one's time and run."""
    distinct = pl.Series(times).drop_nans().unique().sort().to_numpy()
    affordable = SAMPLED_ROWS * len(distinct) // len(times)
    length = int(np.clip(affordable // 3, 4, 12))
    count = int(np.clip(min(affordable, len(distinct)) // length, 1, 20))
    firsts = np.linspace(max(len(distinct) - length, 0), 0, count).astype(np.int64)[::-1]
    picked = distinct[(firsts[:, None] + np.arange(min(length, len(distinct)))).ravel()]
    rows = np.flatnonzero(pl.Series(times).is_in(picked).to_numpy())
    stamps = np.searchsorted(picked, times[rows])
    return rows, stamps, stamps // length
