"""Polars expressions, evaluated at once."""

from collections.abc import Callable

import polars as pl

# Polars spends as long on starting a column as on some thousands of its cells, so short columns are taken together.
_CELLS_AT_ONCE = 1 << 18
_FEWEST_STACKED = 16
_FEWEST_REPEATING, _PROBED_CELLS = 20_000, 5000


def applied(rewrite: Callable[[pl.Expr], pl.Expr], cells: pl.Series) -> pl.Series:
    return cells.to_frame().select(rewrite(pl.first())).to_series()


def by_distinct(rewrite: Callable[[pl.Series], pl.Series], cells: pl.Series) -> pl.Series:
    """`rewrite` of each cell by itself, worked out once for each value where they repeat, as dates and keys do."""
    if len(cells) < _FEWEST_REPEATING or cells.sample(_PROBED_CELLS, seed=0).n_unique() > 0.99 * _PROBED_CELLS:
        return rewrite(cells)
    distinct = cells.unique()
    rewritten = rewrite(distinct)
    if rewritten.dtype == cells.dtype and rewritten.equals(distinct):
        return cells
    places = cells.replace_strict(distinct, pl.int_range(len(distinct), dtype=pl.UInt32, eager=True))
    return rewritten.gather(places).alias(cells.name)


def columns_where(frame: pl.DataFrame, holds: pl.Expr) -> list[str]:
    """`holds` gives one truth value for each column that it selects."""
    return [column.name for column in frame.select(holds) if column.item()]


def stacked(frame: pl.DataFrame) -> pl.Series:
    """Every cell as text, column after column."""
    return pl.concat(
        [column if column.dtype == pl.String else column.cast(pl.String) for column in frame], rechunk=True
    )


def text_columns_with(frame: pl.DataFrame, test: Callable[[pl.Expr], pl.Expr]) -> list[str]:
    """The columns of text in which some cell passes `test`."""
    text = [column for column in frame.get_columns() if column.dtype == pl.String]
    step = _CELLS_AT_ONCE // max(len(frame), 1)
    if min(step, len(text)) < _FEWEST_STACKED or frame.is_empty():
        return columns_where(frame, test(pl.col(pl.String)).any())
    names = []
    for start in range(0, len(text), step):
        columns = text[start : start + step]
        passed = applied(test, pl.concat(columns, rechunk=True)).fill_null(False).to_numpy().reshape(len(columns), -1)
        names += [column.name for column, found in zip(columns, passed.any(1), strict=True) if found]
    return names


def distinct_values(frame: pl.DataFrame) -> pl.DataFrame:
    """A row for each column: its name as `column`, and the list of its texts as `value`."""
    lists = frame.select(pl.all().cast(pl.String).drop_nulls().unique().implode())
    # `unpivot` refuses a frame that has columns of these names.
    return pl.DataFrame({"column": frame.columns, "value": pl.concat(lists.get_columns(), rechunk=True)})
