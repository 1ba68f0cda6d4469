"""A table file or frame read in pieces, so that only the wanted rows are ever held together."""

import mmap
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medalist.files.blocks import cut, row_start, spread
from medalist.files.delimited import LineError
from medalist.files.expressions import stacked
from medalist.files.formats import EXCEL_SUFFIXES, JSON_SUFFIXES, PARQUET_SUFFIXES
from medalist.files.parquet import scan_parquet
from medalist.files.tables import Table, cleaned, from_frame, parse_cells, read_table, reading

PIECE_BYTES = 32 << 20
PIECE_ROWS = 250_000
HEAD_BYTES = 1 << 16
_HEAD_LINES = 32
MEASURED_ROWS = 200
_SHORTEST_RUN_BYTES = 2048
_SPARSE = 0.25
_PAGE_ROWS = 2000
"""Taking a run of rows from a Parquet file costs about as much as decoding this many."""


@dataclass(frozen=True)
class TextStream:
    """Lines of text. Each piece is parsed behind the file's own head, and so exactly as the whole file would be."""

    path: Path
    label: str

    def whole(self) -> Table:
        return read_table(self.path, self.label)

    def head(self, rows: int) -> Table:
        with self._mapped() as content:
            size = HEAD_BYTES
            while True:
                table = self._parse(content, [(0, self._row_start(content, size))], rows)
                if len(table.frame) == rows or size >= len(content):
                    return cleaned(table)
                size *= max(2, 1 + rows // max(len(table.frame), 1))

    @cached_property
    def row_count(self) -> float:
        """An estimate."""
        with self._mapped() as content:
            _prefetch(content, [(0, HEAD_BYTES)])
            head = content[: self._row_start(content, HEAD_BYTES)]
            unquoted = [head] if self._suffix in JSON_SUFFIXES else head.split(b'"')[::2]
            return max(sum(part.count(b"\n") for part in unquoted), 1) * len(content) / len(head)

    def pieces(self, share: float, most_runs: int, rng: np.random.Generator) -> Iterator[Table]:
        with self._mapped() as content:
            head = self._head_end(content)
            rest = len(content) - head
            wanted = int(min(max(share * len(content) - head, share * rest / 2), rest))
            count = max(min(wanted // _SHORTEST_RUN_BYTES, most_runs), wanted // PIECE_BYTES + 1)
            runs = [(head + start, head + end) for start, end in spread(rest, wanted / max(rest, 1), count, rng)]
            if share < _SPARSE:
                _prefetch(content, runs)
            runs = [(self._row_start(content, start), self._row_start(content, end)) for start, end in runs]
            step = max(count * PIECE_BYTES // (wanted + 1), 1)
            yield self._parse(content, [(0, head), *runs[:step]])
            for first in range(step, count, step):
                yield self._behind_head(content, head, runs[first : first + step])

    def stretches(self, count: int, chosen: range) -> Table:
        """The rows that start in the `chosen` of `count` equal stretches."""
        with self._mapped() as content:
            head = self._head_end(content)
            runs = [(head + start, head + end) for start, end in cut(len(content) - head, count, chosen)]
            _prefetch(content, runs)
            runs = [(self._row_start(content, start), self._row_start(content, end)) for start, end in runs]
            return self._parse(content, [(0, head), *runs]) if 0 in chosen else self._behind_head(content, head, runs)

    def _head_end(self, content: mmap.mmap) -> int:
        head = 0
        for _ in range(_HEAD_LINES):
            head = content.find(b"\n", head) + 1 or len(content)
        return self._row_start(content, head)

    def _behind_head(self, content: mmap.mmap, head: int, runs: list[tuple[int, int]]) -> Table:
        piece, (rows, short_rows) = self._parse(content, [(0, head), *runs]), self._head_counts
        return replace(piece, frame=piece.frame[rows:], short_rows=piece.short_rows[short_rows:])

    @cached_property
    def _head_counts(self) -> tuple[int, int]:
        """Its rows, and the short ones among them."""
        with self._mapped() as content:
            head = self._parse(content, [(0, self._head_end(content))])
        return len(head.frame), len(head.short_rows)

    @cached_property
    def _suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def _mapped(self) -> Iterator[mmap.mmap]:
        with (
            reading(self.label),
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            yield content

    def _row_start(self, content: mmap.mmap, offset: int) -> int:
        return row_start(content, offset, quoted=self._suffix not in JSON_SUFFIXES)

    def _parse(self, content: mmap.mmap, runs: list[tuple[int, int]], most_rows: int | None = None) -> Table:
        try:
            text = b"".join(content[start:end] for start, end in runs)
            return parse_cells(text, self.path, self.label, None, most_rows)
        except LineError as error:
            raise LineError(self.label, _line_in_file(content, runs, error.line), error.trouble) from error


@dataclass(frozen=True)
class RowStream:
    """Rows that can be taken by number: a frame, a Parquet file, or a file that could only be read whole."""

    row_count: int
    take: Callable[[np.ndarray], Table]
    whole: Callable[[], Table]

    def head(self, rows: int) -> Table:
        return self.take(np.arange(min(rows, self.row_count)))

    def pieces(self, share: float, most_runs: int, rng: np.random.Generator) -> Iterator[Table]:
        runs = spread(self.row_count, share, int(np.clip(share * self.row_count, 1, most_runs)), rng)
        rows = np.concatenate([np.arange(start, end) for start, end in runs])
        return map(self.take, np.split(rows, np.flatnonzero(np.diff(rows // PIECE_ROWS)) + 1))

    def stretches(self, count: int, chosen: range) -> Table:
        return self.take(np.concatenate([np.arange(*run) for run in cut(self.row_count, count, chosen)]))


Stream = TextStream | RowStream


def file_stream(path: Path, label: str) -> Stream:
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _parquet_stream(path, label)
    return TextStream(path, label) if can_be_cut(path, label) else table_stream(read_table(path, label))


def can_be_cut(path: Path, label: str) -> bool:
    """Whether a part of the file can be read without the rest."""
    if (suffix := path.suffix.lower()) in PARQUET_SUFFIXES:
        return True
    with reading(label), path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    is_list = suffix in JSON_SUFFIXES and head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
    # UTF-16 and UTF-32, which show zero bytes, cannot be cut at any line feed.
    is_uncut = b"\0" in head or not head or (b"\r" in head and b"\n" not in head)
    return not (suffix in EXCEL_SUFFIXES or is_list or is_uncut)


def table_stream(table: Table) -> RowStream:
    return RowStream(len(table.frame), lambda rows: replace(table, frame=table.frame[rows]), lambda: table)


def frame_stream(frame: Any, name: str, label: str) -> RowStream:
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if not isinstance(frame, pl.DataFrame) and not hasattr(frame, "iloc"):
        return table_stream(from_frame(frame, name, label))
    by_number = getattr(frame, "iloc", frame)
    return RowStream(
        len(frame), lambda rows: from_frame(by_number[rows], name, label), lambda: from_frame(frame, name, label)
    )


def row_size(stream: Stream) -> tuple[float, list[str]]:
    """The bytes of a row as text, and the columns."""
    frame = stream.head(MEASURED_ROWS).frame
    text = int(stacked(frame).str.len_bytes().cast(pl.Int64).sum())
    return text / max(len(frame), 1) + frame.width, frame.columns


def _parquet_stream(path: Path, label: str) -> RowStream:
    def take(rows: np.ndarray) -> Table:
        first, last = (int(rows[0]), int(rows[-1]) + 1) if len(rows) else (0, 0)
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        with reading(label):
            if last - first > _PAGE_ROWS * len(runs):
                frame = pl.concat(scan.slice(int(run[0]), len(run)).collect() for run in runs)
            else:
                frame = scan[first:last].collect()[rows - first]
            return from_frame(frame, path.stem, label, path.suffix.lower())

    with reading(label):
        scan = scan_parquet(path)
        return RowStream(scan.select(pl.len()).collect().item(), take, lambda: read_table(path, label))


def _prefetch(content: mmap.mmap, runs: list[tuple[int, int]]) -> None:
    """Left to itself, the system reads megabytes around each run, and so the whole file."""
    if sys.platform != "win32":
        content.madvise(mmap.MADV_RANDOM)
        for start, end in runs:
            if (page := start - start % mmap.PAGESIZE) < len(content):
                content.madvise(mmap.MADV_WILLNEED, page, end - page + mmap.PAGESIZE)


def _line_in_file(content: mmap.mmap, runs: list[tuple[int, int]], line: int) -> int:
    """From a line's number among `runs`."""
    for start, end in runs:
        if line <= (lines := content[start:end].count(b"\n")) or end == runs[-1][1]:
            before = (content[at : min(at + PIECE_BYTES, start)] for at in range(0, start, PIECE_BYTES))
            return line + sum(part.count(b"\n") for part in before)
        line -= lines
    return line
