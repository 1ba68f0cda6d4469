"""Rewrites each file's numbers and dates in one spelling, so that files saved differently agree."""

from dataclasses import replace
from functools import partial

import polars as pl
import polars.selectors as cs

from medalist.competition.options import Options
from medalist.files.dates import learn_dates, plain_dates
from medalist.files.expressions import by_distinct, columns_where, text_columns_with
from medalist.files.formats import Spelling
from medalist.files.numbers import learn_numbers, plain_numbers
from medalist.files.profile import profile_columns
from medalist.files.tables import Table

MOSTLY = 0.9


def tidy(table: Table, options: Options, like: dict[str, Spelling] | None = None) -> Table:
    """`table` with plain numbers and dates. `like` is a sibling file's spelling, for what this one cannot settle."""
    like = like or {}
    spellings = {}
    unsettled = []
    for name, profile in profile_columns(table.frame.select(_unparsed(table.frame))).items():
        told = options.columns.get(name)
        if told not in (None, "number", "datetime") or name in options.ignore:
            continue
        if profile.date >= MOSTLY or (profile.date and told == "datetime"):
            spellings[name] = learn_dates(table.frame[name], table.label, options.day_first, like.get(name))
        elif profile.spelt > profile.number and (profile.spelt >= MOSTLY or told == "number"):
            unsettled.append(name)
    # A column that shows its decimal mark speaks for the file's others.
    unsettled.sort(key=lambda name: not table.frame[name].str.contains(r",(?:[0-9]{1,2}|[0-9]{4,})$|^-?0,").any())
    file_spelling = None
    for name in unsettled:
        sibling = file_spelling or like.get(name)
        cells, separator = table.frame[name], table.format.separator
        spellings[name] = learn_numbers(cells, table.label, separator, options.decimal_comma, sibling)
        file_spelling = file_spelling or spellings[name]
    if file_spelling.decimal_comma if file_spelling else options.decimal_comma:
        spellings |= dict.fromkeys(_grouped_by_points(table.frame), Spelling(decimal_comma=True, thousands_point=True))
    return respell(table, spellings)


def replay(table: Table, spellings: dict[str, Spelling], numbers: list[str]) -> Table:
    """New rows read by learned spellings. The `numbers` columns are read in any spelling that leaves no doubt."""
    present = set(table.columns)
    semicolons = table.format.separator == ";"
    usual = Spelling(decimal_comma=semicolons)
    chosen = dict.fromkeys(_unparsed(table.frame.select(name for name in numbers if name in present)), usual)
    for name, spelling in spellings.items():
        # Points mark thousands only in a file saved as the one that they were learned from.
        if name in present and (spelling.dates or semicolons or name in chosen):
            chosen[name] = spelling if spelling.dates or semicolons else Spelling(decimal_comma=spelling.decimal_comma)
    return respell(table, chosen)


def respell(table: Table, spellings: dict[str, Spelling]) -> Table:
    if not spellings:
        return table
    written = {name: table.text(name) for name in spellings}
    plain = [
        by_distinct(partial(plain_dates, spelling=spelling), written[name])
        if spelling.dates
        else plain_numbers(pl.col(name).cast(pl.String), spelling).alias(name)
        for name, spelling in spellings.items()
    ]
    return replace(table, frame=table.frame.with_columns(plain), spellings=spellings, respelt=written)


def _unparsed(frame: pl.DataFrame) -> list[str]:
    """The columns with a cell that is not a plain number."""
    return text_columns_with(frame, lambda cells: cells.cast(pl.Float64, strict=False).is_null() & cells.is_not_null())


def _grouped_by_points(frame: pl.DataFrame) -> list[str]:
    cells = cs.string()
    grouped = cells.str.contains(r"^-?[1-9][0-9]{0,2}(?:\.[0-9]{3})+$")
    whole = grouped | cells.str.contains(r"^-?[0-9]{1,3}$")
    return columns_where(frame, (grouped.any() & whole.all()).name.keep())
