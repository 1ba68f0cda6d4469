"""Times in tables that are not yet typed, and whether test's come after train's."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from medalist.competition.columns.spelling import MOSTLY
from medalist.competition.columns.typed import as_moments
from medalist.competition.options import Options
from medalist.files.dates import is_date, learn_dates, plain_dates
from medalist.files.expressions import applied, by_distinct
from medalist.files.formats import Spelling
from medalist.files.names import TIME_WORDS, match_names, words
from medalist.files.numeric_dates import date_evidence, numeric_datetime
from medalist.files.tables import Table

_SCREENED_ROWS = 2000
_LATER = 0.95
"""The share of test rows that must not come before train's end."""

ReadTimes = Callable[[pl.DataFrame], pl.Series]
"""From rows of text to their times: Datetime, or Float64 for a counter."""


def shared_columns(train: Table, test: Table, options: Options) -> list[str]:
    """Those of both halves that the options leave free to be times."""
    told = [name for name, kind in options.columns.items() if kind not in {"number", "datetime"}]
    free = set(test.columns) - set(match_names([*options.ignore, *told], train.columns).values())
    return [name for name in train.columns if name in free]


def time_kinds(frame: pl.DataFrame) -> dict[str, str]:
    """The columns that may hold the time, dates first, each as "dates", "digits" or "counter"."""
    kinds = {}
    for column in frame.gather_every(1 + len(frame) // _SCREENED_ROWS).select(pl.col(pl.String)):
        cells = column.drop_nulls().str.head(40).unique()
        numbers = cells.cast(pl.Float64, strict=False).drop_nulls()
        if len(numbers) > MOSTLY * len(cells):
            if date_evidence(column.name, np.unique(numbers.to_numpy())):
                kinds[column.name] = "digits"
            elif TIME_WORDS.intersection(words(column.name)):
                kinds[column.name] = "counter"
        elif applied(is_date, cells).sum() > MOSTLY * len(cells):
            kinds[column.name] = "dates"
    return dict(sorted(kinds.items(), key=lambda each: each[1] == "counter"))


def time_reader(table: Table, name: str, kind: str, options: Options, like: Spelling | None = None) -> ReadTimes:
    """Reads the column as `table` spells it."""
    if kind == "counter":
        return lambda rows: by_distinct(as_count, rows[name].cast(pl.String))
    spelling = learn_dates(table.text(name), table.label, options.day_first, like) if kind == "dates" else None
    return lambda rows: by_distinct(partial(_moments, spelling=spelling), rows[name].cast(pl.String))


def as_count(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)


def _moments(cells: pl.Series, spelling: Spelling | None) -> pl.Series:
    cells = cells.str.strip_chars()
    return as_moments(plain_dates(cells, spelling or Spelling(dates=True)))


def as_date_text(cells: pl.Series) -> pl.Series:
    """Dates as ids and headers spell them (2021_03_15, 20210315, X2021.03.15), in a spelling of cells. Else null."""
    cell = pl.first()
    dashed = cell.str.replace_all("_", "-", literal=True)
    bare = dashed.str.replace(r"^[A-Za-z][A-Za-z-]*[ .]?((?:19|20)[0-9]{2})", "$1")
    digits = pl.when(bare.str.contains(r"^(?:19|20)[0-9]{4,12}$")).then(numeric_datetime(bare).dt.to_string("%F %T"))
    spelt = [pl.when(is_date(text)).then(text) for text in (cell, dashed, bare)]
    return cells.to_frame().select(pl.coalesce(*spelt, digits).alias(cells.name)).to_series()


def date_labels(cells: pl.Series) -> pl.Series:
    """The word that `as_date_text` passes over, as in sales_20210315. Else null."""
    labels = cells.str.extract(r"^([A-Za-z][A-Za-z_-]*?)[ ._-]*(?:19|20)[0-9]{2}")
    return labels.set(applied(is_date, cells.str.replace_all("_", "-")) | as_date_text(cells).is_null(), None)


def comes_later(train: pl.Series, test: pl.Series, blocks: tuple[pl.Series, pl.Series] | None = None) -> bool:
    """Whether test's times follow train's, overall or within each of the halves' `blocks`."""
    if train.dtype != test.dtype or train.n_unique() < 3:
        return False
    if blocks:
        ends = pl.DataFrame({"block": blocks[0], "end": train}).group_by("block").max()
        end = blocks[1].replace_strict(ends["block"], ends["end"], default=None)
    else:
        end = pl.Series([train.max()], dtype=train.dtype)
    return (test >= end).sum() >= _LATER * len(test) and (test > end).sum() > len(test) / 2
