"""Masks as runs of pixels, and runs as cells of text."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.features.ragged import offsets_of

RUNS = r"^[0-9]{1,9}\s+[0-9]{1,9}(?:\s+[0-9]{1,9}\s+[0-9]{1,9})*$"
EMPTY_MARKS = ("-1", "nan", "NaN", "NA")
"""What hosts write for an empty mask, where they write anything."""


class Counting(Struct, frozen=True):
    """How a cell numbers the pixels. The defaults are Kaggle's."""

    order: Literal["F", "C"] = "F"
    """As NumPy calls it: by columns, or by rows."""
    origin: int = 1

    def __str__(self) -> str:
        return f"{'down each column' if self.order == 'F' else 'along each row'} in turn, counting from {self.origin}"

    def plane(self, runs: np.ndarray, height: int, width: int) -> np.ndarray:
        """From runs that count from 0."""
        lengths = np.diff(runs.cumsum(1).ravel(), prepend=0, append=height * width)
        return (np.arange(len(lengths)) % 2 == 1).repeat(lengths).reshape((height, width), order=self.order)

    def runs(self, plane: np.ndarray) -> np.ndarray:
        """Counted from 0."""
        runs = np.flatnonzero(np.diff(plane.ravel(self.order), prepend=False, append=False)).reshape(-1, 2)
        runs[:, 1] -= runs[:, 0]
        return runs

    def cell(self, plane: np.ndarray) -> str:
        return " ".join(map(str, (self.runs(plane) + np.array([self.origin, 0])).ravel().tolist()))


class Written(NamedTuple):
    """Cells' runs, numbered as the cells number them."""

    runs: list[np.ndarray]
    sound: np.ndarray
    """For each cell: it is empty, or pairs of numbers whose runs are in order and do not overlap."""
    first: np.ndarray
    end: np.ndarray
    """Its first number, and that of the pixel after its last. Of an empty cell, 1 and 0."""

    def fits(self, origin: int, pixels: np.ndarray) -> np.ndarray:
        return self.sound & (self.first >= origin) & (self.end <= pixels + origin)


def is_empty(cells: pl.Series) -> pl.Series:
    return cells.is_null() | cells.is_in(EMPTY_MARKS)


def parse(cells: pl.Series) -> Written:
    has_runs = cells.str.contains(RUNS).fill_null(False)
    numbers = cells.filter(has_runs).str.extract_all("[0-9]+").cast(pl.List(pl.Int32))
    filled, counts = has_runs.to_numpy(), np.zeros(len(cells), np.int64)
    counts[filled] = numbers.list.len().to_numpy() // 2
    runs, offsets = numbers.explode().drop_nulls().to_numpy().reshape(-1, 2), offsets_of(counts)
    ends, firsts = runs[:, 0] + runs[:, 1], offsets[:-1][filled]
    overlapping = runs[:, 0] < np.roll(ends, 1)
    overlapping[firsts] = False
    sound, first, end = is_empty(cells).to_numpy().copy(), np.ones_like(counts), np.zeros_like(counts)
    sound[filled] = ~np.logical_or.reduceat(overlapping | (runs[:, 1] == 0), firsts)
    first[filled], end[filled] = runs[firsts, 0], ends[offsets[1:][filled] - 1]
    return Written(np.split(runs, offsets[1:-1]), sound, first, end)
