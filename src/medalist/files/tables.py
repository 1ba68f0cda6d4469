"""Any table file or frame as named columns of text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files import limits
from medalist.files.cells import data_rows, trimmed
from medalist.files.delimited import read_delimited, to_utf8
from medalist.files.formats import EXCEL_SUFFIXES, JSON_SUFFIXES, PARQUET_SUFFIXES, Format, Spelling
from medalist.files.frames import read_frame
from medalist.files.json_records import read_json
from medalist.files.names import match_names
from medalist.files.parquet import scan_parquet
from medalist.files.workbooks import read_workbook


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
    categories: frozenset[str] = frozenset()
    """The columns that a frame or a Parquet file stores as categories."""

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

    def named_like(self, names: list[str] | tuple[str, ...]) -> Table:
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
            return from_frame(scan_parquet(path), path.stem, label, suffix)
        if suffix in EXCEL_SUFFIXES:
            table = Table(path.stem, label, *read_workbook(path, label, header))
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
        return Table(path.stem, label, *read_json(content, label, suffix, most_rows))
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
    cells, form, categories = read_frame(frame, label, suffix)
    return Table(name, label, trimmed(cells), form, categories=categories)


def _check_cells(frame: pl.DataFrame, label: str) -> None:
    for column in frame:
        if column.dtype == pl.String and column.estimated_size() > limits.CELL_BYTES:
            what, longest = f"bytes in a cell of column {column.name!r}", column.str.len_bytes().top_k(1).item()
            limits.require_within(limits.CELL_BYTES, longest, label, what, "Look for an unclosed quote.")
