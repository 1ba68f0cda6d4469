"""Dates and times as people write them. Every cell is read by itself."""

import polars as pl

from medalist.errors import InputError
from medalist.files.expressions import applied
from medalist.files.formats import Spelling

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*\.?"
_DATE = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    r"(?<y1>[0-9]{4}) ?[-/.年년] ?(?<m1>[0-9]{1,2}) ?[-/.月월] ?(?<d1>[0-9]{1,2})[日일.]?"
    r"|(?<y2>(?:19|20)[0-9]{2})[-/](?<m2>0[1-9]|1[0-2])"
    r"|(?<a>[0-9]{1,2})(?<mark>[-/.])(?<b>[0-9]{1,2})[-/.](?<y3>[0-9]{4}|[0-9]{2})"
    rf"|(?<d4>[0-9]{{1,2}})(?:st|nd|rd|th|\.)?[- ]?(?<m4>{_MONTH})[-, ]*(?<y4>[0-9]{{4}}|[0-9]{{2}})"
    rf"|(?<m5>{_MONTH}) (?<d5>[0-9]{{1,2}})(?:st|nd|rd|th)?,? (?<y5>[0-9]{{4}})"
    r")(?:[T, ]+(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))? ?(?<half>[ap]m)?"
    r" ?(?:(?<utc>Z|UTC|GMT)?(?:(?<sign>[-+])(?<zh>[0-9]{2}):?(?<zm>[0-9]{2})?)?))?$"
)
_YEAR, _TWO_DIGIT_MONTH = r"((?:19|20)[0-9]{2})", r"(0[1-9]|1[0-2])"
_DAY_AND_HOUR = rf"{_YEAR}{_TWO_DIGIT_MONTH}([0-3][0-9])"
_ZONE = r"( ?(?:Z|UTC|GMT|[-+][0-9]{2}:?[0-9]{2}))"
_WHOLE_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEK = rf"(?i)^{_YEAR}-?W([0-5][0-9])$"
# Compact times and periods, each with the spelling of `_DATE` that it becomes. A period is the day that it starts on.
_SHORT_FORMS = {
    rf"{_DAY_AND_HOUR}([0-2][0-9])([0-5][0-9])([0-6][0-9](?:\.[0-9]+)?){_ZONE}": "$1-$2-$3 $4:$5:$6$7",
    rf"{_DAY_AND_HOUR}[T ]([0-2][0-9]):?([0-5][0-9]):?([0-6][0-9](?:\.[0-9]+)?){_ZONE}?": "$1-$2-$3 $4:$5:$6$7",
    rf"{_DAY_AND_HOUR}[T ]([0-2]?[0-9]):?([0-5][0-9]){_ZONE}?": "$1-$2-$3 $4:$5$6",
    rf"{_YEAR}-?{_TWO_DIGIT_MONTH}-?([0-3][0-9])[T ]([0-2]?[0-9]){_ZONE}?": "$1-$2-$3 $4:00$5",
    rf"{_YEAR}(?:M| ?[年년] ?)(0?[1-9]|1[0-2])[月월]?": "$1-$2-1",
    rf"{_TWO_DIGIT_MONTH}/{_YEAR}": "$2-$1-1",
    rf"{_WHOLE_MONTH}[-, ]*{_YEAR}": "1 $1 $2",
    rf"{_YEAR}[- ]{_WHOLE_MONTH}": "1 $2 $1",
    r"([0-9]{4}-[0-9]{2}-[0-9]{2})/[0-9]{4}-[0-9]{2}-[0-9]{2}": "$1",
} | {
    form: f"$1-{3 * quarter - 2}-1"
    for quarter in range(1, 5)
    for form in (rf"{_YEAR}[-_ ]?Q{quarter}", rf"Q{quarter}[-/ ]?{_YEAR}")
}
BARE_YEAR = r"^(1[0-9]{3}|20[0-9]{2})$"
_CANONICAL = "%Y-%m-%d %H:%M:%S%.f"


def as_datetime(cells: pl.Expr) -> pl.Expr:
    """Cells that `plain_dates` wrote."""
    return cells.str.to_datetime(_CANONICAL, time_unit="us", strict=False)


