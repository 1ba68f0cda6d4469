"""Columns named as periods: dates in any spelling, or counters such as d_7."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.columns.typed import as_moments
from medalist.competition.reshaping.forms import Melting
from medalist.competition.reshaping.times import as_date_text
from medalist.errors import InputError
from medalist.files.dates import MONTHS, plain_dates
from medalist.files.formats import Spelling
from medalist.files.names import plain

_COUNTER = re.compile(r"(\D*)([0-9]{1,9})")
_AHEAD = {"f", "h", "forecast", "horizon", "ahead", "t+", "+", "lead", "step", "day", "week", "month"}
"""What stands before the number in a name that counts on from train's end."""
_SHORT_MONTH = rf"(?i)^({'|'.join(MONTHS)})-([0-9]{{2}})$"
_FEWEST_TRADING_DAYS = 10


class Periods(NamedTuple):
    names: list[str]
    stem: str | None
    """Of counters; None for dates."""


def period_columns(header: list[str]) -> Periods:
    """The largest family of such names, in the header's order."""
    families: dict[str | None, list[str]] = defaultdict(list)
    for name, date in zip(header, header_dates(header), strict=True):
        if date:
            families[None].append(name)
        elif counter := counted(name):
            families[counter[0]].append(name)
    stem = max(families, key=lambda stem: len(families[stem]), default=None)
    return Periods(families[stem], stem)


def melted_columns(melting: Melting, header: list[str]) -> list[str]:
    """A key may be named as the periods are: V1 before V2."""
    return period_columns([name for name in header if name not in melting.keys]).names


def counts_ahead(melting: Melting, name: str) -> bool:
    """Whether `name` counts on from train's end, as F1 does."""
    counter, step = counted(name), _step(melting, name)
    return counter is not None and step is not None and (melting.stem is None or step != counter[1])


def counted(name: str) -> tuple[str, int] | None:
    match = _COUNTER.fullmatch(name)
    return (plain(match[1]).strip("."), int(match[2])) if match else None


def header_dates(names: list[str]) -> pl.Series:
    # Spreadsheets write months as Jan-21.
    return as_date_text(pl.Series("header", names, pl.String).str.replace(_SHORT_MONTH, "1 $1 $2"))


def period_times(melting: Melting, names: list[str]) -> pl.Series:
    """Each name's date, or its count where there are no dates. Null for any other name."""
    steps = pl.Series([_step(melting, name) for name in names], dtype=pl.Int64)
    if melting.stem is not None and not melting.calendar:
        return steps
    dates = _dates(names, melting.spelling)
    if melting.stem is not None:
        return dates.fill_null(as_moments(pl.Series([melting.calendar.get(step) for step in steps], dtype=pl.String)))
    return dates.fill_null(_dates_ahead(_dates(list(melting.recent), melting.spelling), steps))


def period_cells(melting: Melting, names: pl.Series, label: str) -> pl.Series:
    """The cells of the time column for these names of periods."""
    distinct = names.unique(maintain_order=True).fill_null("")
    times = period_times(melting, distinct.to_list())
    if times.has_nulls():
        remedy = "Add it to the calendar" if melting.calendar else f"Spell it as train spells {melting.recent[-1]!r}"
        raise InputError(f"{label}: cannot tell when {distinct.filter(times.is_null())[0]!r} is. {remedy}.")
    text = times.dt.to_string("%F %T") if times.dtype == pl.Datetime else times.cast(pl.String)
    return names.replace_strict(distinct, text).alias(melting.time)


def _dates(names: list[str], spelling: Spelling) -> pl.Series:
    return as_moments(plain_dates(header_dates(names), spelling))


def _step(melting: Melting, name: str) -> int | None:
    """The counter that `name` stands for; under dates, how many periods past train's end it is."""
    stem, number = counted(name) or (None, 0)
    if melting.stem is None:
        return number if stem in _AHEAD else None
    if stem in {melting.stem, ""}:
        return number
    _, last = counted(melting.recent[-1]) or ("", 0)
    # Beside d_100, day_101 is the same counter under another name, but F101 is not.
    if stem and melting.stem and stem.startswith(melting.stem) and number > last:
        return number
    return last + number if stem in _AHEAD else None


def _dates_ahead(recent: pl.Series, steps: pl.Series) -> pl.Series:
    last, step = pl.lit(recent[-1], recent.dtype), pl.lit(steps)
    gap = recent.diff().drop_nulls().mode().min()
    months = (recent.dt.year() * 12 + recent.dt.month()).diff().drop_nulls()
    month_ends = (recent == recent.dt.month_end()).all()
    if months.n_unique() == 1 and months[0] and (month_ends or recent.dt.day().n_unique() == 1):
        ahead = last.dt.offset_by(pl.format("{}mo", step * months[0]))
        ahead = ahead.dt.month_end() if month_ends else ahead
    elif len(recent) >= _FEWEST_TRADING_DAYS and np.array_equal(recent.dt.weekday().unique().sort(), range(1, 6)):
        ahead = last.dt.add_business_days(step.cast(pl.Int32))
    else:
        ahead = last + step * pl.lit(gap, pl.Duration("us"))
    return pl.select(ahead).to_series()
