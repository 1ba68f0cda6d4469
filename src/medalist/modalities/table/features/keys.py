"""Keys: columns whose values are matched, not measured. They become codes."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.features.feature import Key
from medalist.features.table import FIRST_LEVEL, MISSING, UNSEEN, Origin

MOST_SEARCHED_ROWS = 32
"""So few values are found among the sorted levels sooner than the levels are hashed."""


class Labels(NamedTuple):
    name: str
    sources: tuple[str, ...]
    family: str
    values: pl.Series


def learn_levels(values: pl.Series) -> list[str]:
    return values.drop_nulls().unique().sort().to_list()


def encode(labels: Labels, levels: list[str]) -> Key:
    positions = _positions(labels.values, levels)
    codes = np.where(np.isnan(positions), UNSEEN, positions + FIRST_LEVEL).astype(np.int32)
    if labels.values.has_nulls():
        codes[labels.values.is_null().to_numpy()] = MISSING
    return Key(Origin(labels.name, labels.sources, labels.family, len(levels) + FIRST_LEVEL), codes)


def _positions(values: pl.Series, levels: list[str]) -> np.ndarray:
    if len(values) > MOST_SEARCHED_ROWS:
        return values.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Float64).to_numpy()
    places = ((value, bisect_left(levels, value or "")) for value in values.to_list())
    return np.array([at if levels[at : at + 1] == [value] else np.nan for value, at in places])


def repeating_share(codes: np.ndarray) -> float:
    """The share of rows whose known value some other row has too."""
    counts = np.bincount(codes)[FIRST_LEVEL:]
    return counts[counts > 1].sum() / len(codes)
