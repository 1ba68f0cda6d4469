"""What the `series` view holds."""

import numpy as np
from msgspec import Struct

from medalist.validation.grid import Forecast

UNDATED = -(2**29)
"""The step of a row with no time."""


class Observed(Struct, frozen=True):
    """Targets that became known after training."""

    series: np.ndarray
    steps: np.ndarray
    targets: np.ndarray
    """(rows, heads): the number in the user's units, or the class's index; NaN where blank."""


class SeriesRows(Struct, frozen=True):
    forecast: Forecast
    series: np.ndarray
    steps: np.ndarray
    covariates: dict[str, np.ndarray]
    """For each row. A category is its code."""
    groups: dict[str, np.ndarray]
    """For each series, its code in each key or category that several series share; the coarsest first."""
    traits: dict[str, np.ndarray]
    """For each series, the numbers that never change within it."""
    events: dict[str, np.ndarray]
    """The steps at which each flag that all series share, such as a holiday, is raised."""
    series_count: int
    newer: Observed | None = None
    """Models lay this over the history that they stored, and forecast from its end."""
