"""All of a train whose share is held, as blocks that a network reads from disk one at a time.

The files are cut into stretches, which are dealt to the blocks in turn. A block is thus a sample from all through
train, however that is sorted, and every row is in one block.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.columns.spelling import respell
from medalist.competition.columns.typed import type_columns
from medalist.competition.schema import Column
from medalist.competition.targets.task import readable_targets
from medalist.errors import InputError
from medalist.files.cells import trimmed
from medalist.files.delimited import LineError
from medalist.files.expressions import applied
from medalist.files.formats import PARQUET_SUFFIXES, Spelling
from medalist.files.numbers import key_part
from medalist.files.streams import Stream, file_stream
from medalist.files.tables import Table
from medalist.metrics.task import Task

TEXT_STRETCHES, PARQUET_STRETCHES = 4000, 500
"""In a block. Each one of a Parquet file takes a page to be decoded."""
BLANK = 0
"""The key of a blank cell, which is like no other."""


class TrainFile(Struct, frozen=True, dict=True):
    path: str
    label: str
    size: int

    @property
    def is_here(self) -> bool:
        return Path(self.path).is_file() and Path(self.path).stat().st_size == self.size

    @cached_property
    def stream(self) -> Stream:
        return file_stream(Path(self.path), self.label)

    def pieces(self, count: int, chosen: range, faults: list[str]) -> list[Table]:
        """A bad line costs only its own stretch, and not hours of training."""
        try:
            return [self.stream.stretches(count, chosen)]
        except InputError as error:
            if isinstance(error, LineError) and (half := len(chosen) // 2):
                return self.pieces(count, chosen[:half], faults) + self.pieces(count, chosen[half:], faults)
            faults.append(str(error))
            return []


class Kinship(Struct, frozen=True):
    """Rows that agree in a column, or in the part of it that `pattern` finds, give one another away."""

    column: Column
    pattern: str | None
    held: np.ndarray
    """The keys of the share's rows, then of any test rows that lie in train's file."""

    @classmethod
    def of(cls, column: Column, cells: pl.Series, pattern: str | None = None) -> Kinship:
        return cls(column, pattern, _keys(cells, pattern))

    def keys_of(self, rows: pl.DataFrame) -> np.ndarray:
        return _keys(rows[self.column.name], self.pattern)

    def gives_away(self, keys: np.ndarray, trained: np.ndarray) -> np.ndarray:
        """Whether each key is that of a held row outside `trained`."""
        return np.isin(keys, np.delete(self.held, trained)) & (keys != BLANK)


class Block(NamedTuple):
    rows: pl.DataFrame
    targets: np.ndarray
    """In their own units; NaN where blank, or of no class that the share has."""
    weight: np.ndarray
    """Beside the share's mean."""
    fault: str
    """The first reason why a part of it was passed over."""


class Rest(Struct, frozen=True):
    files: list[TrainFile]
    header: tuple[str, ...]
    class_column: str | None
    """Takes each file's name."""
    spellings: dict[str, Spelling]
    target_names: tuple[str, ...]
    weight_name: str | None
    mean_weight: float
    row_count: int
    """An estimate."""
    share_count: int
    block_count: int
    copies: dict[str, Kinship]
    """For each column that can be streamed."""
    groups: tuple[Kinship, ...] = ()

    def block(self, number: int, columns: list[Column], task: Task) -> Block:
        sources = (name for column in columns for name in column.sources or [column.name])
        names = list(dict.fromkeys(filter(None, [*sources, *self.target_names, self.weight_name])))
        faults: list[str] = []
        pieces = (piece for file, count, own in self._stretches_of(number) for piece in file.pieces(count, own, faults))
        frames = [self._cells(piece, names) for piece in pieces]
        frames = frames or [pl.DataFrame(schema=dict.fromkeys(names, pl.String))]
        table = Table("train", "train", trimmed(pl.concat(frames, how="vertical_relaxed", rechunk=True)))
        table = respell(table, {name: each for name, each in self.spellings.items() if name in names})
        weight = np.ones(len(table.frame))
        if self.weight_name:
            weight = table.frame[self.weight_name].cast(pl.Float64, strict=False).to_numpy() / self.mean_weight
        targets = readable_targets(table, self.target_names, task)
        return Block(type_columns(table.frame, columns), targets, weight, next(iter(faults), ""))

    def _stretches_of(self, number: int) -> Iterator[tuple[TrainFile, int, range]]:
        """Each file that has a part in the block, with the number of its stretches and the block's among them."""
        is_parquet = Path(self.files[0].path).suffix.lower() in PARQUET_SUFFIXES
        stretches = self.block_count * (PARQUET_STRETCHES if is_parquet else TEXT_STRETCHES)
        total, dealt = sum(file.size for file in self.files), 0
        for file in self.files:
            count = math.ceil(stretches * file.size / total)
            if own := range((number - dealt) % self.block_count, count, self.block_count):
                yield file, count, own
            dealt += count

    def _cells(self, piece: Table, names: list[str]) -> pl.DataFrame:
        """A piece of JSON Lines may lack a key that others have."""
        columns = piece.named_like(self.header).frame.to_dict()
        for name in set(names) - set(columns):
            cell = piece.name if name == self.class_column else None
            columns[name] = pl.repeat(cell, len(piece.frame), dtype=pl.String, eager=True)
        return pl.DataFrame({name: columns[name] for name in names})


def _keys(cells: pl.Series, pattern: str | None) -> np.ndarray:
    """Hashes, which hold only under one release of Polars."""
    key = pl.first() if cells.dtype == pl.Array else key_part(pl.first(), pattern)
    return applied(lambda _: pl.when(key.is_null()).then(BLANK).otherwise(key.hash()), cells).to_numpy()