def is_date(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(_DATE) | _is_short(cells)


def learn_dates(cells: pl.Series, label: str, day_first: bool | None, like: Spelling | None) -> Spelling:
    parts = _parts(cells.drop_nulls().unique().sort())
    zone = parts.select(_zone_minutes().drop_nulls().mode().min()).item() or 0
    first, second = parts["a"].cast(pl.Int32), parts["b"].cast(pl.Int32)
    says_day, says_month = (first > 12).any(), (second > 12).any()
    if says_day != says_month:
        day_first = says_day
    elif day_first is None and (first != second).any():
        if like is not None and like.day_first is not None and not says_day:
            day_first = like.day_first
        elif (parts["mark"] == ".").all() and not says_day:
            day_first = True
        else:
            raise InputError(
                f"{label}, column {cells.name!r}: in {parts.filter(first != second)['cell'][0]!r} the day or the month "
                "may come first. Set day_first = true or false in medalist.toml, or write dates as YYYY-MM-DD."
            )
    return Spelling(dates=True, day_first=day_first, zone_minutes=like.zone_minutes if like else zone)


def plain_dates(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """Each date in one spelling. Other cells stay as they are."""
    if (iso := _iso_dates(cells)) is not None:
        return iso
    first, second = _whole("a"), _whole("b")
    day_first = (first > 12) | ((second <= 12) & bool(spelling.day_first))
    named = pl.coalesce("m4", "m5").str.head(3).str.to_lowercase().replace_strict(MONTHS, range(1, 13), default=None)
    year = _whole("y1", "y2", "y3", "y4", "y5")
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.coalesce(_whole("m1", "m2"), named, pl.when(day_first).then(second).otherwise(first))
    day = pl.coalesce(_whole("d1", "d4", "d5"), pl.when(day_first).then(first).otherwise(second), 1)
    afternoon = (pl.col("half").str.to_lowercase() == "pm").cast(pl.Int64)
    hour = pl.coalesce(_whole("hour") % 12 + 12 * afternoon, _whole("hour"), 0)
    minutes = hour * 60 + _whole("minute").fill_null(0) + (spelling.zone_minutes - _zone_minutes()).fill_null(0)
    microseconds = minutes * 60_000_000 + (pl.col("second").cast(pl.Float64).fill_null(0) * 1e6).round().cast(pl.Int64)
    midnight = pl.concat_str(year, month, day, separator="-").str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    moment = midnight + microseconds.cast(pl.Duration("us"))
    distinct = _parts(cells.drop_nulls().unique()).select("cell", plain=moment.dt.to_string(_CANONICAL)).drop_nulls()
    return cells.replace(distinct["cell"], distinct["plain"])


def _iso_dates(cells: pl.Series) -> pl.Series | None:
    """The usual spellings, without the cost of taking each cell apart."""
    if cells.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$").all():
        return cells + " 00:00:00"
    return cells if cells.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$").all() else None


def _parts(cells: pl.Series) -> pl.DataFrame:
    return _in_full(cells).str.extract_groups(_DATE).struct.unnest().with_columns(cell=cells)


def _is_short(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(rf"(?i)^(?:{'|'.join(_SHORT_FORMS)})$|{_WEEK}")


def _in_full(cells: pl.Series) -> pl.Series:
    cells = cells.str.replace(BARE_YEAR, "$1-1-1")
    if not applied(_is_short, cells).any():
        return cells
    for form, full in _SHORT_FORMS.items():
        cells = cells.str.replace(f"(?i)^{form}$", full)
    mondays = cells.str.replace(_WEEK, "$1-W$2-1").str.to_date("%G-W%V-%u", strict=False)
    return mondays.cast(pl.String).fill_null(cells)


def _whole(*groups: str) -> pl.Expr:
    return pl.coalesce(*groups).cast(pl.Int64)


def _zone_minutes() -> pl.Expr:
    size = _whole("zh") * 60 + _whole("zm").fill_null(0)
    return pl.coalesce(pl.when(pl.col("sign") == "-").then(-size).otherwise(size), pl.when(pl.col("utc") != "").then(0))
