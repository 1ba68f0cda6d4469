"""Each series' own exponential smoothing, with its seasons taken out and put back."""

import numpy as np
from msgspec import Struct

from medalist.modalities.series.panel import Forecaster, Panel, Stored, fit_panels, predict_panels
from medalist.modalities.series.rows import SeriesRows
from medalist.modalities.series.seasons import Seasons
from medalist.modalities.series.trends import fit_trend
from medalist.training.job import Fit, Job


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    multiplicative: bool = False
    """Seasons scale the level, where the target is an amount. Otherwise they add to it."""
    growth: bool = True
    """Between a model with it and one without, the blend learns how far growth goes on."""


Weights = Stored[Settings]


def fit(job: Job[SeriesRows], settings: Settings) -> Fit[Weights]:
    """All is worked out from the history when it is needed, so that newer history counts in full."""
    return fit_panels(job, lambda panel, job: settings, logs=not settings.multiplicative)


def predict(weights: Weights, view: SeriesRows, rows: np.ndarray) -> np.ndarray:
    return predict_panels(weights, view, rows, _prepare)


def _prepare(panel: Panel, settings: Settings) -> Forecaster:
    seasons = Seasons(panel, settings.multiplicative, settings.growth)
    trend = fit_trend(panel, seasons.amounts, seasons.exposure, own=True, grows=settings.growth)
    del seasons.amounts, seasons.exposure
    return lambda rows, series, times: seasons.put_back(
        trend.ahead(series, times - panel.origins[series]), series, times
    )
