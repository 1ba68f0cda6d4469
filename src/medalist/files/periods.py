"""pandas' periods, which it stores as a count of them since 1970."""

import re

import polars as pl

_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_MICROSECONDS_IN = {
    "h": 3600e6,
    "H": 3600e6,
    "min": 60e6,
    "T": 60e6,
    "s": 1e6,
    "S": 1e6,
    "ms": 1e3,
    "us": 1,
    "ns": 1e-3,
}
# The ordinal that stands for NaT.
_MISSING = -(2**63)


def period_text(ordinals: pl.Expr, frequency: str) -> pl.Expr:
    """Months and calendar quarters as pandas prints them; any other period as the time at which it starts."""
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    count: pl.Expr = pl.when(ordinals != _MISSING).then(ordinals)
    if unit == "Q" and end in {"", "DEC"}:
        return pl.format("{}Q{}", 1970 + count // 4, count % 4 + 1)
    if unit in _MONTHS_IN:
        # A fiscal year is named after the year in which it ends.
        months = count * _MONTHS_IN[unit] + _MONTHS.index(end or "DEC") - 11
        return pl.date(1970 + months // 12, months % 12 + 1, 1).dt.to_string("%Y-%m")
    if unit in _MICROSECONDS_IN:
        return (count * _MICROSECONDS_IN[unit]).cast(pl.Int64).cast(pl.Datetime("us")).dt.to_string("%F %T%.f")
    # 1970 began on a Thursday.
    if unit == "W":
        count = 7 * count + _WEEKDAYS.index(end or "SUN") - 10
    elif unit == "B":
        count = count + (count + 3) // 5 * 2
    return count.cast(pl.Date).cast(pl.String)
