"""The one way from targets to a forecast. A model sees targets only as the `Panel` that is built here from `job.train`.

A model forecasts one number at a time: the target, or the probability of one of its classes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct, structs

from medalist.metrics.space import Units
from medalist.modalities.series.arrays import ratio, sums_by
from medalist.modalities.series.rows import UNDATED, SeriesRows
from medalist.training.job import Fit, Job, NothingToLearn

MOST_CELLS = 24_000_000
"""Of a longer history, the latest steps are kept."""
LEAST_PROBABILITY = 0.01

Forecaster = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From rows of the view, their series and their columns in time (see `Panel.values`) to values; NaN for no opinion."""


class History(Struct, frozen=True):
    values: np.ndarray
    """(steps, series); NaN where there is no row."""
    first: int
    head: int
    classes: int
    units: Units
    logs: bool
    """The values are logarithms, as the metric's are. Otherwise they are the user's numbers, less their centre."""
    absolute: bool
    """The metric counts absolute errors, and not their squares."""


@dataclass(frozen=True)
class Panel:
    values: np.ndarray
    """(times, series). A time is a step less `history.first`; those past the end are the future."""
    history: History
    view: SeriesRows

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def origins(self) -> np.ndarray:
        """For each series, the time from which it is forecast."""
        last = len(self.values) - 1
        return (
            np.full(self.values.shape[1], last) if self.view.forecast.one_origin else last - self.seen[::-1].argmax(0)
        )

    @cached_property
    def positive(self) -> bool:
        """Whether zero means none, so that ratios make sense. A few refunds do not change that."""
        history = self.history
        is_amount = not (history.logs or history.units.centre or history.classes)
        return is_amount and (self.values < 0).sum() < 0.01 * self.seen.sum()

    @cached_property
    def usual(self) -> np.ndarray:
        """Each series' mean, with more weight on late times."""
        recency = np.geomspace(0.02, 1, len(self.values), dtype=np.float32)
        return self.borrowed(ratio(recency @ np.nan_to_num(self.values), recency @ self.seen, np.nan))

    def borrowed(self, levels: np.ndarray) -> np.ndarray:
        """`levels`, in which a series that has none takes what those of its groups suggest."""
        if (known := ~np.isnan(levels)).all() or not known.any():
            return np.nan_to_num(levels)
        guess = np.full(len(levels), levels[known].mean())
        for codes in 2 * list(self.view.groups.values()):
            real, guessed, count = (sums_by(np.where(known, each, 0), codes)[codes] for each in (levels, guess, 1.0))
            guess = guess * ratio(real, guessed, 1) if self.positive else guess + ratio(real - guessed, count)
        return np.where(known, levels, guess).astype(np.float32)


class Stored[LearnedT](Struct, frozen=True, dict=True):
    history: History
    learned: list[LearnedT]
    """For each number that is forecast."""


def fit_panels[LearnedT](
    job: Job[SeriesRows], learn: Callable[[Panel, Job[SeriesRows]], LearnedT], logs: bool = True
) -> Fit[Stored[LearnedT]]:
    """Where the metric counts ratios, the model works in `logs` unless it says otherwise."""
    view, units = job.view, job.units[0]
    rows = job.train[view.steps[job.train] != UNDATED]
    if not len(rows):
        raise NothingToLearn
    blank = np.empty((0, 0), np.float32)
    history = History(blank, 0, units.head, job.classes, units, logs and units.relative, job.loss == "absolute")
    values = (
        job.y[rows] if job.classes else _from_learned(job.y[rows] * np.float64(units.scale) + units.offset, history)
    )
    history = _laid_over(history, view, view.series[rows], view.steps[rows], values)
    count = 1 if job.classes <= 2 else job.classes
    learned = [
        learn(panel, replace(job, train=rows, valid=rows[:0], targets=blank, clock=job.clock.part(1 / (count - done))))
        for done, panel in enumerate(_panels(history, view))
    ]
    return Fit(Stored(history, learned))


