"""Excel workbooks, as text cells."""

import logging
import zipfile
from pathlib import Path

import polars as pl

from medalist.errors import InputError
from medalist.files import limits
from medalist.files.formats import Format
from medalist.files.frames import as_text
from medalist.files.header import first_table_row, has_header
from medalist.files.names import distinct_names


def read_workbook(path: Path, label: str, header: bool | None) -> tuple[pl.DataFrame, Format]:
    """The largest sheet."""
    import fastexcel

    # It warns of every blank column.
    logging.getLogger("fastexcel").setLevel(logging.ERROR)

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
            limits.require_within(limits.unpacked_room(path), size, label, "bytes when unpacked", "Save it as CSV.")
        book = fastexcel.read_excel(path)
        sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        cells = pl.DataFrame(sheet)
        if cells.is_empty():
            raise InputError(f"{label}: is empty. Download or save it again.")
        grid = [[(cell or "").strip() for cell in row] for row in cells.head(30).rows()]
        start = first_table_row(grid)
        header = has_header(grid[start:]) if header is None else header
        cells.columns = distinct_names(grid[start] if header else [None] * cells.width)
        body = cells.slice(start + header)
        typed = pl.DataFrame(
            book.load_sheet(sheet.name, header_row=None, skip_rows=start + header, schema_sample_rows=None)
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(f"{label}: is not a readable workbook. Save it again as xlsx or CSV.") from error
    numbers, booleans = [], []
    if typed.shape == body.shape:
        for name, column in zip(body.columns, typed, strict=True):
            # Read as text, numbers are rounded and booleans are in lower case.
            if column.dtype.is_numeric():
                numbers.append(name)
            if column.dtype == pl.Boolean:
                booleans.append(name)
            if column.dtype.is_numeric() or column.dtype == pl.Boolean:
                body = body.with_columns(as_text(column).str.strip_suffix(".0").alias(name))
    return body, Format(".xlsx", header=header, number_columns=tuple(numbers), boolean_columns=tuple(booleans))
