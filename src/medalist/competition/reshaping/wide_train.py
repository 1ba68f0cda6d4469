"""A train with a row for each series and a column for each period, read as a row for each cell."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.columns.spelling import tidy
from medalist.competition.options import Options
from medalist.competition.reshaping.forms import Melting
from medalist.competition.reshaping.headers import (
    counted,
    header_dates,
    melted_columns,
    period_cells,
    period_columns,
    period_times,
)
from medalist.competition.reshaping.times import time_kinds
from medalist.competition.reshaping.wide_sample import melted
from medalist.competition.roles.sources import CELL_COST, Extent, TableSource
from medalist.errors import InputError
from medalist.files.blanks import is_blank
from medalist.files.dates import BARE_YEAR, learn_dates
from medalist.files.expressions import applied, by_distinct, stacked
from medalist.files.formats import Spelling
from medalist.files.names import TIME_WORDS, unused_name
from medalist.files.tables import Table

FEWEST_PERIODS = 6
ATTRIBUTES = "series attributes"
"""The name of the side table that holds what train says of each series, so that it is stored once."""
_RECENT_PERIODS = 15
_UNITS = {"d": "day", "w": "week", "wk": "week", "m": "month", "y": "year"}
_NUMBER = r"^[^\pL]*[0-9]"
_DATE_BYTES = 11
_CELLS_AT_ONCE = 2_000_000


def find_melting(train: TableSource, value: str, options: Options) -> Melting | None:
    """From train alone. Whether it is wanted depends on what the sample asks for."""
    header, label = train.extent.columns, str(train.name)
    names, stem = period_columns(header)
    if len(names) < FEWEST_PERIODS:
        return None
    spelling = Spelling(dates=True)
    if stem is None:
        spelling = learn_dates(header_dates(names), label, options.day_first, None)
    unit = "date" if stem is None else stem if stem in TIME_WORDS else _UNITS.get(stem, "step")
    if all(re.fullmatch(BARE_YEAR, name) for name in names):
        unit = "year"
    first = train.glimpse.frame.to_series().cast(pl.String)
    has_ids = first.name == names[0] and not applied(is_blank, first).any() and not first.str.contains(_NUMBER).any()
    melting = Melting(unused_name(unit, header), value, stem, spelling, tuple(names), (first.name,) * has_ids)
    return with_end_of(melting, header)


def starts_together(train: TableSource, melting: Melting) -> bool:
    """Whether the series differ in length, and all their blanks come at the end."""
    cells = train.glimpse.frame.select(periods_in_order(melting, train.extent.columns))
    if not applied(is_blank, cells.to_series(-1).cast(pl.String)).any():
        return False
    blank = _blanks(stacked(cells), cells.width)
    return bool((blank[1:] >= blank[:-1]).all())


def with_end_of(melting: Melting, header: list[str]) -> Melting:
    """As it is for a train with this header."""
    return structs.replace(melting, recent=tuple(periods_in_order(melting, header)[-_RECENT_PERIODS:]))


def periods_in_order(melting: Melting, header: list[str]) -> list[str]:
    names = melted_columns(melting, header)
    times = period_times(structs.replace(melting, calendar={}), names)
    return [names[at] for at in times.arg_sort()]


def with_calendar(melting: Melting, header: list[str], others: list[TableSource], options: Options) -> Melting:
    """With dates for its counters, if a table has a column of the counters' names and a column of dates."""
    names = melted_columns(melting, header) if melting.stem is not None else []
    for source in others if names else ():
        # Notes come in the formats of tables too.
        with suppress(InputError):
            if not source.is_large and (found := _calendar(source.table, names, options)):
                time = melting.time if melting.calendar else unused_name(found[0], header)
                return structs.replace(melting, time=time, calendar=melting.calendar | found[1])
    return melting


