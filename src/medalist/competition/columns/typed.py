"""Text cells as the typed columns of `Rows`. No cell's value depends on another row."""

from collections.abc import Callable, Sequence

import polars as pl

from medalist.competition.schema import Column
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.dates import as_datetime
from medalist.files.expressions import applied, by_distinct
from medalist.files.kinds import ColumnKind, attached_kinds
from medalist.files.numbers import as_key, is_missing, key_cells, number_columns
from medalist.files.numeric_dates import numeric_datetime
from medalist.registry import imported, offered

_MANY_ROWS = 500_000
"""Of more, codes are respelt once for each value; of fewer, all columns at once."""

FindFiles = Callable[[pl.Series, Column], pl.Series]
"""From cells to the paths of the column's files."""


def type_columns(frame: pl.DataFrame, columns: Sequence[Column], find_files: FindFiles | None = None) -> pl.DataFrame:
    groups: dict[str, list[str]] = {}
    singles, attached = [], attached_kinds()
    packers = {kind.name: kind.pack for kind in offered(ColumnKind) if kind.pack}
    for column in columns:
        if column.kind in packers:
            singles.append(imported(packers[column.kind])(frame, column))
        elif column.kind in attached and find_files:
            singles.append(find_files(frame[column.sources[0]], column).alias(column.name))
        elif column.kind == "datetime":
            singles.append(as_moments(frame[column.name].cast(pl.String)))
        elif column.form == "code" and column.kind != "ignored" and len(frame) > _MANY_ROWS:
            singles.append(key_cells(frame[column.name]))
        elif column.kind != "ignored":
            groups.setdefault("number" if column.kind == "number" else column.form, []).append(column.name)
    numbers = number_columns(frame.select(pl.col(groups.pop("number", []))))
    typed = frame.select(_PARSERS[group](pl.col(names).cast(pl.String)) for group, names in groups.items())
    by_name = {series.name: series for series in (*numbers, *typed, *singles)}
    return pl.DataFrame([by_name[column.name] for column in columns if column.kind != "ignored"])


def as_moments(cells: pl.Series) -> pl.Series:
    """Plain dates, and dates written as numbers."""
    return by_distinct(_moments, cells)


def _moments(cells: pl.Series) -> pl.Series:
    moments = applied(as_datetime, cells)
    if moments.null_count() == cells.null_count():
        return moments
    return moments.fill_null(applied(numeric_datetime, cells))


def unread_cells(text: pl.DataFrame, typed: pl.DataFrame, columns: Sequence[Column], label: str) -> list[Decision]:
    """Says which cells became blank because they were not of their column's kind."""
    decisions = []
    nouns = {"number": "finite numbers", "datetime": "dates"}
    nouns |= {kind: f"{kind} files of the download" for kind in attached_kinds()}
    for column in columns:
        if column.kind not in nouns or column.part:
            continue
        cells, values = text[column.sources[0] if column.sources else column.name], typed[column.name]
        if values.null_count() == cells.null_count():
            continue
        lost = cells.cast(pl.String).filter(values.is_null()).to_frame().filter(~is_missing(pl.first())).to_series()
        if column.kind == "datetime":
            lost = lost.filter(~lost.str.contains(_NO_DATE))
        if lost.is_empty():
            continue
        what = f"{len(lost):,} cells such as {lost[0][:40]!r} are not {nouns[column.kind]}"
        if len(lost) > max(0.5 * len(cells), 2):
            raise InputError(
                f"{label}, column {column.name!r}: {what}. Correct them, or set the column's kind in medalist.toml."
            )
        decisions.append(Decision("cells read as blank", f"{column.name} in {label}", what))
    return decisions


_NO_DATE = r"^(?:0|-1|9{8})(?:\.0)?$"
_PARSERS: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "code": as_key,
    "boolean": lambda cells: cells.str.to_titlecase(),
    "plain": lambda cells: cells,
}
