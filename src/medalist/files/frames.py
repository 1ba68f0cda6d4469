"""Polars and pandas frames, as the text cells that a file would hold."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import polars as pl

from medalist.errors import InputError
from medalist.files import limits
from medalist.files.expressions import applied, by_distinct
from medalist.files.formats import Format
from medalist.files.names import distinct_names
from medalist.files.periods import period_text


def read_frame(frame: Any, label: str, suffix: str) -> tuple[pl.DataFrame, Format, frozenset[str]]:
    """The cells, their format, and the columns that were stored as categories."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame):
        frame = _from_pandas(frame, label)
    if not frame.width:
        raise InputError(f"{label}: has no columns. Give a frame with a row for each example.")
    limits.require_within(limits.COLUMNS, frame.width, label, "columns", "Leave some out.")
    columns = {name: column.alias(name) for name, column in zip(distinct_names(frame.columns), frame, strict=True)}
    numbers = tuple(name for name, column in columns.items() if column.dtype.is_numeric())
    booleans = tuple(name for name, column in columns.items() if column.dtype == pl.Boolean)
    cells = pl.DataFrame([as_text(column).alias(name) for name, column in columns.items()])
    return (
        cells,
        Format(suffix, number_columns=numbers, boolean_columns=booleans),
        frozenset(category_columns(columns.values())),
    )


def category_columns(columns: Iterable[pl.Series]) -> list[str]:
    return [column.name for column in columns if isinstance(column.dtype, pl.Categorical | pl.Enum)]


def _from_pandas(frame: Any, label: str) -> pl.DataFrame:
    if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
        raise InputError(f"{label}: is a {type(frame).__name__}. Give a path, or a pandas or Polars DataFrame.")
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    names = distinct_names([str(name) for name in frame.columns])
    return pl.DataFrame(
        [pandas_column(column).alias(name) for name, (_, column) in zip(names, frame.items(), strict=True)]
    )


def pandas_column(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow for text."""
    dtype = column.dtype
    if dtype.kind == "m":
        return pl.Series(column.to_numpy("timedelta64[us]"))
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    if dtype.name.startswith("period"):
        return applied(lambda ordinals: period_text(ordinals, column.array.freqstr), pl.Series(column.array.asi8))
    cells = [None if blank else cell_text(cell) for cell, blank in zip(column, column.isna(), strict=True)]
    return pl.Series(cells, dtype=pl.Categorical if dtype.name == "category" else pl.String)


def as_text(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None).cast(pl.String)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return pl.Series([cell_text(cell) for cell in column.to_list()], dtype=pl.String)
    if dtype == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()
    if dtype == pl.Duration:
        return column.dt.total_seconds().cast(pl.String)
    if dtype == pl.Datetime:
        return by_distinct(lambda times: times.dt.to_string("iso").str.replace(r"\.0+(\D|$)", "$1"), column)
    return column if dtype == pl.UInt8 else column.cast(pl.String)


def cell_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return msgspec.json.encode(cell, enc_hook=lambda array: array.tolist()).decode()
    return str(cell)
