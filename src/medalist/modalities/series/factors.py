"""A path that all series follow, each series' share of it, and seasons that they have in common."""

import numpy as np

from medalist.modalities.series import smoothing
from medalist.modalities.series.arrays import ratio
from medalist.modalities.series.panel import Forecaster, Panel, predict_panels
from medalist.modalities.series.rows import SeriesRows
from medalist.modalities.series.seasons import Seasons
from medalist.modalities.series.trends import fit_trend

Settings, Weights, fit = smoothing.Settings, smoothing.Weights, smoothing.fit


def predict(weights: smoothing.Weights, view: SeriesRows, rows: np.ndarray) -> np.ndarray:
    return predict_panels(weights, view, rows, _prepare)


def _prepare(panel: Panel, settings: smoothing.Settings) -> Forecaster:
    seasons, common = Seasons(panel, settings.multiplicative, settings.growth), None
    amounts, exposure = seasons.amounts, seasons.exposure
    if panel.view.forecast.one_origin:
        path, weight = _common_path(amounts, exposure, seasons.multiplies)
        common = fit_trend(panel, (path * weight)[:, None], weight[:, None], own=False, grows=settings.growth)
        if seasons.multiplies:
            exposure *= path[:, None]
        else:
            amounts -= path[:, None] * exposure
    shares = fit_trend(panel, amounts, exposure, own=False, grows=settings.growth)
    del seasons.amounts, seasons.exposure

    def forecast(rows: np.ndarray, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        steps = times - panel.origins[series]
        levels = shares.ahead(series, steps)
        if common:
            shared = common.ahead(0 * series, steps)
            levels = levels.clip(0) * shared.clip(0) if seasons.multiplies else levels + shared
        return seasons.put_back(levels, series, times)

    return forecast


def _common_path(amounts: np.ndarray, exposure: np.ndarray, multiplies: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each time, the path and the weight behind it. Series that come and go do not move it."""
    path, by_time, by_series = np.full(len(amounts), multiplies, np.float32), amounts.sum(1), amounts.sum(0)
    weight = exposure.sum(1)
    for _ in range(8):
        if multiplies:
            weight = exposure @ ratio(by_series, path @ exposure)
            path = ratio(by_time, weight, 1)
        else:
            path = ratio(by_time - exposure @ ratio(by_series - path @ exposure, exposure.sum(0)), weight)
    return path, weight / (weight.mean() + 1e-30)
