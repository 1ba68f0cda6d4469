"""Cells that hold no value, however the file says so."""

import polars as pl

from medalist.files.expressions import applied

# Words such as "none" and "missing" are left out, as they are often classes.
_MARKS = ["", "na", "n/a", "<na>", "nan", "null", "?", "#n/a", "\\n"]
_PLACEHOLDERS = [0.0, 0.5, -1.0, -99.0, -999.0, -9999.0]
_FEWEST_WITHHELD_ROWS = 20


def is_blank(cells: pl.Expr) -> pl.Expr:
    return cells.cast(pl.String).str.strip_chars().str.to_lowercase().fill_null("").is_in(_MARKS)


def blank_columns(frame: pl.DataFrame) -> list[str]:
    """Those that are blank in every row."""
    first = pl.Series(frame.head(1).cast(pl.String).row(0) if len(frame) else [], dtype=pl.String)
    suspects = [frame.columns[at] for at in applied(is_blank, first).arg_true()]
    return [name for name in suspects if applied(is_blank, frame[name].unique()).all()]


def withheld_columns(train: pl.DataFrame, test: pl.DataFrame) -> list[str]:
    """Those in which every test row, and few training rows, has a number such as -999 that stands for a blank."""
    if len(test) < _FEWEST_WITHHELD_ROWS:
        return []
    first = pl.Series(test.head(1).cast(pl.String).row(0)).cast(pl.Float64, strict=False)
    suspects = [test.to_series(at) for at in (first.is_in(_PLACEHOLDERS) & (first < 0)).arg_true()]
    return [
        cells.name
        for cells in suspects
        if cells.name in train and is_constant(cells)
        if 2 * (train[cells.name].cast(pl.Float64, strict=False) == float(cells[0])).sum() < len(train)
    ]


def is_constant(cells: pl.Series) -> bool:
    return cells.head(100).n_unique() == 1 and cells.n_unique() == 1


def is_placeholder(cells: pl.Series) -> bool:
    """One number all through, and one that people write in place of an answer."""
    return is_constant(cells) and cells.head(1).cast(pl.Float64, strict=False).item() in _PLACEHOLDERS