def long_extent(train: TableSource, melting: Melting) -> Extent:
    """What train would be as a file with a row for each cell."""
    wide, periods = train.extent, len(melted_columns(melting, train.extent.columns))
    series = train.glimpse.named_like(melting.keys).frame
    size = (
        sum(int(series[key].cast(pl.String).str.len_bytes().sum()) for key in melting.keys) / max(len(series), 1)
        + _DATE_BYTES
    )
    size += wide.size / max(wide.rows, 1) / periods
    rows, width = len(series) / train.glimpse.share * periods, len(wide.columns) - periods + 2
    return Extent(rows, rows * size, rows * (size + CELL_COST * width), [*melting.keys, melting.time, melting.value])


def read_melted(train: TableSource, melting: Melting, fraction: float) -> tuple[Table, list[TableSource]]:
    """The cells of the latest `fraction` of the periods, and the side table of the series' attributes, if any."""
    header, keys = train.extent.columns, list(melting.keys)
    periods = periods_in_order(melting, header)
    first = len(periods) - min(max(round(fraction * len(periods)), 2), len(periods))
    older, periods = periods[:first], periods[first:]

    def latest(piece: Table) -> pl.DataFrame:
        return (_ending_together(piece.frame, older + periods) if melting.ends_together else piece.frame).drop(older)

    wide = train.narrowed(latest).named_like(keys)
    times = period_cells(melting, pl.Series(periods), wide.label)
    parts = wide.frame.select(*keys, *periods).iter_slices(1 + _CELLS_AT_ONCE // len(periods))
    rows = pl.concat((_filled(melted(part, keys, times, melting.value)) for part in parts), rechunk=False)
    return replace(wide, frame=rows), attribute_tables(replace(wide, frame=wide.frame.drop(periods)), melting)


def _filled(rows: pl.DataFrame) -> pl.DataFrame:
    """A series has no rows before it starts."""
    return rows.filter(~_blanks(rows.to_series(-1), 1)[0])


def _blanks(cells: pl.Series, periods: int) -> np.ndarray:
    """(periods, series), from cells that are stacked period after period."""
    return by_distinct(lambda text: applied(is_blank, text), cells).to_numpy().reshape(periods, -1)


def _ending_together(frame: pl.DataFrame, periods: list[str]) -> pl.DataFrame:
    """Each row with its last blanks moved to its start."""
    cells, rows = stacked(frame.select(periods)), np.arange(len(frame))
    shifts = _blanks(cells, len(periods))[::-1].argmin(0)
    return frame.with_columns(
        cells.gather((at - shifts) % len(periods) * len(frame) + rows).alias(name) for at, name in enumerate(periods)
    )


def series_table(train: TableSource, melting: Melting) -> Table:
    """Train without its periods."""
    periods = melted_columns(melting, train.extent.columns)
    return train.narrowed(lambda piece: piece.frame.drop(periods))


def attribute_tables(series: Table, melting: Melting) -> list[TableSource]:
    table = replace(series, name=ATTRIBUTES, left_out={}, short_rows=[])
    return [TableSource(PurePosixPath(ATTRIBUTES), frame=table)] * (series.frame.width > len(melting.keys) > 0)


def _calendar(table: Table, names: list[str], options: Options) -> tuple[str, dict[int, str]] | None:
    """The name of the dates' column, and each counter's date."""
    stem, _ = counted(names[0]) or ("", 0)
    numbers = {counter[1] for name in names if (counter := counted(name))}
    for date in (name for name, kind in time_kinds(table.frame).items() if kind != "counter"):
        for cells in table.frame.cast(pl.String).drop(date):
            # Bare numbers count only under the counters' own name, as any table may number its rows.
            stems = {stem, ""} if cells.name.lower() in {stem, _UNITS.get(stem)} else {stem}
            if cells.is_duplicated().any() or (counted(cells[0] or "") or [None])[0] not in stems:
                continue
            counters = [counted(cell or "") for cell in cells]
            pairs = zip(counters, tidy(table, options).text(date), strict=True)
            dates = {counter[1]: day for counter, day in pairs if counter and day}
            if numbers <= dates.keys():
                return date, dates
    return None
