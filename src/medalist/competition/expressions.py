"""Polars expressions, evaluated at once."""

from collections.abc import Callable

import polars as pl


def applied(rewrite: Callable[[pl.Expr], pl.Expr], cells: pl.Series) -> pl.Series:
    return cells.to_frame().select(rewrite(pl.first())).to_series()


def columns_where(frame: pl.DataFrame, holds: pl.Expr) -> list[str]:
    """`holds` gives one truth value for each column that it selects."""
    return [column.name for column in frame.select(holds) if column.item()]


def distinct_values(frame: pl.DataFrame) -> pl.DataFrame:
    """A row for each column: its name as `column`, and the list of its texts as `value`."""
    lists = frame.select(pl.all().cast(pl.String).drop_nulls().unique().implode())
    # `unpivot` refuses a frame that has columns of these names.
    return pl.DataFrame({"column": frame.columns, "value": pl.concat(lists.get_columns(), rechunk=True)})
