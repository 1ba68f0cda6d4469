"""Runs on time folds: where the folds lie, when the blend errs, and what it forecasts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.ensemble.rules import answer
from medalist.report.figures import Axis, Plot, Series
from medalist.report.stored import StoredRun
from medalist.report.wording import cell

MOST_POINTS = 200
SHOWN_SERIES = 4
HORIZONS_OF_HISTORY, FEWEST_STEPS_OF_HISTORY = 4, 60


class Drawn(NamedTuple):
    title: str
    note: str
    plot: Plot


def folds_in_time(run: StoredRun) -> list[Drawn]:
    if (found := _times(run)) is None:
        return []
    times, axis = found
    folds, train = run.problem.folds, times[: run.train_count]
    lanes = [(train, times[run.train_count :])]
    lanes += [(train[folds.trains[fold]], train[folds.fold == fold]) for fold in range(len(folds))]
    lines = []
    for lane, (trained, asked) in enumerate(lanes):
        lines += _stretch("trains" * (not lane), trained, lane, "grey")
        lines += _stretch(("test", "validates", "")[min(lane, 2)], asked, lane, "c0" if lane else "c1")
    note = "Each line runs from the first row to the last. Lane 0 is the model that predicts test."
    return [Drawn("Folds in time", note, Plot(axis, Axis("fold"), lines))]


def errors_in_time(run: StoredRun) -> list[Drawn]:
    if (found := _times(run)) is None:
        return []
    (times, axis), folds, head = found, run.problem.folds, run.task.heads[0]
    rows, truth, answers = run.validated.rows, run.validated.evidence.targets[:, 0], run.validated.answers
    given = answers.choices[:, 0] if head.classes else answers.values[:, 0]
    errors = np.where(np.isnan(truth), np.nan, given != truth if head.classes else abs(given - truth))
    error_axis, numbers = Axis("share wrong" if head.classes else "mean absolute error"), folds.fold[rows]

    def by_fold(x: np.ndarray) -> list[Series]:
        return [
            Series(f"fold {fold + 1}", *_means(x[numbers == fold], errors[numbers == fold]), colour=f"c{fold % 10}")
            for fold in np.unique(numbers)
        ]

    note = "A peak is often a holiday or an event that no column marks."
    drawn = [Drawn(f"Error by date: {head.name}", note, Plot(axis, error_axis, by_fold(times[rows])))]
    if (forecast := folds.forecast) and forecast.one_origin:
        origins = np.array([np.nanmax(times[: run.train_count][trains]) for trains in folds.trains])
        ahead = forecast.grid.steps(times[rows]) - forecast.grid.steps(origins)[numbers]
        note = "Where the lines climb, far steps are harder than near ones."
        drawn.append(Drawn(f"Error by step: {head.name}", note, Plot(Axis("steps ahead"), error_axis, by_fold(ahead))))
    return drawn


def some_series(run: StoredRun) -> list[Drawn]:
    forecast, head = run.problem.folds.forecast, run.task.heads[0]
    if forecast is None or head.classes or (found := _times(run)) is None:
        return []
    (times, axis), validated, ensemble = found, run.validated, run.folder.load_ensemble()
    count, drawn = run.train_count, []
    reach = max(HORIZONS_OF_HISTORY * (forecast.gap + forecast.horizon), FEWEST_STEPS_OF_HISTORY)
    for name, rows in _chosen_series(run):
        steps = forecast.grid.steps(times[rows])
        rows = rows[steps > np.nanmax(steps, initial=-np.inf) - reach]
        past, future = rows[rows < count], rows[rows >= count]
        lines = [Series("history", *_means(times[past], run.problem.targets[past, 0]), colour="grey")]
        held = np.flatnonzero(np.isin(validated.rows, past))
        lines += [Series("validated", *_means(times[validated.rows[held]], validated.answers.values[held, 0]), "dots")]
        if ensemble.test is not None and len(future):
            answers = answer(ensemble.test[future - count], run.task, run.problem.space, ensemble.blend.rules)
            lines += [Series("forecast", *_means(times[future], answers.values[:, 0]), colour="c1")]
        drawn.append(Drawn(f"Forecast: {name or head.name}", "", Plot(axis, Axis(head.name), lines)))
    return drawn


def _column(run: StoredRun, name: str | None) -> pl.Series | None:
    return next((cells for column, cells in run.columns.items() if column.name == name), None)


def _times(run: StoredRun) -> tuple[np.ndarray, Axis] | None:
    """Of training and test rows."""
    folds = run.problem.folds
    if folds.kind != "time" or (cells := _column(run, folds.column)) is None or cells.dtype == pl.String:
        return None
    return cells.to_physical().cast(pl.Float64).to_numpy(), Axis(folds.column or "", dated=cells.dtype == pl.Datetime)


def _stretch(name: str, times: np.ndarray, lane: int, colour: str) -> list[Series]:
    if np.isnan(times).all():
        return []
    return [Series(name, np.array([np.nanmin(times), np.nanmax(times)]), np.full(2, lane), "path", colour)]


def _means(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each x, or of each run of neighbouring ones where they are many."""
    known = ~np.isnan(x + y)
    distinct, places = np.unique(x[known], return_inverse=True)
    bins = places // (1 + len(distinct) // MOST_POINTS)
    return np.bincount(bins, x[known]) / np.bincount(bins), np.bincount(bins, y[known]) / np.bincount(bins)


def _chosen_series(run: StoredRun) -> Iterator[tuple[str, np.ndarray]]:
    """The name and rows of a few series, from a large one down to a small one."""
    keys = [cells for name in run.problem.folds.series if (cells := _column(run, name)) is not None]
    if len(keys) < len(run.problem.folds.series):
        return
    if not keys:
        yield "", np.arange(run.train_count + run.problem.test_count)
        return
    hashes, rows = pl.DataFrame(keys).hash_rows().to_numpy(), run.validated.rows
    sizes = pl.DataFrame({"series": hashes[rows], "row": rows, "size": run.problem.targets[rows, 0]}, nan_to_null=True)
    ranked = sizes.group_by("series").agg(pl.col("row").min(), pl.col("size").mean()).sort("size", "row")["row"]
    for row in ranked.gather(np.unique(np.linspace(0.15, 0.99, SHOWN_SERIES) * len(ranked) // 1).astype(int)[::-1]):
        named = (f"{key} {cell(cells[row], 24)}" for key, cells in zip(run.problem.folds.series, keys, strict=True))
        yield ", ".join(named), np.flatnonzero(hashes == hashes[row])
