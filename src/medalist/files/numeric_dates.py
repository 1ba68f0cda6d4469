"""Dates written as plain numbers: 20220601, 202403 and Unix times.

They are found among the features and read when those are typed, so a target or an id is never rewritten.
"""

import re

import numpy as np
import polars as pl

from medalist.files.expressions import applied
from medalist.files.names import sounds_like_key, words

_DATE_WORDS = {"date", "datetime", "time", "timestamp", "ts", "dt", "epoch", "unix", "utc", "created", "updated"}
_DATE_WORDS |= {
    "modified",
    "deadline",
    "dob",
    "birthday",
    "ym",
    "ymd",
    "datum",
    "fecha",
}
_SPAN_WORDS = {"day", "hour", "month", "period"}
"""These name amounts too, as in views_last_month, so they vouch only for the digits of a calendar."""
_DATE_PARTS = (
    "timestamp",
    "unixtime",
    "yyyymm",
    "yearmonth",
    "datetime",
    "日",
    "年月",
    "时间",
    "時間",
    "날짜",
    "일자",
    "일시",
    "년월",
)
_AMOUNT_WORDS = {"price", "amount", "cost", "revenue", "sales", "total", "count", "volume", "bytes", "phone", "per"}
_AMOUNT_WORDS |= {"elapsed", "duration", "latency", "cpu", "spent", "cap"}
# By their number of digits: what pads each to YYYYMMDDHHMMSS.
_CALENDAR_FORMS = {6: "01000000", 8: "000000", 10: "0000", 12: "00", 14: ""}
_CALENDAR_YEARS = (1900, 2100)
# From 1990 to 2033. Later ones begin as YYYYMMDDHH does.
_USUAL_UNIX_SECONDS = (6.3e8, 1.99e9)
_UNIX_UNITS = (1, 1e3, 1e6, 1e9)
SMALLEST_DATE = 190001
# Fewer than this may look like times by chance.
_FEWEST_UNNAMED = 5


def numeric_datetime(cells: pl.Expr) -> pl.Expr:
    """Each number by itself: as digits of the calendar if it can be, or else in the unit that its size shows."""
    number = cells.cast(pl.Float64, strict=False)
    # Any unit reaches from 1973 to 2286.
    unix = [pl.when(number.is_between(1e8 * unit, 1e10 * unit)).then(number * (1e6 / unit)) for unit in _UNIX_UNITS]
    return _calendar(number).fill_null(pl.coalesce(unix).round().cast(pl.Int64).cast(pl.Datetime("us")))


def spelt_like(example: float, dates: pl.Series) -> pl.Series:
    """`dates` as the kind of number that `example` is."""
    if applied(_calendar, pl.Series([example])).count():
        padding = _CALENDAR_FORMS[len(f"{example:.0f}")]
        return dates.dt.strftime("%Y%m%d%H%M%S").cast(pl.Int64) // 10 ** len(padding)
    unit = next((unit for unit in _UNIX_UNITS if example < 1e10 * unit), _UNIX_UNITS[-1])
    return dates.dt.epoch("us") * (unit / 1e6)


def date_evidence(name: str, values: np.ndarray) -> str | None:
    """Why a column with these sorted, distinct numbers holds dates, if it does."""
    # 0, -1 and 99999999 stand for no date.
    values = values[(values > 0) & (values != 99999999)]
    if not len(values) or values[0] < SMALLEST_DATE:
        return None
    parts = words(name)
    called = bool(_DATE_WORDS.intersection(parts)) or bool(
        re.search(r"(ed|en|nt|ld|id|rn|ts?|es) (at|on)$", " ".join(parts))
    )
    called = (called or any(part in name.lower() for part in _DATE_PARTS)) and not _AMOUNT_WORDS.intersection(parts)
    called = called or (name.lower().endswith("date") and not name.lower().endswith(("candidate", "mandate")))
    hinted = called or (not _SPAN_WORDS.isdisjoint(parts) and _AMOUNT_WORDS.isdisjoint(parts))
    unmistakable = len(values) >= _FEWEST_UNNAMED and not sounds_like_key(name)
    if not (hinted or (unmistakable and (values[-1] < 1e6 or values[0] > 1e13))):
        return None
    sample = pl.Series(values[:: len(values) // 1000 + 1])
    if (values % 1 == 0).all() and not applied(_calendar, sample).has_nulls():
        if values[-1] >= 1e6:
            return "dates written as digits"
        months = values // 100 * 12 + values % 100
        # Without a name, only the step from 12 to the next year's 01 tells months from codes.
        is_run = 2 * len(values) > months[-1] - months[0] and (hinted or 89 in np.diff(values))
        return "months written as YYYYMM" if is_run and "week" not in parts else None
    first, last = _USUAL_UNIX_SECONDS
    in_range = any(first * unit <= values[0] and values[-1] <= last * unit for unit in _UNIX_UNITS)
    called = called or _SPAN_WORDS.issuperset(parts)
    return "Unix times, by their name and range" if called and in_range and not sounds_like_key(name) else None


def _calendar(number: pl.Expr) -> pl.Expr:
    forms = []
    for length, padding in _CALENDAR_FORMS.items():
        first, last = (year * 10 ** (length - 4) for year in _CALENDAR_YEARS)
        # Smaller numbers of ten digits are Unix times.
        first = _USUAL_UNIX_SECONDS[1] if length == 10 else first
        digits = pl.when(number.is_between(first, last)).then(number).cast(pl.Int64)
        forms.append(digits * 10 ** len(padding) + int(padding or 0))
    return pl.coalesce(forms).cast(pl.String).str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
