"""Where test comes after train in time, the share that is read is the latest rows of every series."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.columns.spelling import tidy
from medalist.competition.options import Options
from medalist.competition.reshaping.clock import clock_times, find_clock
from medalist.competition.reshaping.times import ReadTimes, comes_later, shared_columns, time_kinds, time_reader
from medalist.competition.roles.sources import TableSource
from medalist.competition.share.census import FEWEST_CLASS_ROWS
from medalist.competition.share.rare_classes import classes_short_in
from medalist.decision import Decision
from medalist.files.cells import trimmed
from medalist.files.names import listing, match_names
from medalist.files.numbers import as_key
from medalist.files.tables import Table

FEWEST_STEPS, FEWEST_HORIZONS = 8, 2
"""Whatever the allowance, a series keeps this much, or it would not be seen as one."""
MOST_FORCED_ROWS = 2_000_000
_FEWEST_SERIES = 10
"""Fewer rows at a time are events, or so few series that any share holds enough steps."""
_MOST_KEYS, _TRIED_KEYS = 5, 12


class TimeOrder(NamedTuple):
    name: str
    read: ReadTimes
    columns: list[str]
    horizon: int
    """The number of test's times."""


def find_time_order(train: Table, test: Table, options: Options) -> TimeOrder | None:
    """From a glimpse of train. Test's columns are named as train's."""
    if options.validation not in {None, "time"} or options.group:
        return None
    shared = shared_columns(train, test, options)
    shared = list(match_names([options.time_column or ""], shared).values()) or shared
    clock = find_clock(train, test, options)
    if clock and "year" in clock.parts:
        read = partial(clock_times, clock)
        if comes_later(read(train.frame), times := read(test.frame)):
            return TimeOrder(listing(clock.parts.values()), read, list(clock.parts.values()), times.n_unique())
    for name, kind in time_kinds(train.frame.select(shared)).items():
        own = time_reader(train, name, kind, options)
        like = tidy(replace(train, frame=train.frame.select(name)), options).spellings.get(name)
        if comes_later(own(train.frame), times := time_reader(test, name, kind, options, like)(test.frame)):
            return TimeOrder(name, own, [name], times.n_unique())
    return None


def fewest_rows(test_rows: int, horizon: int) -> float:
    series = test_rows / horizon
    return min(series * max(FEWEST_STEPS, FEWEST_HORIZONS * horizon), MOST_FORCED_ROWS) * (series >= _FEWEST_SERIES)


def rows_since(train: TableSource, read: ReadTimes, fraction: float) -> Table:
    """All the rows from the time on that leaves about `fraction` of them."""
    times = read(train.glimpse.frame).drop_nulls().sort()
    start = times.slice(min(round((1 - fraction) * len(times)), len(times) - 1), 1)
    return train.narrowed(lambda piece: piece.frame.filter(read(piece.frame) >= start))


def read_latest(
    train: TableSource, order: TimeOrder, fraction: float, test: Table, sample: Table | None, options: Options
) -> tuple[Table, Decision]:
    """A series that test asks for, or a class, keeps its last rows even if they are older."""
    table = rows_since(train, order.read, fraction)
    start = order.read(table.frame).bottom_k(1)
    kept = kept_from(start.item(), order.name)
    wanted = [(each, FEWEST_CLASS_ROWS) for each in classes_short_in(table, train, test, sample, options)]
    if (ended := _ended_series(table.frame, test.frame, order)) is not None:
        wanted.append((ended, max(len(table.frame) * order.horizon // len(test.frame), FEWEST_STEPS)))

    def last_rows(piece: Table) -> pl.DataFrame:
        is_kept = np.zeros(len(piece.frame), bool)
        for groups, count in wanted:
            keys = _keys(piece.frame, groups.columns).with_row_index("\0").join(groups, groups.columns, "semi")
            keys = keys.with_columns(order.read(piece.frame[keys["\0"]]).alias("\1")).filter(pl.col("\1") < start)
            recency = pl.col("\1").rank("ordinal", descending=True).over(groups.columns)
            is_kept[keys.filter(recency <= count)["\0"]] = True
        return piece.frame.filter(is_kept)

    if wanted and len(older := last_rows(train.narrowed(last_rows))):
        table = replace(table, frame=pl.concat([older, table.frame], how="diagonal_relaxed", rechunk=True))
        kept += f", and {len(older):,} last rows of series or classes that end sooner"
    return table, latest_decision(table, train.extent.rows, kept)


def kept_from(start: object, name: str) -> str:
    return f"those from {str(start).removesuffix(' 00:00:00').removesuffix('.0')} on in {name}"


def latest_decision(table: Table, total: float, kept: str) -> Decision:
    value = f"the latest {len(table.frame):,} of about {float(f'{total:.2g}'):,.0f} rows of {table.label}, {kept}"
    return Decision("share", value, "test comes later; a run reads all that its time and memory cover, or --share")


def _keys(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return trimmed(rows.select(names).cast(pl.String)).select(as_key(pl.all()))


def _ended_series(latest: pl.DataFrame, test: pl.DataFrame, order: TimeOrder) -> pl.DataFrame | None:
    """The keys of test's series that have no row among the `latest`. A key has the same values at every time."""
    series = int(test.group_by(order.columns).len("\0")["\0"].top_k(1).item())
    shared = set(latest.columns) - set(order.columns)
    sizes = {cells.name: cells.n_unique() for cells in test if cells.name in shared}
    keys: list[str] = []
    for name in sorted((name for name in sizes if 1 < sizes[name] <= 2 * series), key=lambda name: -sizes[name])[
        :_TRIED_KEYS
    ]:
        asked = _keys(test.select(*keys, name).unique(), [*keys, name])
        if len(asked) > 2 * series or len(keys) == _MOST_KEYS:
            continue
        ended = asked.join(_keys(latest.select(asked.columns).unique(), asked.columns), asked.columns, "anti")
        if len(ended) <= len(asked) / 2:
            keys.append(name)
            if test.select(*keys, *order.columns).n_unique() == len(test):
                return ended if len(ended) else None
    return None