def predict_panels[LearnedT](
    stored: Stored[LearnedT], view: SeriesRows, rows: np.ndarray, prepare: Callable[[Panel, LearnedT], Forecaster]
) -> np.ndarray:
    # Rows come in chunks, and a model goes over its history once for them all.
    ready: dict[str, Any] = stored.__dict__
    if ready.get("view") is not view:
        panels = _panels(_with_newer(stored.history, view), view)
        pairs = zip(panels, stored.learned, strict=True)
        ready |= {"forecasters": [(panel, prepare(panel, learned)) for panel, learned in pairs], "view": view}
    series, steps, columns = view.series[rows], view.steps[rows], []
    for panel, forecaster in ready["forecasters"]:
        times = np.where(steps == UNDATED, panel.origins[series] + 1, steps - panel.history.first)
        values = forecaster(rows, series, times)
        columns.append(np.where(np.isfinite(values), values, panel.usual[series]))
    history, values = stored.history, np.column_stack(columns)
    if history.classes:
        values = np.hstack([1 - values, values]) if history.classes == 2 else values
        values = values.clip(LEAST_PROBABILITY / history.classes, 1)
        return values / values.sum(1, keepdims=True)
    if (shift := history.units.shift) is not None and not history.logs:
        values = np.log(values.clip(0 if shift else np.nanmin(history.values)) + shift)
    return (values - history.units.offset) / history.units.scale


def _from_learned(learned: np.ndarray, history: History) -> np.ndarray:
    units = history.units
    values = learned if units.shift is None or history.logs else np.exp(learned) - units.shift
    # A zero comes back from single precision as a speck on either side of it.
    speck = 1e-6 * (abs(units.offset) if units.shift is None or history.logs else units.shift)
    return np.where(abs(values) < speck, 0, values)


def _with_newer(history: History, view: SeriesRows) -> History:
    if (newer := view.newer) is None:
        return history
    values, units = newer.targets[:, history.head], history.units
    rows = ~np.isnan(values) & (newer.steps != UNDATED)
    if not history.classes:
        values = values - units.centre if units.shift is None else np.log((values + units.shift).clip(1e-30))
        values = _from_learned(values, history)
    return _laid_over(history, view, newer.series[rows], newer.steps[rows], values[rows]) if rows.any() else history


def _laid_over(history: History, view: SeriesRows, series: np.ndarray, steps: np.ndarray, new: np.ndarray) -> History:
    """Of a series' rows at one step, numbers give their mean and classes the last."""
    length, width = history.values.shape
    ends = [steps.min(), steps.max(), *([history.first, history.first + length - 1] if length else [])]
    width, last = max(width, int(series.max()) + 1), int(max(ends))
    first = max(int(min(ends)), last + 1 - max(MOST_CELLS // width, 2)) if view.forecast.one_origin else int(min(ends))
    values = np.full((last + 1 - first, width), np.nan, np.float32)
    kept = history.values[max(first - history.first, 0) :]
    values[max(history.first - first, 0) :][: len(kept), : kept.shape[1]] = kept
    cells, new = ((steps - first).astype(np.int64) * width + series)[steps >= first], new[steps >= first]
    values.ravel()[cells] = new
    if not history.classes and (values.ravel()[cells] != new.astype(np.float32)).any():
        values.ravel()[cells] = np.bincount(cells, new)[cells] / np.bincount(cells)[cells]
    return structs.replace(history, values=values, first=first)


def _panels(history: History, view: SeriesRows) -> Iterator[Panel]:
    values = history.values
    if unseen := view.series_count - values.shape[1]:
        values = np.pad(values[:, : view.series_count], ((0, 0), (0, max(unseen, 0))), constant_values=np.nan)
    if not history.classes:
        yield Panel(values, history, view)
    for label in range(history.classes == 2, history.classes):
        yield Panel(np.where(np.isnan(values), values, values == label), history, view)
