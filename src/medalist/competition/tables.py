"""Any table file or frame as named columns of text."""

import io
import json
import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
import polars.selectors as cs
from msgspec import Struct

from medalist.competition import limits
from medalist.competition.cells import data_rows, trimmed
from medalist.competition.delimited import LineError, read_delimited, to_utf8
from medalist.competition.header import first_table_row, has_header
from medalist.competition.names import distinct_names, match_names
from medalist.competition.schema import Decision, Spelling
from medalist.errors import InputError

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
EXCEL_SUFFIXES = {".xlsx", ".xls"}


class Format(Struct, frozen=True):
    suffix: str = ".csv"
    separator: str = ","
    header: bool = True
    json_array: bool = False
    number_columns: tuple[str, ...] = ()
    """Those stored as numbers, in a format that tells numbers from text."""
    boolean_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    name: str
    label: str
    """The file, as messages name it."""
    frame: pl.DataFrame
    """Trimmed text, null where blank. Only columns that may be pixels are UInt8 instead."""
    format: Format = field(default_factory=Format)
    spellings: dict[str, Spelling] = field(default_factory=dict)
    respelt: dict[str, pl.Series] = field(default_factory=dict)
    """The file's own text of the columns whose numbers or dates were rewritten in `frame`."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many rows held no data, by what they held instead."""
    short_rows: list[str] = field(default_factory=list)
    """The first cell of each row that ended early."""
    stands_for: np.ndarray | None = None
    """Where it is a share of its file: for how many of the file's rows each row stands."""

    @property
    def share(self) -> float:
        return 1.0 if self.stands_for is None or not len(self.stands_for) else float(1 / self.stands_for.mean())

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def text(self, name: str) -> pl.Series:
        return self.frame[name].cast(pl.String)

    def as_written(self, name: str) -> pl.Series:
        return self.respelt[name] if name in self.respelt else self.text(name)

    def odd_row_decisions(self) -> list[Decision]:
        odd = [Decision("rows left out", f"{count:,} of {self.label}", what) for what, count in self.left_out.items()]
        if self.short_rows:
            reason = f"their missing cells are read as blank; the first begins with {self.short_rows[0][:40]!r}"
            odd.append(Decision("short rows", f"{len(self.short_rows):,} of {self.label}", reason))
        return odd

    def named_like(self, names: list[str] | tuple[str, ...]) -> "Table":
        """With its header spelt as `names` spell it. Without a header, columns are matched by position."""
        if not self.format.header and len(names) == self.frame.width:
            matches = dict(zip(self.columns, names, strict=True))
        else:
            matches = match_names(self.columns, names)
        changed = {old: new for old, new in matches.items() if old != new}
        return replace(self, frame=self.frame.rename(changed)) if changed else self


def read_table(path: Path, label: str, header: bool | None = None) -> Table:
    suffix = path.suffix.lower()
    with reading(label):
        if suffix in PARQUET_SUFFIXES:
            return from_frame(pl.read_parquet(path, glob=False), path.stem, label, suffix)
        if suffix in EXCEL_SUFFIXES:
            table = Table(path.stem, label, *_read_excel(path, label, header))
        else:
            table = parse_cells(path.read_bytes(), path, label, header, None)
    return cleaned(table)


