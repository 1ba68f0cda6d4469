"""The way from the main table to each side table, and which dates close it."""

import polars as pl
from msgspec import Struct

from medalist.competition.schema import Column, Kind, Rows, Schema
from medalist.features.derived.moments import holds_years
from medalist.features.view import Source

MOST_DATED_MEMBERS = 20_000_000
SHORTEST_WINDOW = 32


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
                hop = Hop(link.table, link.columns, link.host_columns, _dates(sides[link.table], times))
                paths[link.table] = (*paths[link.host], hop)
    window = max(SHORTEST_WINDOW, MOST_DATED_MEMBERS // source.known_count)
    return [
        Route(hops, time, window) if any(hop.dates for hop in hops) else Route(hops) for hops in paths.values() if hops
    ]


def _dates(side: pl.DataFrame, times: pl.Series | None) -> tuple[str, ...]:
    if times is None:
        return ()
    if side.schema.get(times.name) == times.dtype:
        return (times.name,)
    if times.dtype == pl.Datetime or holds_years(times):
        return tuple(name for name, kind in side.schema.items() if kind == pl.Datetime)
    return ()
