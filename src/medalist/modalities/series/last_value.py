"""Each series' last value."""

import numpy as np
from msgspec import Struct

from medalist.modalities.series.arrays import at, carried_forward, latest_like
from medalist.modalities.series.panel import Forecaster, Panel, Stored, fit_panels, predict_panels
from medalist.modalities.series.rows import SeriesRows
from medalist.training.job import Fit, Job


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pass


Weights = Stored[int]
"""With the period at which values repeat."""


def fit(job: Job[SeriesRows], settings: Settings) -> Fit[Weights]:
    return fit_panels(job, lambda panel, job: 1)


def predict(weights: Weights, view: SeriesRows, rows: np.ndarray) -> np.ndarray:
    return predict_panels(weights, view, rows, repeating)


def repeating(panel: Panel, period: int) -> Forecaster:
    """The value a whole number of periods earlier, or failing that the last one."""
    tables = [(each, carried_forward(panel.values, each)) for each in sorted({1, period})]

    def forecast(rows: np.ndarray, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        found = [at(table, latest_like(times, panel.origins[series], each), series) for each, table in tables]
        return np.where(np.isnan(found[-1]), found[0], found[-1])

    return forecast
