"""Whether rows of a table are readings sampled in time, and which columns are the time and the channels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.columns.spelling import MOSTLY
from medalist.competition.columns.typed import as_moments
from medalist.files.names import TIME_WORDS, sounds_like_key, words
from medalist.files.numbers import is_missing

FEWEST_READINGS = 16
"""A shorter run of rows is better summarised than read as a signal."""
_CLOCK_WORDS = TIME_WORDS | {"measurement", "sample", "reading", "frame", "tick", "timestep", "ts", "datetime"}
_CLOCK_WORDS |= {"elapsed", "second", "seconds", "sec", "ms", "millis", "minute", "minutes", "hour", "hours"}
_SURVEYED_ROWS, _FEWEST_RUNS, _MOST_RUNS = 200_000, 10, 200
"""Runs are surveyed whole where they can be, as part of a shuffled one does not step evenly."""
_JITTER = 0.3
"""By how much of the usual step an even one may differ."""
_SMOOTH = 0.3
"""The correlation of neighbouring readings that sets a signal apart from a list of things."""


class Sampling(NamedTuple):
    order: str | None
    """The column that sorts the readings; None where they are in order as they stand."""
    channels: tuple[str, ...]
    counters: tuple[str, ...]
    """The columns that only number or time the readings, `order` among them."""


def find_sampling(frame: pl.DataFrame, keys: Sequence[str], presumed: bool = False) -> Sampling | None:
    """Rows with the same `keys` are one run. `frame` is typed, or text in plain spelling.

    Unless readings are `presumed`, it takes a clock that steps evenly, or a channel that varies smoothly.
    """
    run = frame.select(pl.struct(keys).rank("dense")).to_series()
    usual = int(np.quantile(run.unique_counts().to_numpy(), 0.5, method="higher")) if len(run) else 0
    if usual < FEWEST_READINGS:
        return None
    place = run.to_frame("run").select(pl.int_range(pl.len()).over("run")).to_series()
    runs = min(max(_SURVEYED_ROWS // usual, _FEWEST_RUNS), _MOST_RUNS)
    surveyed = (run % (1 + run.n_unique() // runs) == 0) & (place < _SURVEYED_ROWS // _FEWEST_RUNS)
    frame, run = frame.drop(keys).filter(surveyed), run.filter(surveyed)
    varying = [cells for cells in frame if _in_runs(run, cells, _CELLS.drop_nulls().n_unique() > 1) > 0.1]
    numbers = {cells.name: values for cells in varying if (values := as_measures(cells)) is not None}
    timed = [cells.name for cells in varying if _names_time(cells.name) or _holds_dates(cells)]
    even = [name for name, values in numbers.items() if _in_runs(run, values, _steps_evenly()) > MOSTLY]
    clocks = [name for name in timed if _in_runs(run, numbers.get(name, frame[name]), _is_clock(name in even)) > MOSTLY]
    counters = [cells.name for cells in varying if cells.name in {*even, *clocks} or sounds_like_key(cells.name)]
    channels = [name for name in numbers if name not in counters and not _holds_dates(frame[name])]
    if 2 * len(channels) <= len(varying) - len(counters):
        return None
    steady = [name for name in timed if name in even]
    candidates = [name for name in (*steady, *clocks) if name in numbers]
    # The hour of the day steps evenly too, but starts again. A row's number rises even in a shuffled file.
    candidates.sort(key=lambda name: (sounds_like_key(name), _in_runs(run, numbers[name], _is_clock(False)) <= MOSTLY))
    order = next(iter([*candidates, *even]), None)
    rows = numbers[order].arg_sort() if order else pl.int_range(len(run), eager=True)
    if not (steady or presumed) and all(
        _in_runs(run[rows], numbers[name][rows], _is_smooth()) < 0.5 for name in channels
    ):
        return None
    return Sampling(order, tuple(channels), tuple(counters))


def in_time_order(frame: pl.DataFrame, order: str | None, keys: Sequence[str] = ()) -> pl.DataFrame:
    """A reading that lacks its time stays beside its neighbour in the file."""
    times = as_measures(frame[order]) if order else None
    if times is None:
        return frame
    known = pl.when(pl.lit(times).is_finite()).then(pl.lit(times))
    filled = pl.col(times.name).forward_fill().backward_fill()
    times = frame.select(*keys, known.alias(times.name)).select(filled.over(keys) if keys else filled).to_series()
    return frame if times.is_sorted() else frame.sort(times, maintain_order=True)


def as_measures(cells: pl.Series) -> pl.Series | None:
    """Numbers or times as floats; None if most of the cells are neither."""
    if cells.dtype != pl.String:
        return cells.to_physical().cast(pl.Float64)
    values = cells.cast(pl.Float64, strict=False).fill_nan(None)
    unread = cells.filter(values.is_null()).to_frame().filter(~is_missing(pl.first()))
    if len(unread) < (1 - MOSTLY) * len(cells):
        return values
    times = as_moments(cells)
    return times.to_physical().cast(pl.Float64) if times.count() > MOSTLY * len(cells) else None


_CELLS = pl.col("cells")


def _in_runs(run: pl.Series, cells: pl.Series, holds: pl.Expr) -> float:
    """The share of the runs for whose cells something `holds`."""
    found = pl.DataFrame({"run": run, "cells": cells}).group_by("run").agg(holds.fill_null(False).alias("holds"))
    return float(found["holds"].sum() / len(found))


def _names_time(name: str) -> bool:
    return not _CLOCK_WORDS.isdisjoint(words(name))


def _holds_dates(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype == pl.Datetime
    return not cells.cast(pl.Float64, strict=False).count() and as_measures(cells) is not None


def _steps_evenly() -> pl.Expr:
    steps = _CELLS.sort().diff()
    return (steps.median() > 0) & (((steps - steps.median()).abs() <= _JITTER * steps.median()).mean() > MOSTLY)


def _is_clock(even: bool) -> pl.Expr:
    """An uneven one must run one way in the file, or it may be a measure such as a reaction time."""
    return pl.lit(True) if even else _CELLS.rank("dense").cast(pl.Int64).diff().ge(0).all()


def _is_smooth() -> pl.Expr:
    """A column that the rows are sorted by is smooth too, so it must both rise and fall."""
    steps = _CELLS.diff()
    follows = pl.corr(_CELLS, _CELLS.shift()).fill_nan(0) > _SMOOTH
    return follows & (steps > 0).any() & (steps < 0).any()
