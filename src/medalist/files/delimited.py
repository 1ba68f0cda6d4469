"""CSV and its relatives, as text cells."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import charset_normalizer
import polars as pl
import polars.selectors as cs

from medalist.errors import InputError
from medalist.files import limits
from medalist.files.header import first_table_row, has_header, usual_width
from medalist.files.names import distinct_names
from medalist.files.spaced import single_spaced

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp949", "cp932", "euc_jp", "gb18030"]
_SEPARATORS = ",\t;|"
_HEAD_ROWS = 30
_FEWEST_PIXELS = 64


class LineError(InputError):
    def __init__(self, label: str, line: int, trouble: str) -> None:
        super().__init__(f"{label}, line {line}: {trouble}")
        self.line, self.trouble = line, trouble


class Delimited(NamedTuple):
    frame: pl.DataFrame
    separator: str
    header: bool
    short_rows: list[str]
    """The first cell of each row that ends early."""


def to_utf8(content: bytes, label: str) -> bytes:
    if content.isascii() and b"\0" not in content[:4096]:
        return content
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    # Bytes are valid UTF-8 by design, never by chance, however odd the names in them look. NULs mean UTF-16.
    match = next((each for each in matches if each.encoding == "utf_8" and "\0" not in str(each)[:8]), matches.best())
    if match is None:
        raise InputError(f"{label}: is not text in a known encoding. Save it again as UTF-8.")
    return content.removeprefix(b"\xef\xbb\xbf") if match.encoding == "utf_8" else str(match).encode()


def read_delimited(content: bytes, label: str, header: bool | None, most_rows: int | None) -> Delimited:
    """`content` is UTF-8."""
    csv.field_size_limit(limits.CELL_BYTES)
    if b"\n" not in content[: 1 << 20]:
        content = content.replace(b"\r", b"\n")
    if spaced := single_spaced(content, label):
        content, separator = spaced, " "
        grid, lines_before = _head(content, separator, label)
    else:
        separator, (grid, lines_before) = _marked_head(content, label)
    if not any(map(any, grid)):
        raise InputError(f"{label}: is empty. Download or save it again.")
    start = first_table_row(grid)
    header = has_header(grid[start:]) if header is None else header
    width = max(len(grid[start]), usual_width(grid[start:]) if not header else 0)
    limits.require_within(limits.COLUMNS, width, label, "columns", "Check its separator and line ends.")
    names = distinct_names(grid[start] if header else [None] * width)
    skipped = lines_before[start + header]
    _refuse_cut_off(content, label, separator, grid[start:], width)
    text: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
    pixels = dict.fromkeys(_byte_columns(names, grid[start + header :]), pl.UInt8)
    for schema in [text | pixels] * bool(pixels) + [text]:
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                content, has_header=False, separator=separator, skip_lines=skipped, schema=schema, n_rows=most_rows
            )
            break
    else:
        frame = _read_irregular(content, label, separator, skipped, names, most_rows)
    return Delimited(frame, separator, header, _short_rows(content, separator, skipped, frame))


def _marked_head(content: bytes, label: str) -> tuple[str, tuple[list[list[str]], list[int]]]:
    """The separator that cuts the first rows most evenly, and what `_head` gives for it."""
    heads = {
        mark: _head(content, mark, label) for mark in _SEPARATORS if mark == "," or mark.encode() in content[:65536]
    }
    separator = max(heads, key=lambda mark: _regularity(heads[mark][0]))
    if not _regularity(heads[separator][0])[0]:
        separator = "\t" if label.lower().endswith(".tsv") else _lone_column_separator(heads[","][0])
    return separator, heads.get(separator) or _head(content, separator, label)


def _short_rows(content: bytes, separator: str, skipped: int, frame: pl.DataFrame) -> list[str]:
    """Polars pads them with blanks. Counting separators spares most files the slow search."""
    if frame.width < 2 or not frame.to_series(-1).has_nulls():
        return []
    mark = separator.encode()
    marks = content.count(mark) - sum(line.count(separator) for line in islice(_lines(content), skipped))
    if b'"' in content:
        marks -= sum(frame.select(cs.string().str.count_matches(separator, literal=True).sum()).row(0))
    empty = frame.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    if marks / (frame.width - 1) in (len(frame), len(frame) - empty):
        return []
    rows = islice(csv.reader(islice(_lines(content), skipped, None), delimiter=separator), len(frame))
    with suppress(csv.Error):
        return [row[0] for row in rows if any(row) and len(row) < frame.width]
    return []


def _refuse_cut_off(content: bytes, label: str, separator: str, grid: list[list[str]], width: int) -> None:
    """A file of full rows that stops in the middle of one was not copied whole."""
    last = content[content.rfind(b"\n") + 1 :]
    full = all(len(row) >= width for row in grid[:-1] if row)
    if full and b'"' not in last and 0 < last.count(separator.encode()) < width - 1:
        line = content.count(b"\n") + 1
        raise LineError(label, line, "the file stops in the middle of a row. Download or save it again.")


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", errors="replace", newline="")


def _head(content: bytes, separator: str, label: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines above each."""
    reader = csv.reader(_lines(content), delimiter=separator, skipinitialspace=separator != " ")
    grid, lines_before = [], [0]
    try:
        for row in islice(reader, _HEAD_ROWS):
            grid.append([cell.strip() for cell in row])
            lines_before.append(reader.line_num)
    except csv.Error as error:
        raise _unreadable(label, lines_before[-1] + 1, error) from error
    return grid, lines_before


