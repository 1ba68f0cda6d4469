"""The points in time that a row names: dates, years, and years written inside strings such as `c. 1660 - 1685`."""

from typing import Literal

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.features.memory import remembered
from medalist.features.view import Source

YEAR = r"(?:1[0-9]{3}|20[0-9]{2})"
# Neither part of a longer number or code, nor followed by a unit of length.
BEFORE, AFTER = r"(?:^|[^0-9A-Za-z.,]|[A-Za-z]\.)", r"(?:$|s\b|[^0-9A-Za-z.,\s]|[.,](?:$|\D)|\s(?:$|[^cm]|[cm][^m]))"
SAMPLED_ROWS = 500
SECONDS_A_YEAR = 365.2425 * 86400


class Moment(Struct, frozen=True):
    column: str
    form: Literal["date", "year", "first year", "last year"]

    @property
    def name(self) -> str:
        return self.column if self.form in {"date", "year"} else f"{self.column} ({self.form})"

    def years(self, frame: pl.DataFrame) -> np.ndarray:
        values = frame[self.column]
        if self.form == "date":
            return values.dt.epoch("s").to_numpy() / SECONDS_A_YEAR + 1970
        if self.form != "year":
            values = values.str.extract(_pattern(self.form))
        return values.cast(pl.Float64).to_numpy()


def holds_years(values: pl.Series) -> bool:
    if not values.dtype.is_numeric():
        return False
    numbers = values.drop_nulls().to_numpy()
    return len(numbers) > 0 and bool(((numbers >= 1000) & (numbers <= 2100) & (numbers % 1 == 0)).mean() > 0.98)


def sample_of(source: Source, most_rows: int = SAMPLED_ROWS) -> pl.DataFrame:
    return source.rows.main[: source.known_count].gather_every(1 + source.known_count // most_rows)


def find_moments(source: Source) -> list[Moment]:
    """Those that most rows have come first."""

    def find() -> list[Moment]:
        schema, sample = source.schema, sample_of(source)
        moments = [Moment(name, "date") for name in schema.names("datetime")]
        moments += [Moment(name, "year") for name in schema.names("number") if holds_years(sample[name])]
        for name in schema.names("category", "text"):
            if sample[name].str.contains(YEAR).sum() > sample[name].count() / 2:
                first, last = (sample[name].str.extract(_pattern(form)) for form in ("first year", "last year"))
                if first.count() > sample[name].count() / 2:
                    moments += [Moment(name, "first year"), Moment(name, "last year")][: 1 + (first != last).any()]
        return sorted(moments, key=lambda moment: sample[moment.column].null_count())

    return remembered("moments", find)


def _pattern(form: str) -> str:
    return f"{'(?s)^.*' if form == 'last year' else ''}{BEFORE}({YEAR}){AFTER}"
