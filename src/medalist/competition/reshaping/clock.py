"""Time in separate columns, such as year and week, joined into one."""

import re
from dataclasses import replace
from difflib import SequenceMatcher

import polars as pl

from medalist.competition.columns.typed import as_moments
from medalist.competition.options import Options
from medalist.competition.reshaping.forms import Clock
from medalist.competition.reshaping.times import as_count, comes_later, shared_columns, time_kinds, time_reader
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.dates import MONTHS
from medalist.files.expressions import by_distinct
from medalist.files.names import listing, match_names, unused_name, words
from medalist.files.tables import Table

# The words of a name that tell each unit. The first that fits is taken, as "week of year" is no year.
_NAMES = {
    "weekday": r"day of week|week day|dayofweek|weekday|dow",
    "minute": r"minute|분|分",
    "hour": r"hour|hr|hh|hourofday|hora|시|時",
    "day": r"day|dd|dom|doy|dayofmonth|dayofyear|tag|dia|jour|일|日",
    "week": r"week|wk|weekofyear|weeknum|weekno|epiweek|yearweek|yrwk|yyyyww|woche|semana|주|週",
    "month": r"month|mo|mon|mnth|mm|monat|mes|mois|월|月",
    "quarter": r"quarter|qtr|^q$|yearquarter|yearqtr|yyyyq|quartal|분기",
    "year": r"year|yr|yyyy|jahr|año|ano|année|년|연도|年",
}
_RANGES = {
    "minute": (0, 59),
    "hour": (0, 24),
    "day": (1, 366),
    "day of year": (1, 366),
    "week": (0, 53),
    "month": (1, 12),
    "quarter": (1, 4),
    "year": (1700, 2200),
}
# Finest first.
_CALENDARS: tuple[tuple[str, ...], ...] = (
    ("month", "day"),
    ("week", "month"),
    ("week",),
    ("month",),
    ("day of year",),
    ("quarter",),
)
_WITH_YEAR = r"^((?:19|20)[0-9]{2})([0-9]{1,2})(?:\.0)?$"
"""A year and its week or quarter in one number: 202053, 20091."""
_LEAST_TOP = {"day": 8, "week": 7}
"""Days that stop short of this are those of the week, and weeks those of the month."""
_PLAIN_WORDS = {"of", "the", "in", "date", "num", "number", "no", "id", "index", "name", "iso", "calendar"}
_PLAIN_WORDS |= {"utc", "local", "ending", "beginning"}
"""These say nothing of whose time a column holds."""
_FILLED, _EVEN = 0.6, 0.9
"""In a grid of times, the share of the cells that have rows, and of those that have the usual number."""
_LONGEST_MONTH, _MOST_BLOCK_COLUMNS = 31, 8


def find_clock(train: Table, test: Table, options: Options) -> Clock | None:
    """Where no one column holds the time, and test comes later in a combination of them."""
    if match_names([options.time_column or ""], train.columns) or options.validation not in {None, "time"}:
        return None
    shared = shared_columns(train, test, options)
    units = {name: unit for name in shared if (unit := _unit(train.frame[name]))}
    yearly = [name for name, unit in units.items() if unit in {"week", "quarter"} and _has_years(train.frame[name])]
    yearly += [name for name, unit in units.items() if unit == "year"]
    if not yearly and "hour" not in units.values():
        return None
    kinds = time_kinds(train.frame.select(shared))
    readers = {name: time_reader(train, name, kind, options) for name, kind in kinds.items() if name not in units}
    times = {name: read(train.frame) for name, read in readers.items()}
    dates = {name: cells.drop_nulls() for name, cells in times.items() if cells.dtype == pl.Datetime}
    starts = [("date", name) for name, cells in dates.items() if (cells == cells.dt.truncate("1d")).all()]
    for year in yearly:
        years = _numbers(train.frame[year], "year")
        if not any((times[name].dt.year() == years).sum() > len(years) / 2 for name in dates):
            starts.append(("year", year))
    if any(comes_later(times[name], readers[name](test.frame)) for name in times.keys() - {at for _, at in starts}):
        return None
    for unit, name in starts:
        others = [other for other in shared if other not in units and other != name]
        own = {
            part: units[part]
            for part in units
            if _subject(part) <= _subject(name) or _divides_evenly(train.frame, name, part, others)
        }
        clock = Clock(unused_name("datetime", [*train.columns, *test.columns]), _parts(unit, name, own))
        if len(clock.parts) > 1 and _test_follows(clock, train.frame, test.frame, shared):
            return clock
    return None