def _regularity(grid: list[list[str]]) -> tuple[float, int]:
    """The share of rows that a separator cuts as it does the header, and into how many cells."""
    rows = [row for row in grid if any(row)]
    if not rows:
        return 0, 0
    start = first_table_row(rows)
    width = len(rows[start])
    if width < 2 or (start and len(rows[0]) == 1 and width == 2 and all(row[-1].isdigit() for row in rows[start:])):
        return 0, 0
    share = sum(len(row) == width for row in rows[start:]) / (len(rows) - start)
    return (share - 0.001 * start if share > 0.5 or not start else 0), width


def _lone_column_separator(grid: list[list[str]]) -> str:
    """Commas below the only header cell are part of the values."""
    return ";" if usual_width(grid) > 1 else ","


def _byte_columns(names: list[str], grid: list[list[str]]) -> list[str]:
    """Long runs of numbered columns that start with bytes only. As text they would take 16 times the memory."""
    if len(names) < _FEWEST_PIXELS:
        return []
    families = [re.sub(r"\d+", "", name) for name in names]
    sizes = Counter(families)
    spellings = {str(value) for value in range(256)}
    for family, cells in zip(families, zip(*(row for row in grid if row), strict=False), strict=False):
        if not spellings.issuperset(cells):
            sizes[family] = 0
    return [name for name, family in zip(names, families, strict=True) if sizes[family] >= _FEWEST_PIXELS]


def _read_irregular(
    content: bytes, label: str, separator: str, skipped: int, names: list[str], most_rows: int | None
) -> pl.DataFrame:
    """What Polars refuses: quotes inside bare cells and spare separators are read, and worse is located."""
    failure = None
    # Tab-separated files are often written with no quoting at all.
    for quoted in (True, False) if separator == "\t" else (True,):
        lines = islice(_lines(content), skipped, None)
        quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=separator, quoting=quoting, strict=True, skipinitialspace=separator != " ")  # type: ignore[arg-type]
        rows, line = [], skipped + 1
        try:
            for row in islice(reader, most_rows):
                if any(cell.strip() for cell in row[len(names) :]):
                    raise csv.Error(f"{len(row)} cells where the header has {len(names)}")
                rows.append([cell or None for cell in row[: len(names)]] + [None] * (len(names) - len(row)))
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            failure = failure or _unreadable(label, line, error)
        else:
            return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    assert failure is not None
    raise failure


def _unreadable(label: str, line: int, error: csv.Error) -> InputError:
    return LineError(label, line, f"{error}. Close its quotes, and quote any cell that holds the separator.")
