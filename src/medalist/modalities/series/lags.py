"""What the global models read: a series' past as seen from an origin, with its level taken out."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from medalist.modalities.series.arrays import at, carried_forward, latest_like, ratio, running_sums, sums_by
from medalist.modalities.series.cycles import calendar
from medalist.modalities.series.panel import Panel
from medalist.validation.grid import DAY

MOST_POOLS = 2


class Design(Struct, frozen=True):
    """What a model's inputs are, which newer history must not change."""

    periods: list[int]
    dated: bool
    yearly: bool
    positive: bool
    anchor: int
    """The steps over which the level is taken."""
    floor: float
    """Added to every scale, so that a series of zeros has one."""
    usual: dict[str, np.ndarray]
    """Each series' mean of each covariate."""


class Inputs(NamedTuple):
    numbers: np.ndarray
    codes: np.ndarray
    """Of categories, from 0."""
    base: np.ndarray
    scale: np.ndarray
    """A value is `base + scale * output`."""


class _Means:
    """Means of a series over any stretch of times, or of every `stride`-th of them."""

    def __init__(self, values: np.ndarray, stride: int = 1) -> None:
        seen = ~np.isnan(values)
        # Sums of differences from the first value keep their precision.
        self._first, self._stride = values[seen.argmax(0), np.arange(values.shape[1])], stride
        self._sums, self._counts = running_sums(np.nan_to_num(values - self._first), stride), running_sums(seen, stride)

    def __call__(self, series: np.ndarray, last: np.ndarray, count: int) -> np.ndarray:
        return (
            ratio(self._over(self._sums, series, last, count), self.rows(series, last, count), np.nan)
            + (self._first[series])
        )

    def rows(self, series: np.ndarray, last: np.ndarray, count: int) -> np.ndarray:
        return self._over(self._counts, series, last, count)

    def _over(self, sums: np.ndarray, series: np.ndarray, last: np.ndarray, count: int) -> np.ndarray:
        high, low = ((last + self._stride * turns).clip(0, len(sums) - 1).astype(np.int64) for turns in (1, 1 - count))
        return sums.take(high * sums.shape[1] + series) - sums.take(low * sums.shape[1] + series)


class Lags:
    """Nothing after a row's origin is read, but for the covariates."""

    def __init__(self, panel: Panel, design: Design) -> None:
        self.panel, self.design, values = panel, design, panel.values
        self.last, self.means = carried_forward(values), _Means(values)
        self._moves = _Means(abs(values - np.vstack([values[:1] * np.nan, self.last[:-1]])))
        self._seasons = {period: _Means(values, period) for period in design.periods if period > 1}
        steps = np.arange(len(values)) + panel.history.first
        marks = list(panel.view.events.values())[:1]
        self._events = [_Means(np.where(np.isin(steps, each)[:, None], values, np.float32(np.nan))) for each in marks]
        self._pools = []
        for groups in [np.zeros(values.shape[1], np.int64), *list(panel.view.groups.values())[-MOST_POOLS:]]:
            means = ratio(sums_by(np.nan_to_num(values).T, groups), sums_by(panel.seen.T, groups), np.nan)
            self._pools.append((groups, _Means(means.T)))

    def level(self, series: np.ndarray, origins: np.ndarray, steps: int) -> np.ndarray:
        level = self.means(series, origins, steps)
        return np.where(np.isnan(level), at(self.last, origins, series), level)

    def inputs(self, rows: np.ndarray, series: np.ndarray, times: np.ndarray, origins: np.ndarray) -> Inputs:
        panel, design, view = self.panel, self.design, self.panel.view
        unit, year, forever = window_unit(design.periods), view.forecast.grid.year, 10**6
        level = self.level(series, origins, design.anchor)
        level = np.where(np.isnan(level), panel.usual[series], level)
        moves = [self._moves(series, origins, count) for count in (2 * unit, 16 * unit)]
        if design.positive:
            base, scale = 0 * level, abs(level) + design.floor
        elif panel.history.logs or panel.history.classes:
            base, scale = level, np.ones_like(level)
        else:
            base, scale = level, np.nan_to_num(moves[1], nan=10 * design.floor) + design.floor
        past = [at(self.last, origins - back, series) for back in range(3)]
        past += [self.means(series, origins, count) for count in (3, unit, 2 * unit, 4 * unit, 8 * unit, 24 * unit)]
        past += [self.means(series, origins, forever), *(means(series, origins, forever) for means in self._events)]
        plain = [times - origins, level, *(each / scale for each in moves)]
        plain += [self.means.rows(series, origins, count) / count for count in (unit, 8 * unit)]
        for period, means in self._seasons.items():
            same = latest_like(times, origins, period)
            past += [means(series, same, count) for count in (1, 3, 8, 20, forever)]
            plain += [(means(series, same, 20) - self.means(series, origins, 20 * period)) / scale]
            plain += [means.rows(series, same, 12)]
            if self._events and period == 7:
                # A holiday is like a Sunday, and its eve like a Friday or a Saturday.
                weekdays = (view.forecast.grid.days(times + panel.history.first).astype(np.int64) + 3) % 7
                past += [means(series, latest_like(times - weekdays + day, origins, 7), 20) for day in (4, 5, 6)]
        if design.yearly:
            same = latest_like(times, origins, year)
            then, near = origins - (times - same), year // 52 if year > 100 else 1
            around = [
                self.means(series, np.minimum(same + half, origins), 2 * half + 1) for half in (0, near, 2 * near)
            ]
            before = self.means(series, then, design.anchor)
            past += [*around, before, self.means(series, same - 1, 1), self.means(series, same - year + near, 3 * near)]
            plain += [(each - before) / scale for each in around]
            plain += [(self.means(series, origins, year) - self.means(series, origins - year, year)) / scale]
        for groups, means in self._pools:
            pool = groups[series]
            pairs = [(means(pool, origins, unit), means(pool, origins, 8 * unit))]
            if design.yearly:
                anchor = means(pool, then, design.anchor)
                pairs += [(means(pool, same, 1), anchor), (means(pool, origins, design.anchor), anchor)]
            plain += [ratio(new, old, np.nan) if design.positive else new - old for new, old in pairs]
        numbers = [*((each - level) / scale for each in past), *plain, *self._known(rows, series, times)]
        steps = times + panel.history.first
        codes = [steps % period for period in design.periods] + [groups[series] for groups in view.groups.values()]
        return Inputs(np.array(numbers, np.float32).T, np.array(codes, np.int32).T, base, scale)

    def _known(self, rows: np.ndarray, series: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
        view, steps = self.panel.view, times + self.panel.history.first
        known = [trait[series] for trait in view.traits.values()]
        for name, values in view.covariates.items():
            known += [values[rows], values[rows] - at(self.design.usual[name][:, None], series, 0 * series)]
        known += [np.isin(steps + shift, marked) for marked in view.events.values() for shift in (-1, 1, 2)]
        if view.forecast.grid.unit == "microsecond":
            month, day, _ = calendar(self.panel, times)
            known += [day] * (view.forecast.grid.size <= 7 * DAY)
            known += [month + day / 31] * self.design.dated
        return known

    def ahead(self, rows: np.ndarray, series: np.ndarray, times: np.ndarray) -> Inputs:
        return self.inputs(rows, series, times, np.minimum(self.panel.origins[series], times - 1))


def window_unit(lengths: list[int]) -> int:
    """The windows are multiples of this, so that each holds whole cycles."""
    return lengths[0] if lengths[0] > 1 else 4
