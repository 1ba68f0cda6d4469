"""Cells without their padding, and tables without the rows that hold no data."""

import polars as pl

from medalist.files.expressions import text_columns_with
from medalist.files.numbers import MISSING

_TOTAL = r"(?i)^(?:grand total|total|totals|sum|合計|合计|总计|합계|총계):?$"
_ROWS_COMPARED = 30


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Blank cells become null, and text that looks the same becomes the same."""
    odd = text_columns_with(frame, _is_odd)
    if not odd:
        return frame
    cells = pl.col(odd).str.strip_chars()
    frame = frame.with_columns(pl.when(cells != "").then(cells).name.keep())
    names = text_columns_with(frame.select(odd), lambda cells: cells.str.len_bytes() != cells.str.len_chars())
    if not names:
        return frame
    return frame.with_columns(pl.col(names).str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True))


def _is_odd(cells: pl.Expr) -> pl.Expr:
    """Empty, padded or beyond ASCII."""
    size = cells.str.len_bytes()
    return (size == 0) | (cells.str.strip_chars().str.len_chars() != size)


def data_rows(frame: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int]]:
    """The trimmed rows that hold data, and how many of each other sort were left out."""
    # In a single column, a quoted empty cell is a row; an empty line is not.
    kept = trimmed(frame.drop_nulls() if frame.width == 1 else frame)
    if frame.width > 1 and kept.to_series().has_nulls():
        kept = kept.filter(pl.any_horizontal(pl.all().is_not_null()))
    left_out = {"empty": len(frame) - len(kept)}
    if frame.width > 1 and len(kept) > 3:
        repeats = kept.select(pl.all_horizontal(pl.col(name).cast(pl.String) == name for name in kept.columns[:3]))
        if repeated := int(repeats.to_series().sum()):
            kept, left_out["the header again"] = kept.filter(~repeats.to_series().fill_null(False)), repeated
        if _ends_in_a_footer(kept):
            kept, left_out["a total or a closing mark"] = kept[:-1], 1
        if _starts_with_units(kept):
            kept, left_out["units or notes under the header"] = kept[1:], 1
    return kept, {reason: count for reason, count in left_out.items() if count}


def _ends_in_a_footer(frame: pl.DataFrame) -> bool:
    first = frame.to_series().cast(pl.String)
    if first[-1] == "```":
        return True
    if not first.tail(1).str.contains(_TOTAL).item() or (first == first[-1]).sum() > 1:
        return False
    return not first.tail(_ROWS_COMPARED)[:-1].cast(pl.Float64, strict=False).has_nulls() or None in frame.row(-1)


def _starts_with_units(frame: pl.DataFrame) -> bool:
    """The first row has no number, and has words or brackets above columns of numbers."""
    if pl.Series(frame.row(0), dtype=pl.String, strict=False).cast(pl.Float64, strict=False).count():
        return False
    head = frame.head(_ROWS_COMPARED).cast(pl.String)
    numbers = head.cast(pl.Float64, strict=False)
    if not any(letter.isalnum() for cell in head.row(0) for letter in cell or ""):
        return True
    marks = [cell for cell, column in zip(head.row(0), numbers, strict=True) if column.null_count() == 1]
    units = [mark for mark in marks if mark and mark.lower() not in MISSING and not any(map(str.isdigit, mark))]
    return bool(units) and (len(marks) > 1 or units[0][0] in "([")
