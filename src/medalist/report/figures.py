"""What a chart shows, apart from how it is drawn."""

from typing import Literal, NamedTuple

import numpy as np


class Axis(NamedTuple):
    title: str
    log_shift: float | None = None
    """Positions are log(value + this), and the ticks name the values."""
    dated: bool = False
    """Positions are microseconds since 1970."""


class Series(NamedTuple):
    name: str
    x: np.ndarray
    y: np.ndarray
    mark: Literal["line", "dots", "path", "guide"] = "line"
    """A path is a line with dots, and a guide a dashed reference."""
    colour: str = "c0"
    """A class of the style sheet: c0 to c9 for categories, q0 to q4 for quantities, or grey."""


class Plot(NamedTuple):
    x: Axis
    y: Axis
    series: list[Series]


class Histogram(NamedTuple):
    x: Axis
    edges: np.ndarray
    counts: np.ndarray


class Bar(NamedTuple):
    label: str
    value: float
    text: str


def histogram(axis: Axis, values: np.ndarray, bins: int = 36) -> Histogram:
    low, high = float(values.min()), float(values.max())
    # NumPy cannot cut a range of no width into bins.
    margin = 0 if high - low > 1e-9 * abs(high) else max(abs(high) / 100, 0.5)
    counts, edges = np.histogram(values.astype(np.float64), bins, (low - margin, high + margin))
    return Histogram(axis, edges, counts)


def diagonal(low: float, high: float) -> Series:
    return Series("perfect", np.array([low, high]), np.array([low, high]), "guide", "grey")