def clock_times(clock: Clock, rows: pl.DataFrame) -> pl.Series:
    """Null where a part is blank, or the parts make no date."""
    parts = pl.DataFrame(
        {
            unit: as_moments(rows[name].cast(pl.String)) if unit == "date" else _numbers(rows[name], unit)
            for unit, name in clock.parts.items()
        }
    )
    if "date" in parts:
        moment = pl.col("date")
    elif "week" in parts:
        # A week at New Year may count to the other year. That of the 4th of January is the first.
        astray = ((pl.col("month") * 52 / 12 - pl.col("week")) / 52).round().cast(pl.Int32) if "month" in parts else 0
        moment = pl.datetime(pl.col("year") + astray, 1, 4).dt.truncate("1w") + pl.duration(weeks=pl.col("week") - 1)
    else:
        month = pl.col("month") if "month" in parts else 3 * pl.col("quarter") - 2 if "quarter" in parts else 1
        moment = pl.datetime("year", month, 1)
    lengths = {unit: pl.duration(days=pl.col(unit) - 1) for unit in ("day", "day of year")}
    lengths |= {"hour": pl.duration(hours="hour"), "minute": pl.duration(minutes="minute")}
    for unit in lengths.keys() & clock.parts.keys():
        moment += lengths[unit]
    return parts.select(moment.alias(clock.name)).to_series()


def with_clock(table: Table, clock: Clock | None) -> Table:
    """`table`'s dates are plain. The new column stands before its parts, and so is the first to be tried as time."""
    if clock is None:
        return table
    if missing := [name for name in clock.parts.values() if name not in table.frame]:
        raise InputError(f"{table.label}: lacks the columns {listing(missing)}. Give it those that the run had.")
    text = by_distinct(lambda times: times.dt.to_string("%F %T"), clock_times(clock, table.frame))
    frame = table.frame.drop(clock.name, strict=False)
    return replace(table, frame=frame.insert_column(min(map(frame.get_column_index, clock.parts.values())), text))


def clock_decision(clock: Clock) -> Decision:
    reason = "no column holds the time as dates, and test comes after train in this"
    return Decision("time", f"{clock.name}, made of {listing(dict.fromkeys(clock.parts.values()))}", reason)


def _unit(cells: pl.Series) -> str | None:
    spaced = " ".join(words(cells.name))
    unit = next((unit for unit, names in _NAMES.items() if re.search(rf"\b(?:{names})\b", spaced)), "")
    if unit not in _RANGES:
        return None
    numbers = _numbers(cells.drop_nulls().unique(), unit)
    if numbers.has_nulls() or not (numbers >= _LEAST_TOP.get(unit, 0)).any():
        return None
    return "day of year" if unit == "day" and (numbers > _LONGEST_MONTH).any() else unit


def _has_years(cells: pl.Series) -> bool:
    return cells.unique().cast(pl.String).str.contains(_WITH_YEAR).all()


def _numbers(cells: pl.Series, unit: str) -> pl.Series:
    def parsed(text: pl.Series) -> pl.Series:
        text = text.str.strip_chars().str.to_lowercase()
        if unit in {"year", "week", "quarter"}:
            text = text.str.replace(_WITH_YEAR, "$1" if unit == "year" else "$2")
        numbers = as_count(text.str.replace(r"^(?:q|w|wk|week|m|fy) ?|:00(?::00)?$", ""))
        if unit == "month":
            numbers = numbers.fill_null(text.str.head(3).replace_strict(MONTHS, range(1, 13), default=None))
        valid = (numbers.is_between(*_RANGES[unit]) & (numbers % 1 == 0)).fill_null(False)
        return numbers.set(~valid, None).cast(pl.Int32)

    return by_distinct(parsed, cells.cast(pl.String))


def _subject(name: str) -> set[str]:
    """Whose time it is: "opening" in opening_hour."""
    return {word for word in words(name) if not re.fullmatch("|".join(_NAMES.values()), word)} - _PLAIN_WORDS


def _divides_evenly(rows: pl.DataFrame, whole: str, part: str, others: list[str]) -> bool:
    """As hours do days. An hour that goes with a store or some such key is a fact about that."""
    sizes = rows.group_by(whole, part).len().to_series(-1)
    if len(sizes) < _FILLED * rows[whole].n_unique() * rows[part].n_unique():
        return False
    keys = (name for name in others[:_MOST_BLOCK_COLUMNS] if 10 * rows[name].n_unique() <= len(rows))
    is_even = (sizes == sizes.median()).sum() >= _EVEN * len(sizes)
    return is_even and all(rows.select(key, part).n_unique() > rows[key].n_unique() for key in keys)


def _parts(start: str, name: str, units: dict[str, str]) -> dict[str, str]:
    """Of several columns of one unit, the one named most like the year or the date."""
    alike = sorted(units, key=lambda other: SequenceMatcher(None, name, other).ratio())
    columns = {units[other]: other for other in alike}
    calendar = next((each for each in _CALENDARS if start == "year" and columns.keys() >= set(each)), ())
    if (start == "date" or {"day", "day of year"} & set(calendar)) and "hour" in columns:
        calendar = (*calendar, "hour", *["minute"] * ("minute" in columns))
    return {start: name} | {unit: columns[unit] for unit in calendar}


def _test_follows(clock: Clock, train: pl.DataFrame, test: pl.DataFrame, shared: list[str]) -> bool:
    times = clock_times(clock, train), clock_times(clock, test)
    if comes_later(*times):
        return True
    # Each series may end at a time of its own.
    others = [name for name in shared if name not in clock.parts.values()][:_MOST_BLOCK_COLUMNS]
    blocks = [(train[name].cast(pl.String), test[name].cast(pl.String)) for name in others]
    return any(comes_later(*times, pair) for pair in blocks if 10 * pair[0].n_unique() <= len(train))