@contextmanager
def reading(label: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{label}: cannot be read ({cause}). Check the file, or download it again.") from error


def parse_cells(content: bytes, path: Path, label: str, header: bool | None, most_rows: int | None) -> Table:
    """Text from `path`, as it is written. `cleaned` finishes it."""
    suffix, content = path.suffix.lower(), to_utf8(content, label)
    if suffix in JSON_SUFFIXES:
        return Table(path.stem, label, *_read_json(content, label, suffix, most_rows))
    frame, separator, header, short_rows = read_delimited(content, label, header, most_rows)
    return Table(path.stem, label, frame, Format(suffix or ".csv", separator, header), short_rows=short_rows)


def cleaned(table: Table) -> Table:
    kept, left_out = data_rows(table.frame)
    spare = [name for name in kept.columns[-20:] if name.startswith("column_") and kept[name].null_count() == len(kept)]
    kept = kept.drop(spare) if table.format.header and len(kept) else kept
    _check_cells(kept, table.label)
    # Rows that lack only the header's spare columns lack nothing.
    return replace(table, frame=kept, left_out=left_out, short_rows=[] if spare else table.short_rows)


def from_frame(frame: Any, name: str, label: str, suffix: str = ".csv") -> Table:
    """A Polars or pandas frame, read as the same table in a file would be."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, pl.DataFrame):
        frame = _from_pandas(frame, label)
    limits.require_within(limits.COLUMNS, frame.width, label, "columns", "Leave some out.")
    numbers = tuple(name for name, dtype in frame.schema.items() if dtype.is_numeric())
    booleans = tuple(frame.select(cs.boolean()).columns)
    names = distinct_names(frame.columns)
    text = pl.DataFrame([_as_text(column).alias(new) for column, new in zip(frame, names, strict=True)])
    return Table(name, label, trimmed(text), Format(suffix, number_columns=numbers, boolean_columns=booleans))


def _from_pandas(frame: Any, label: str) -> pl.DataFrame:
    if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
        raise InputError(f"{label}: is a {type(frame).__name__}. Give a path, or a pandas or Polars DataFrame.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    # Polars' own conversion needs pyarrow for text.
    for name, (_, column) in zip(distinct_names([str(name) for name in frame.columns]), frame.items(), strict=True):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(pl.Series(name, column.to_numpy()))
        else:
            cells = [None if blank else _cell_text(cell) for cell, blank in zip(column, column.isna(), strict=True)]
            columns.append(pl.Series(name, cells, pl.String))
    return pl.DataFrame(columns)


def _as_text(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None).cast(pl.String)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return pl.Series([_cell_text(cell) for cell in column.to_list()], dtype=pl.String)
    if dtype == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()
    if dtype == pl.Duration:
        return column.dt.total_seconds().cast(pl.String)
    if dtype == pl.Datetime:
        return column.dt.to_string("iso").str.replace(r"\.0+(\D|$)", "$1")
    return column if dtype == pl.UInt8 else column.cast(pl.String)


def _cell_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return msgspec.json.encode(cell, enc_hook=lambda array: array.tolist()).decode()
    return str(cell)


def _read_json(content: bytes, label: str, suffix: str, most_rows: int | None) -> tuple[pl.DataFrame, Format]:
    """Records, one a line or all in one list. Nested values are kept as their JSON text."""
    records: list[dict[str, msgspec.Raw]] = []
    is_array = content[:100].lstrip().startswith(b"[")
    number = 0
    try:
        if is_array:
            records = _decode_json(content, msgspec.json.Decoder(list[dict[str, msgspec.Raw]]))[:most_rows]
        else:
            decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
            for line in io.BytesIO(content):
                number += 1
                if line.strip() and len(records) != most_rows:
                    records.append(_decode_json(line, decoder))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        trouble = f"{error}. Give one JSON object a line, or one list of objects."
        raise (LineError(label, number, trouble) if number else InputError(f"{label}: {trouble}")) from error
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not keys:
        raise InputError(f"{label}: holds no records. Download or save it again.")
    limits.require_within(limits.COLUMNS, len(keys), label, "columns", "Give one JSON object for each row.")
    cells = {
        name: [_json_text(bytes(record.get(key, b"null")), label) for record in records]
        for key, name in zip(keys, distinct_names(keys), strict=True)
    }
    numbers, booleans = (
        tuple(key for key, raw in records[0].items() if bytes(raw)[0] in starts) for starts in (b"-0123456789", b"tf")
    )
    frame = pl.DataFrame(cells, schema=dict.fromkeys(cells, pl.String))
    return frame, Format(suffix, json_array=is_array, number_columns=numbers, boolean_columns=booleans)


def _decode_json(content: bytes, decoder: msgspec.json.Decoder[Any]) -> Any:
    try:
        return decoder.decode(content)
    except msgspec.DecodeError:
        # Python writes NaN and Infinity, which JSON lacks.
        return decoder.decode(msgspec.json.encode(json.loads(content)))


def _json_text(raw: bytes, label: str) -> str | None:
    if raw[0] in b'"tfn':
        return _cell_text(msgspec.json.decode(raw))
    if raw.count(b"[") + raw.count(b"{") > limits.JSON_NESTING:
        marks = np.frombuffer(raw, np.uint8) | 0x20  # Folds [ and ] onto { and }.
        depth = np.cumsum((marks == ord("{")).astype(np.int32) - (marks == ord("}"))).max()
        limits.require_within(limits.JSON_NESTING, int(depth), label, "levels of JSON nesting", "Flatten the value.")
    return raw.decode()


def _read_excel(path: Path, label: str, header: bool | None) -> tuple[pl.DataFrame, Format]:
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
                body = body.with_columns(_as_text(column).str.strip_suffix(".0").alias(name))
    return body, Format(".xlsx", header=header, number_columns=tuple(numbers), boolean_columns=tuple(booleans))


def _check_cells(frame: pl.DataFrame, label: str) -> None:
    if frame.estimated_size() > limits.CELL_BYTES:
        for longest in frame.select(cs.string().str.len_bytes().max().fill_null(0)):
            what = f"bytes in a cell of column {longest.name!r}"
            limits.require_within(limits.CELL_BYTES, longest.item(), label, what, "Look for an unclosed quote.")
