"""A sample with a row for each id and target, or class: read as a column for each, and written back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.files import limits
from medalist.files.blanks import blank_columns, is_blank, is_constant
from medalist.files.expressions import applied
from medalist.files.numbers import as_key
from medalist.files.tables import Table

_JOINERS = ("__", "_", "-", ":", "|", "/", ".", " ", "#")


class Stacking(Struct, frozen=True):
    header: tuple[str, ...]
    """The submission's own. The answers are in its last column."""
    column: str
    """The one that names the target or class."""
    names: tuple[str, ...]
    joiner: str = ""
    """What joins the name to the id, where `column` holds both."""
    name_first: bool = False


class StackedRows(Struct, frozen=True):
    """The submission's rows in order. Row `i` holds the answer `answers[i]` of the sheet's row `rows[i]`."""

    ids: pl.DataFrame
    rows: np.ndarray
    answers: np.ndarray
    """Positions in `Stacking.names`."""


class Unstacked(NamedTuple):
    sample: Table
    stacking: Stacking
    rows: StackedRows


def find_stacking(sample: Table, trains: list[Table], test: Table | None) -> Unstacked | None:
    """`trains` are the tables that may hold the targets."""
    given: set[str] = set()
    if test:
        given = {cells.name for cells in test.frame if not is_constant(cells)} - set(blank_columns(test.frame))
    hidden = [table.text(name) for table in trains for name in table.columns if name not in given]
    options = [([cells.name for cells in hidden], False)]
    for cells in hidden if test else hidden[-1:]:
        if len(classes := applied(as_key, cells.unique())) <= limits.CLASSES:
            options.append((classes.filter(~applied(is_blank, classes)).to_list(), True))
    for names, are_classes in options:
        for stacking in _ways(sample, names, given):
            found = unstack(sample, stacking)
            if found is None or (test and len(found.sample.frame) > len(test.frame)):
                continue
            # An id may end in a small number by chance, but hardly in every class once.
            if not are_classes or len(found.sample.frame) * len(names) == len(sample.frame):
                return found
    return None


def unstack(sample: Table, stacking: Stacking) -> Unstacked | None:
    """None if `sample` is not laid out so. `stacking.names` may be more than it has, and in another case."""
    if tuple(sample.columns) != stacking.header:
        return None
    ids = sample.frame.select(stacking.header[:-1]).cast(pl.String)
    spelt, keys = ids[stacking.column], ids.drop(stacking.column)
    if stacking.joiner:
        parts = spelt.str.extract_groups(_pattern(stacking)).struct.unnest()
        spelt, keys = parts["name"], keys.with_columns(parts["id"].alias(stacking.column))
    names = spelt.unique(maintain_order=True)
    # A column that only numbers the sample's rows says nothing about test's.
    keys = pl.DataFrame([cells for cells in keys if cells.n_unique() < len(cells)])
    known = [name.lower() for name in stacking.names]
    if len(names) < 2 or not keys.width or names.has_nulls() or not names.str.to_lowercase().is_in(known).all():
        return None
    wide = keys.unique(maintain_order=True)
    numbered = wide.with_row_index("\0")
    rows = keys.join(numbered, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")["\0"].to_numpy()
    answers = spelt.cast(pl.Enum(names)).to_physical().to_numpy()
    places = np.tile(np.unique(answers, return_index=True)[1], (len(wide), 1))
    places[rows, answers] = np.arange(len(rows))
    shown = sample.text(stacking.header[-1])
    wide = wide.with_columns(shown.gather(places[:, at]).alias(name) for at, name in enumerate(names))
    found = Stacking(stacking.header, stacking.column, tuple(names), stacking.joiner, stacking.name_first)
    return Unstacked(replace(sample, frame=wide), found, StackedRows(ids, rows.astype(np.int64), answers.astype(int)))


def stacked(frame: pl.DataFrame, stacking: Stacking, order: StackedRows | None) -> pl.DataFrame:
    """`frame` has a column for each of the names. With no `order`, each row's answers follow one another."""
    order = order or _own_order(frame, stacking)
    columns = [frame[name] for name in stacking.names]
    if len({cells.dtype for cells in columns}) > 1:
        columns = [cells.cast(pl.String) for cells in columns]
    answers = pl.concat(columns, rechunk=True).gather(order.answers * len(frame) + order.rows)
    return order.ids.with_columns(answers.alias(stacking.header[-1]))


def _own_order(frame: pl.DataFrame, stacking: Stacking) -> StackedRows:
    rows, answers = np.divmod(np.arange(len(frame) * len(stacking.names)), len(stacking.names))
    names = pl.Series(stacking.names).gather(answers)
    ids = {
        name: frame[name].gather(rows) if name in frame.columns else pl.Series(np.arange(len(rows))).cast(pl.String)
        for name in stacking.header[:-1]
    }
    if joiner := stacking.joiner:
        own = ids[stacking.column]
        names = names + joiner + own if stacking.name_first else own + joiner + names
    return StackedRows(pl.DataFrame(ids | {stacking.column: names}), rows, answers)


def _ways(sample: Table, names: list[str], given: set[str]) -> Iterator[Stacking]:
    """Those that fit the sample's first row."""
    header, known = tuple(sample.columns), [name.lower() for name in names]
    for column, cell in zip(header[:-1], sample.frame.row(0), strict=False):
        first = str(cell).lower()
        if first in known and column not in given:
            yield Stacking(header, column, tuple(names))
        for joiner in (joiner for joiner in _JOINERS if joiner in first):
            if any(first.endswith(joiner + name) for name in known):
                yield Stacking(header, column, tuple(names), joiner)
            if any(first.startswith(name + joiner) for name in known):
                yield Stacking(header, column, tuple(names), joiner, name_first=True)


def _pattern(stacking: Stacking) -> str:
    """Names and ids may hold the joiner too, so the longest name that fits is taken."""
    names = "|".join(map(pl.escape_regex, sorted(stacking.names, key=len, reverse=True)))
    parts = [f"(?P<name>{names})", "(?P<id>.+?)"]
    return "(?i)^" + pl.escape_regex(stacking.joiner).join(parts if stacking.name_first else parts[::-1]) + "$"
