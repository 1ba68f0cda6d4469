"""The cycles that series may follow: those of the calendar, or one that their values show."""

from typing import NamedTuple

import numpy as np

from medalist.modalities.series.panel import Panel
from medalist.validation.grid import DAY

SAMPLED_SERIES = 300
LEAST_YEARS = 1.2
"""A yearly pattern can be told from chance only where part of the year was seen twice."""


class Cycle(NamedTuple):
    phases: np.ndarray
    """For each step, its place in the cycle."""
    length: int
    turns: np.ndarray
    """For each step, the number of its turn of the cycle."""
    yearly: bool = False


def periods(panel: Panel) -> list[int]:
    """The lengths in steps of the cycles that repeat exactly, shortest first; [1] if there is none."""
    grid = panel.view.forecast.grid
    lengths = [grid.steps_in(DAY), grid.steps_in(7 * DAY)] if grid.unit == "microsecond" else [grid.year]
    whole = [round(length) for length in lengths if 2 <= length <= len(panel.values) and abs(length % 1) < 1e-6]
    return whole or [_shown_period(panel) if grid.unit == "count" or grid.steps_in(DAY) > 1 else 1]


def cycles(panel: Panel, lengths: list[int], times: np.ndarray) -> list[Cycle]:
    grid, steps = panel.view.forecast.grid, times + panel.history.first
    found = [Cycle(steps % length, length, steps // length) for length in lengths if length > 1]
    if grid.unit == "microsecond" and grid.year >= 12:
        month, day, year = calendar(panel, times)
        if len(panel.values) >= grid.year / 3:
            spacing = int(np.clip(grid.size // DAY, 1, 7))
            found.append(Cycle(day // spacing, 31, 12 * year + month))
        if len(panel.values) >= LEAST_YEARS * grid.year:
            date = (np.array([0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335])[month] + day).astype(np.int64)
            found += [Cycle(month, 12, year, True), Cycle(np.minimum(date // 7, 51), 52, year, True)]
            found += [Cycle(date, 366, year, True)] * (grid.size <= DAY)
    for marked in panel.view.events.values():
        # A holiday, or its eve, changes a Monday and a Sunday in different ways.
        week, kind = 7 if 7 in lengths else 1, np.where(np.isin(steps, marked), 1, 2 * np.isin(steps + 1, marked))
        found.append(Cycle(kind * week + steps % week, 3 * week, steps // max(lengths)))
    return found


def calendar(panel: Panel, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The month, the day of the month and the year, each counted from 0."""
    days = panel.view.forecast.grid.days(times + panel.history.first)
    months = days.astype("datetime64[M]")
    return months.astype(np.int64) % 12, (days - months).astype(np.int64), months.astype(np.int64) // 12


def _shown_period(panel: Panel) -> int:
    """The shortest lag at which the series are far more like themselves than at the lags before it."""
    values = panel.values[-5000:, : panel.history.values.shape[1]]
    values = values[:, :: 1 + values.shape[1] // SAMPLED_SERIES]
    distances = []
    for lag in range(1, min(len(values) // 2, 400) + 1):
        changes = values[lag:] - values[:-lag]
        seen = np.maximum((~np.isnan(changes)).sum(0), 1)
        # A trend moves every change alike.
        distances.append(np.nansum(abs(changes - np.nansum(changes, 0) / seen), 0) / seen)
    if len(distances) < 3:
        return 1
    distance = (np.array(distances) / (np.mean(distances, 0) + 1e-30)).mean(1)
    dips = distance / (np.maximum.accumulate(distance) + 1e-30)
    if dips.min() > 1 - max(0.04, 5 / np.sqrt(max((~np.isnan(values)).sum(), 1))):
        return 1
    is_deep = (1 - dips > 0.85 * (1 - dips.min())) & (distance <= np.append(distance[1:], np.inf))
    return int(is_deep.argmax()) + 1
