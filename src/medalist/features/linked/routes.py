"""The way from the main table to each side table, and which dates close it."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Column, Kind, Rows, Schema
from medalist.features.moments import holds_years
from medalist.features.view import Source
from medalist.files.names import TIME_WORDS, words

MOST_DATED_MEMBERS = 20_000_000
SHORTEST_WINDOW = 32
MOMENT_WORDS = {"ts", "at", "on", "when", "tick", "round", "created", "updated", "occurred"}
DURATION_WORDS = {"duration", "spent", "per", "since", "elapsed", "length"}
FEWEST_UNNAMED_MOMENTS = 20


class Hop(Struct, frozen=True):
    table: str
    columns: tuple[str, ...]
    host_columns: tuple[str, ...]
    """The same key in the table before."""
    dates: tuple[str, ...]
    """A row of `table` reaches no main row that is earlier than one of these."""


class Route(Struct, frozen=True):
    hops: tuple[Hop, ...] = ()
    """From the main table outward. With none, each main row is its own only member."""
    time: str | None = None
    """The main table's column that the hops' dates are held against."""
    window: int = 0
    """With `time`, how many of its latest side rows a row reads, so that long histories cost linear time."""

    @property
    def table(self) -> str:
        return self.hops[-1].table if self.hops else ""

    def frame(self, rows: Rows) -> pl.DataFrame:
        return rows.sides[self.table] if self.hops else rows.main

    def columns(self, schema: Schema, *kinds: Kind) -> list[Column]:
        """Without the key that leads back to the main table."""
        own = schema.side_columns[self.table] if self.hops else schema.columns
        keys = self.hops[-1].columns if self.hops else ()
        return [column for column in own if column.kind in kinds and column.name not in keys]

    def title(self, column: str) -> str:
        return f"{self.table}.{column}" if self.hops else column


def learn_routes(source: Source) -> list[Route]:
    """The shortest route to each side table."""
    schema, sides = source.schema, source.rows.sides
    time = source.folds.column if source.folds.kind == "time" else None
    times = source.rows.main[time][: source.known_count] if time and time in source.rows.main.columns else None
    paths: dict[str, tuple[Hop, ...]] = {schema.main_table: ()}
    for _ in sides:
        reached = dict(paths)
        for link in schema.links:
            if link.many and link.table in sides and link.table not in paths and link.host in reached:
                hop = Hop(link.table, link.columns, link.host_columns, _dates(sides[link.table], link.columns, times))
                paths[link.table] = (*paths[link.host], hop)
    window = max(SHORTEST_WINDOW, MOST_DATED_MEMBERS // source.known_count)
    return [
        Route(hops, time, window) if any(hop.dates for hop in hops) else Route(hops) for hops in paths.values() if hops
    ]


def _dates(side: pl.DataFrame, key: tuple[str, ...], times: pl.Series | None) -> tuple[str, ...]:
    if times is None:
        return ()
    if side.schema.get(times.name) == times.dtype:
        return (times.name,)
    dates = [name for name, kind in side.schema.items() if kind == pl.Datetime]
    if times.dtype == pl.Datetime:
        return tuple(dates)
    span = times.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    counters = [column.name for column in side if column.name not in key and _counts_time(column, times.name, span)]
    return (*counters, *(dates if holds_years(times) else ()))


def _counts_time(column: pl.Series, time_name: str, times: np.ndarray) -> bool:
    """Whether a side table's numbers are moments on the scale of `times`: by their name, or as they span the same."""
    values = column.cast(pl.Float64, strict=False).drop_nulls().to_numpy() if column.dtype != pl.Datetime else times[:0]
    if not len(values) or not len(times) or 2 * len(values) < column.count():
        return False
    first, last = times.min(), times.max()
    low, high = np.quantile(values, [0.02, 0.98])
    slack, named = last - first, set(words(column.name))
    if named & (TIME_WORDS | MOMENT_WORDS | set(words(time_name))) and not named & DURATION_WORDS:
        # A month of the year, or an hour of the day, beside a count of days reaches too few of them.
        return bool(high > first + 0.3 * slack and low < last and high < last + 3 * slack)
    is_alike = (values % 1 == 0).all() == (times % 1 == 0).all() and len(np.unique(values)) >= FEWEST_UNNAMED_MOMENTS
    return bool(is_alike and abs(low - first) < 0.15 * slack and last - 0.4 * slack < high < last + 0.15 * slack)
