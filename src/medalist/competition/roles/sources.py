"""A table that is read only if it is needed, whole or in part."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from medalist.competition.attachments.index import CLASS_COLUMN
from medalist.errors import InputError
from medalist.files.download import File
from medalist.files.names import HALF_WORDS, listing, plain, unused_name, words
from medalist.files.streams import MEASURED_ROWS, Stream, file_stream, frame_stream, row_size, table_stream
from medalist.files.tables import Table, cleaned

SMALL_COST = 32e6
"""A table that costs no more is always read whole."""
CELL_COST = 4
MOST_RUNS = 4000
_FEWEST_RUNS_A_FILE = 16
_MOST_COMPRESSION = 30
_MEASURED_FILES = 12
_FILLER_WORDS = {"data", "set", "dataset", "x", "features", "values", "public"}

Keep = Callable[[Table], pl.Series]
"""Which rows of a piece to hold. Its cells are not yet trimmed."""


class Extent(NamedTuple):
    """A table's size, estimated from its first rows."""

    rows: float
    size: float
    """In bytes of text."""
    cost: float
    """Of reading and holding it: its bytes, and `CELL_COST` for each cell."""
    columns: list[str]


@dataclass(eq=False)
class TableSource:
    """One file, a folder of files with the same columns, or a frame."""

    name: PurePosixPath
    files: list[File] = field(default_factory=list)
    frame: Any = None
    """A pandas or Polars frame, or a `Table`."""
    most_rows: int | None = None

    @cached_property
    def words(self) -> set[str]:
        """Those of its own name, and of its folders' if that does not say which half it belongs to."""
        own = set(words(self.name.stem))
        return own if own & HALF_WORDS else own | (HALF_WORDS & set(words(self.name.parent.name)))

    @property
    def subject(self) -> frozenset[str]:
        """What the train and test versions of one table have in common."""
        return frozenset(self.words - HALF_WORDS - _FILLER_WORDS)

    @cached_property
    def table(self) -> Table:
        most = self.most_rows
        return self._as_one([stream.head(most) if most else stream.whole() for stream in self._streams])

    @cached_property
    def extent(self) -> Extent:
        rows = float(np.minimum(self._row_counts, self.most_rows or np.inf).sum())
        # The rows of one class may be several times as long as another's.
        measured = [row_size(stream) for stream in self._streams[:: 1 + len(self._streams) // _MEASURED_FILES]]
        size, columns = float(np.mean([size for size, _ in measured])), measured[len(measured) // 2][1]
        return Extent(rows, rows * size, rows * (size + CELL_COST * len(columns)), columns)

    @property
    def first_rows(self) -> Table:
        return self._streams[0].head(MEASURED_ROWS)

    @cached_property
    def is_large(self) -> bool:
        size = sum(file.path.stat().st_size for file in self.files if file.path.exists())
        if self.files and size * _MOST_COMPRESSION < SMALL_COST:
            return False
        return bool(self.extent.cost > SMALL_COST)

    @cached_property
    def glimpse(self) -> Table:
        """Rows from all through a large table; all of any other."""
        return self.part(SMALL_COST / self.extent.cost if self.is_large else 1, np.random.default_rng(0))

    def part(self, share: float, rng: np.random.Generator, keep: Keep | None = None) -> Table:
        """A random `share` of the rows, less those that `keep` refuses. Several files give like numbers of rows."""
        if (share >= 1 and keep is None) or self.most_rows:
            return self.table
        shares = balanced_rates(self._row_counts, share * self._row_counts.sum()).tolist()
        runs = max(MOST_RUNS // len(shares), _FEWEST_RUNS_A_FILE)
        tables = []
        for stream, own_share in zip(self._streams, shares, strict=True):
            pieces = stream.pieces(own_share, runs, rng)
            kept = [replace(piece, frame=piece.frame.filter(keep(piece))) if keep else piece for piece in pieces]
            table = cleaned(_stacked(kept))
            tables.append(replace(table, stands_for=np.full(len(table.frame), 1 / own_share)))
        return self._as_one(tables)

    def narrowed(self, narrow: Callable[[Table], pl.DataFrame]) -> Table:
        """The rows or columns that `narrow` leaves of each piece. A large table is never held whole."""
        if not self.is_large:
            return replace(self.table, frame=narrow(self.table))
        tables = []
        for stream in self._streams:
            pieces = stream.pieces(1, 1, np.random.default_rng(0))
            tables.append(cleaned(_stacked([replace(piece, frame=narrow(piece)) for piece in pieces])))
        return self._as_one(tables)

    @cached_property
    def _streams(self) -> list[Stream]:
        if isinstance(self.frame, Table):
            return [table_stream(self.frame)]
        if self.frame is not None:
            return [frame_stream(self.frame, str(self.name), f"the frame {str(self.name)!r}")]
        return [file_stream(file.path, str(file.name if len(self.files) > 1 else self.name)) for file in self.files]

    @cached_property
    def _row_counts(self) -> np.ndarray:
        return np.array([max(stream.row_count, 1) for stream in self._streams], np.float64)

    def _as_one(self, tables: list[Table]) -> Table:
        if len(tables) == 1:
            return tables[0]
        return replace(_stacked(_with_classes(tables)), name=self.name.name, label=str(self.name))


def balanced_rates(sizes: np.ndarray, total: float) -> np.ndarray:
    """The part of each class to keep for `total` in all: the small ones whole, and the same number of the others."""
    if total >= sizes.sum():
        return np.ones(len(sizes))
    ordered = np.sort(sizes)
    each = ((total - (np.cumsum(ordered) - ordered)) / np.arange(len(sizes), 0, -1)).max()
    return np.minimum(each / sizes, 1)


def _with_classes(tables: list[Table]) -> list[Table]:
    """The files of a folder under one header, with a column of their names if those are the only labels."""
    headers = [frozenset(map(plain, table.columns)) for table in tables]
    usual = max(headers, key=headers.count)
    model = tables[headers.index(usual)]
    if odd := [table.label for table, header in zip(tables, headers, strict=True) if header != usual]:
        raise InputError(
            f"{listing(odd)}: the columns differ from those of {model.label} ({listing(model.columns)}). "
            "Give every class file the same columns, or name the training file with --train."
        )
    tables = [table.named_like(model.columns) for table in tables]
    names_class = any(plain(str(cell)) == plain(model.name) for row in model.frame.head(1).rows() for cell in row)
    if names_class or re.search(r"(part|shard|chunk|train|test|data)\D?\d", model.name, re.IGNORECASE):
        return tables
    column = unused_name(CLASS_COLUMN, model.columns)
    return [replace(table, frame=table.frame.with_columns(pl.lit(table.name).alias(column))) for table in tables]


def _stacked(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    factors = [table.stands_for for table in tables if table.stands_for is not None]
    return replace(
        tables[0],
        frame=pl.concat([table.frame for table in tables], how="diagonal_relaxed", rechunk=True),
        left_out=sum((Counter(table.left_out) for table in tables), Counter[str]()),
        short_rows=[row for table in tables for row in table.short_rows],
        stands_for=np.concatenate(factors) if factors else None,
    )
