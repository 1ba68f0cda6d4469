"""The way from the main table to each side table, and which dates close it."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Column, Kind, Rows, Schema
from medalist.features.moments import holds_years
from medalist.features.view import Source
from medalist.files.expressions import applied
from medalist.files.names import TIME_WORDS, words
from medalist.files.numeric_dates import SMALLEST_DATE, numeric_datetime, spelt_like

MOST_DATED_MEMBERS = 20_000_000
SHORTEST_WINDOW = 32
MOMENT_WORDS = {"ts", "at", "on", "when", "tick", "round", "created", "updated", "occurred"}
DURATION_WORDS = {"duration", "spent", "per", "since", "elapsed", "length", "age"}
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


def on_scale_of(times: pl.Series, moments: pl.Series) -> pl.Series:
    """A side table's `moments` as dates where the main table's `times` are dates, and else as numbers like theirs."""
    if (moments.dtype == pl.Datetime) == (times.dtype == pl.Datetime):
        return moments
    if times.dtype == pl.Datetime:
        return applied(numeric_datetime, moments)
    latest = _numbers(times).max(initial=0)
    return moments.dt.year() if latest < SMALLEST_DATE else spelt_like(latest, moments)


def _dates(side: pl.DataFrame, key: tuple[str, ...], times: pl.Series | None) -> tuple[str, ...]:
    if times is None:
        return ()
    if side.schema.get(times.name) == times.dtype:
        return (times.name,)
    dates = [name for name, kind in side.schema.items() if kind == pl.Datetime]
    dated = times.dtype == pl.Datetime
    if dates and (dated or holds_years(times)):
        candidates = [] if dated else [name for name in side.columns if name not in (*key, *dates)]
    else:
        dates, candidates = [], [name for name in side.columns if name not in key]
    span = _numbers(times)
    values = {name: _numbers(on_scale_of(times, side[name])) for name in candidates}
    values = {name: each for name, each in values.items() if len(span) and 2 * len(each) >= max(side[name].count(), 1)}
    moment_words = TIME_WORDS | MOMENT_WORDS | set(words(times.name))
    timely = [name for name in values if DURATION_WORDS.isdisjoint(words(name))]
    # A number that reads as a date in the main table's span is one, whatever it is called.
    named = [name for name in timely if dated or side[name].dtype == pl.Datetime or moment_words & set(words(name))]
    counters = [name for name in named if _reaches(values[name], span)]
    return (*(counters or [name for name in timely if not dates and _spans(values[name], span)]), *dates)


def _numbers(column: pl.Series) -> np.ndarray:
    return column.to_physical().cast(pl.Float64, strict=False).drop_nulls().to_numpy()


def _reaches(values: np.ndarray, times: np.ndarray) -> bool:
    """A month of the year, or an hour of the day, beside a count of days reaches too few of them."""
    first, last, (low, high) = times.min(), times.max(), np.quantile(values, [0.02, 0.98])
    return bool(high > first + 0.3 * (last - first) and low < last and high < last + 3 * (last - first))


def _spans(values: np.ndarray, times: np.ndarray) -> bool:
    """Whether numbers with no telling name cover the same stretch as `times`."""
    first, last, (low, high) = times.min(), times.max(), np.quantile(values, [0.02, 0.98])
    slack = last - first
    is_alike = (values % 1 == 0).all() == (times % 1 == 0).all() and len(np.unique(values)) >= FEWEST_UNNAMED_MOMENTS
    return bool(is_alike and abs(low - first) < 0.15 * slack and last - 0.4 * slack < high < last + 0.15 * slack)
