"""The examples that the global models learn from."""

from typing import NamedTuple

import numpy as np
from msgspec import structs

from medalist.modalities.series.arrays import ratio
from medalist.modalities.series.cycles import periods
from medalist.modalities.series.lags import Design, Inputs, Lags, window_unit
from medalist.modalities.series.panel import Panel
from medalist.modalities.series.rows import SeriesRows
from medalist.training.job import Job, NothingToLearn

ORIGINS_A_ROW = 4
"""A row is learned from at most about this many origins."""
MOST_EXAMPLES, ROWS_AN_EXAMPLE, LEAST_ROOM = 1_500_000, 12, 400_000
"""An example takes the memory of this many rows of history, so a long history leaves room for fewer."""
DATED_YEARS, LAGGED_YEARS = 1.0, 1.05
"""The history from which a model reads the time of year, and last year's values."""


class Examples(NamedTuple):
    design: Design
    inputs: Inputs
    targets: np.ndarray
    weight: np.ndarray


def draw_examples(panel: Panel, job: Job[SeriesRows], most: int) -> Examples:
    """Training rows, late ones more often, each seen from an origin as far back as a test row's is."""
    view, random, length = panel.view, np.random.default_rng(job.seed), len(panel.values)
    room = max(MOST_EXAMPLES - len(job.train) // ROWS_AN_EXAMPLE, LEAST_ROOM)
    forecast, count = view.forecast, min(most, ORIGINS_A_ROW * len(job.train), room)
    rows = job.train[random.integers(len(job.train), size=3 * count)]
    series, times = view.series[rows], view.steps[rows] - panel.history.first
    reach = max(min(forecast.gap + forecast.horizon, length * 2 // 3), 1)
    origins = times - random.integers(min(forecast.gap + 1, reach), reach + 1, len(rows))
    recency = 0.5 ** ((panel.origins[series] - times) / (length / 2))
    usable = (origins >= panel.seen.argmax(0)[series]) & (random.random(len(rows)) < recency)
    if not len(kept := np.flatnonzero(usable)[:count]):
        raise NothingToLearn
    # In the panel's order, so that its memory is read in order.
    kept = kept[np.lexsort((series[kept], origins[kept]))]
    rows, series, times, origins = rows[kept], series[kept], times[kept], origins[kept]
    values, power = panel.values[times, series], 1 if panel.history.absolute else 2
    size = abs(values if panel.positive else values - panel.usual[series]).mean()
    usual = {name: _series_means(view, job.train, column) for name, column in view.covariates.items()}
    dated, yearly = (1 < forecast.grid.year <= length / years for years in (DATED_YEARS, LAGGED_YEARS))
    lags = Lags(panel, Design(periods(panel), dated, yearly, panel.positive, 1, 0.05 * float(size) + 1e-12, usual))
    unit = window_unit(lags.design.periods)
    errors = {
        steps: np.mean(abs(values - lags.level(series, origins, steps)) ** power)
        for steps in (1, unit, 2 * unit, 4 * unit, 8 * unit)
    }
    lags.design = structs.replace(lags.design, anchor=min(errors, key=errors.__getitem__))
    inputs = lags.inputs(rows, series, times, origins)
    weight = job.weight[rows] * inputs.scale.astype(np.float64) ** power
    return Examples(lags.design, inputs, (values - inputs.base) / inputs.scale, weight / weight.mean())


def _series_means(view: SeriesRows, rows: np.ndarray, column: np.ndarray) -> np.ndarray:
    rows = rows[~np.isnan(column[rows])]
    totals, counts = (np.bincount(view.series[rows], each, view.series_count) for each in (column[rows], None))
    return ratio(totals, counts, np.nan).astype(np.float32)
