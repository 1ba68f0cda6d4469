"""The columns of the table: numbers, and keys whose values are matched rather than measured."""

from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.features.table import Origin

FLOAT32_LIMIT = 1e30


class Feature(NamedTuple):
    name: str
    sources: tuple[str, ...]
    """The user's own columns, or side tables, that it derives from."""
    values: np.ndarray
    """float32, NaN where missing."""
    family: str = ""
    """By default the name of the step that made it."""


class Key(NamedTuple):
    origin: Origin
    codes: np.ndarray


def as_floats(values: pl.Series) -> np.ndarray:
    return values.cast(pl.Float64).to_numpy().clip(-FLOAT32_LIMIT, FLOAT32_LIMIT).astype(np.float32)
