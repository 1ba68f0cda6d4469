"""The same date last year, denoised across series, plus part of the recent difference from last year."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from medalist.modalities.series.arrays import at, centred_sums, latest_like, members, ratio, sums_by
from medalist.modalities.series.panel import Forecaster, Panel, Stored, fit_panels, predict_panels
from medalist.modalities.series.rows import SeriesRows
from medalist.training.bounds import Count, Share
from medalist.training.job import Fit, Job
from medalist.validation.grid import DAY, YEAR

MOST_YEARS = 3
MOST_COMPARED = 200
"""Of the recent steps, with last year's."""
QUICK, SLOW, FADING = 0.05, 0.3, 0.1
"""Half-lives in years: of the steps in the two differences, and of the quick one's part in the forecast."""
QUICK_PART = 0.9
OWN_PART = 0.3
"""Of what the components leave, since some of it is a series' own pattern and no noise."""
LEVEL_PART = 0.1
"""How far the forecast is drawn to the recent level, since peaks seldom return in full."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    components: Count = 6
    difference: Share = 0.6
    """The part of the difference from last year that lasts."""
    memory: Annotated[float, Meta(ge=0, lt=1)] = 0.4
    """The part of a year's pattern that comes from the years before it."""


Weights = Stored[Settings]


def fit(job: Job[SeriesRows], settings: Settings) -> Fit[Weights]:
    return fit_panels(job, lambda panel, job: settings)


def predict(weights: Weights, view: SeriesRows, rows: np.ndarray) -> np.ndarray:
    return predict_panels(weights, view, rows, _prepare)


def _prepare(panel: Panel, settings: Settings) -> Forecaster:
    grid = panel.view.forecast.grid
    year, clean = max(grid.year, 1), np.full_like(panel.values, np.nan)
    first = max(len(clean) - MOST_YEARS * year, 0) if panel.view.forecast.one_origin else 0
    clean[first:] = _denoised(panel, panel.values[first:], settings.components)
    _merge_years(clean[first:], year, settings.memory)
    # A year is a little over 52 weeks, so part of a week's dates, and of its holidays, fell in the week before.
    slip = grid.steps_in(YEAR) - year if grid.size == 7 * DAY else 0

    def earlier(series: np.ndarray, times: np.ndarray) -> np.ndarray:
        same = latest_like(times, panel.origins[series], year)
        value = at(clean, same, series)
        return value + slip * np.nan_to_num(at(clean, same - 1, series) - value) if slip else value

    everyone, ages = np.arange(clean.shape[1]), np.arange(0, year * 3 // 4 + 1, 1 + year // (2 * MOST_COMPARED))
    now, then = (
        at(panel.values, panel.origins - ages[:, None], everyone),
        earlier(everyone, panel.origins - ages[:, None]),
    )

    def recent(values: np.ndarray, half_life: float, doubt: float = 0) -> np.ndarray:
        recency = 0.5 ** (ages / (half_life * year))
        return ratio(recency @ np.nan_to_num(values), recency @ ~np.isnan(values) + doubt, np.nan)

    quick, slow = recent(now - then, QUICK, doubt=0.3), recent(now - then, SLOW, doubt=0.3)
    level, size = recent(now, QUICK), np.nan_to_num(recent(then, SLOW))

    def forecast(rows: np.ndarray, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        values, near = earlier(series, times), 0.5 ** ((times - panel.origins[series]).clip(0) / (FADING * year))
        difference = near * QUICK_PART * quick[series] + (1 - near) * settings.difference * slow[series]
        if panel.positive:
            # Half of a change in an amount is taken to be a ratio.
            difference *= (1 + ratio(values, size[series], 1).clip(0, 3)) / 2
        values = (1 - LEVEL_PART) * (values + difference) + LEVEL_PART * level[series]
        return np.where(np.isnan(values), level[series], values).clip(0 if panel.positive else None)

    return forecast


def _merge_years(values: np.ndarray, year: int, memory: float) -> None:
    """Each year keeps its level, and its ups and downs are averaged with those of the years before."""
    for start in range(year, len(values), year) if year > 1 else ():
        block = values[start : start + year]
        change = np.nan_to_num(block - values[start - year :][: len(block)])
        width = min(max(year // 2, 3), len(block))
        block -= memory * (change - centred_sums(change, width) / width)


def _denoised(panel: Panel, values: np.ndarray, components: int) -> np.ndarray:
    """Each series as its mean and the leading components of the series that are most like it."""
    mean = ratio(np.nansum(values, 0), (~np.isnan(values)).sum(0, dtype=np.float32), np.nan)
    shapes = np.nan_to_num(values - mean)
    size = np.sqrt(np.square(shapes).mean(0)) + 1e-20
    shapes /= size
    for _, series in members(_most_alike(panel, shapes)):
        wide = len(series) > len(shapes)
        block = shapes[:, series].T if wide else shapes[:, series]
        axes = np.linalg.eigh((block.T @ block).astype(np.float64))[1][:, -components:].astype(np.float32)
        block = OWN_PART * block + (1 - OWN_PART) * (block @ axes) @ axes.T
        shapes[:, series] = block.T if wide else block
    return shapes * size + mean


def _most_alike(panel: Panel, shapes: np.ndarray) -> np.ndarray:
    """The grouping in which series move together most."""

    def likeness(groups: np.ndarray) -> float:
        sizes = np.bincount(groups, shapes.any(0))
        products = np.square(sums_by(shapes.T, groups)).mean(1) - sizes
        return float(ratio(products, sizes - 1).sum())

    return max([np.zeros(shapes.shape[1], np.int64), *panel.view.groups.values()], key=likeness)
