"""Exponential smoothing of a level and a slope, for all series at once, weighed by forecasts from earlier origins."""

from itertools import product
from typing import NamedTuple

import numpy as np

from medalist.modalities.series.arrays import ratio
from medalist.modalities.series.panel import Panel

SLOPE_SHARES = (0.5, 1.0)
"""Half of the slope is the theta method; all of it is Holt's."""
SLOPE_HALF_LIVES = (5, 7, 9, 11)
"""Which of the level's twelve half-lives a slope may have."""
SLOPES = 1 + len(SLOPE_SHARES) * len(SLOPE_HALF_LIVES)
"""The ways to take a slope, of which the first is to take none."""
DAMPING_HORIZONS = 4
"""Beyond test's horizon, a slope fades out over this many more."""
TRIED_SERIES, TRIED_STEPS, CHUNK_SERIES = 1000, 12, 2000
LONGEST_HISTORY = 20_000


class Trend(NamedTuple):
    level: np.ndarray
    """For each series, at its origin; NaN if it has no history."""
    slope: np.ndarray
    reach: int

    def ahead(self, series: np.ndarray, steps: np.ndarray) -> np.ndarray:
        fading = DAMPING_HORIZONS * self.reach
        further = fading * -np.expm1(-np.maximum(steps - self.reach, 0) / fading)
        return self.level[series] + self.slope[series] * (steps.clip(0, self.reach) + further)


def fit_trend(panel: Panel, amounts: np.ndarray, exposure: np.ndarray, own: bool, grows: bool) -> Trend:
    """`amounts` and `exposure` are as `Seasons` has them. With `own`, each series has a say in its own smoothing."""
    if not panel.view.forecast.one_origin:
        times = np.arange(len(amounts))[:, None] - (len(amounts) - 1 - panel.origins)
        amounts, exposure = (np.take_along_axis(each, times.clip(0), 0) * (times >= 0) for each in (amounts, exposure))
    first = max(int(exposure.any(1).argmax()), len(amounts) - LONGEST_HISTORY)
    amounts, exposure = amounts[first:], exposure[first:]
    present, reach = np.flatnonzero(exposure.any(0)), panel.view.forecast.gap + panel.view.forecast.horizon
    level, slope = np.full((2, amounts.shape[1]), np.nan, np.float32)
    origin_count = int(np.clip(2000 // max(len(present), 1), 5, 24))

    def errors_of(series: np.ndarray) -> np.ndarray:
        return _errors(panel, amounts[:, series], exposure[:, series], origin_count)

    shared = errors_of(present[:: 1 + len(present) // TRIED_SERIES]).sum(1, keepdims=True)
    shared = ratio(shared, shared.min(), 1)
    # The fewer the series, the more of a lead is luck.
    tolerance = 0.002 + 0.08 / np.sqrt(max(len(present), 1))
    for series in np.array_split(present, 1 + len(present) // CHUNK_SERIES):
        excess = (shared - 1) / tolerance
        if own:
            errors = errors_of(series)
            excess = (shared - 1) / 0.1 + np.log(ratio(errors, errors.min(0), 1)) / 0.15
        excess = excess + np.where(grows | (np.arange(len(excess)) % SLOPES == 0), 0, np.inf)[:, None]
        weights = np.exp(excess.min(0) - excess)
        lines = _lines(amounts[:, series], exposure[:, series], len(amounts))
        level[series], slope[series] = (lines * weights).sum(1) / weights.sum(0)
    return Trend(panel.borrowed(level), np.nan_to_num(slope), reach)


def _lines(amounts: np.ndarray, exposure: np.ndarray, length: int) -> np.ndarray:
    """(level at the last time and slope, ways of smoothing, series). `length` sets the half-lives."""
    half_lives = np.geomspace(0.25, 2 * length, 12)
    ages = np.arange(len(amounts), dtype=np.float64)[::-1]
    decay = 0.5 ** np.minimum(ages / half_lives[:, None], 80)
    (weight, aged, squared), (total, aged_total) = (
        np.split(np.vstack([decay * ages**power for power in range(powers)]) @ values.astype(np.float64), powers)
        for values, powers in ((exposure, 3), (amounts, 2))
    )
    mean, age = ratio(total, weight), ratio(aged, weight)
    # The floor under the spread of the ages keeps a series of a few rows from a steep slope.
    slopes = -ratio(aged_total - age * total, squared - age * aged + 2 * weight)
    slopes = np.array([0 * mean[0], *(share * slopes[way] for share, way in product(SLOPE_SHARES, SLOPE_HALF_LIVES))])
    levels = mean[:, None] + age[:, None] * slopes
    return np.stack([levels, np.broadcast_to(slopes, levels.shape)]).reshape(2, -1, amounts.shape[1]).astype(np.float32)


def _errors(panel: Panel, amounts: np.ndarray, exposure: np.ndarray, origin_count: int) -> np.ndarray:
    """(ways of smoothing, series): the error of forecasts as far ahead as test's, from origins inside the history."""
    forecast, length = panel.view.forecast, len(amounts)
    reach = max(min(forecast.gap + forecast.horizon, length // 3), 1)
    ahead = np.unique(np.linspace(min(forecast.gap + 1, reach), reach, TRIED_STEPS).round().astype(np.int64))
    earliest = max(length // 3, length - reach - origin_count * max(reach // 2, 1), 1)
    errors = 0 * _lines(amounts[:1], exposure[:1], length)[0]
    power = 1 if panel.history.absolute else 2
    for end in np.unique(np.linspace(earliest, length - reach, origin_count).astype(np.int64)) if length > 2 else ():
        level, slope = _lines(amounts[:end], exposure[:end], length)
        begun = exposure[:end].any(0)
        for steps in ahead:
            time = end - 1 + steps
            errors += abs(amounts[time] - exposure[time] * (level + slope * np.float32(steps))) ** power * begun
    if panel.history.units.relative and not panel.history.logs:
        return ratio(errors, ratio(amounts.sum(0), exposure.sum(0)) ** power)
    return errors
