"""Answers that are a region of their own row, as a span is of a text and a mask of a picture.

The task has a head for each region that a row is asked for. Its target is only the share of the row that the region
covers; the regions themselves are kept as runs of places. A model predicts a *field*: as many float16 values as the
row needs, with the rows end to end in one flat array. Fields blend as a weighted mean, and a rule turns one into cells.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from msgspec import Struct

from medalist.errors import InputError
from medalist.registry import offered
from medalist.storage import CHUNK_CELLS

if TYPE_CHECKING:
    from markupsafe import Markup

Rule = tuple[float, ...]
"""The settings, such as a threshold, by which a field becomes one head's answer."""


class Regions(Struct, frozen=True):
    """The true regions of the training rows."""

    heads: int
    offsets: np.ndarray
    """Where the runs of each head of each row begin, and then where the last ends."""
    runs: np.ndarray
    """(runs, 2): a first place, counted from 0, and a length."""

    @classmethod
    def of(cls, runs: Sequence[np.ndarray], heads: int) -> Regions:
        """From the runs of the first row's heads, then of the second's."""
        offsets = np.append(0, np.cumsum([len(each) for each in runs]))
        return cls(heads, offsets, np.concatenate(runs, dtype=np.int32, casting="same_kind"))

    def at(self, row: int, head: int = 0) -> np.ndarray:
        place = row * self.heads + head
        return self.runs[self.offsets[place] : self.offsets[place + 1]]

    def filtered(self, kept: np.ndarray) -> Regions:
        counts, cells = np.diff(self.offsets), kept.repeat(self.heads)
        return Regions(self.heads, np.append(0, counts[cells].cumsum()), self.runs[cells.repeat(counts)])


class RegionForm(Struct, frozen=True):
    """What was understood about a competition's regions."""

    kind: str
    column: str
    """The one that they are regions of."""
    seconds_a_row: float
    """Roughly what scoring or writing one row's answers takes."""
    traits: dict[str, Any]
    """The kind's own."""


class Canvas(Protocol):
    """The view of a kind of answer. In each method, `field` holds the values of `rows` end to end."""

    @property
    def widths(self) -> np.ndarray:
        """How many values each row's field has."""

    @property
    def rules(self) -> Sequence[Rule]:
        """Those that are worth trying. The first stands unless another is clearly better."""

    def errors(self, rows: np.ndarray, field: np.ndarray, truth: Regions) -> np.ndarray:
        """Numbers that are linear in the field, and whose squares a blend should keep small."""

    def overlaps(self, rows: np.ndarray, field: np.ndarray, truth: Regions) -> np.ndarray:
        """(3, rows, heads, rules): the size of what answer and truth share, of the truth, and of the answer."""

    def cells(self, rows: np.ndarray, field: np.ndarray, rules: Sequence[Rule]) -> list[list[str | None]]:
        """For each head, by its rule, the rows' answers as the submission spells them."""

    def marked(self, row: int, field: np.ndarray, rules: Sequence[Rule], truth: Regions) -> tuple[Markup, Markup]:
        """The row with its true regions marked, and with its answers."""


@dataclass(frozen=True)
class AnswerKind:
    """A kind of region. The functions that it names are described in `competition/targets/regions.py`."""

    name: str
    metrics: tuple[str, ...]
    """The first is taken where none is told."""
    view: str
    """Its `View` is a `Canvas`, and its families read nothing else."""
    cells: str
    """Names a `CellsModule`."""
    arrange: str | None = None
    """Names a function that recognises it in a download, and lays train out with one column for each head."""
    holds: str | None = None
    """Names a function that recognises it in train's targets."""


def find_kind(name: str) -> AnswerKind:
    if kind := next((kind for kind in offered(AnswerKind) if kind.name == name), None):
        return kind
    raise InputError(f"There is no kind of answer {name!r}. Register the kind of data that has it.")


def field_chunks(rows: np.ndarray, widths: np.ndarray) -> Iterator[np.ndarray]:
    """`rows` in order, a few at a time, so that their fields are small enough to copy freely."""
    chunk = widths[rows].cumsum() // CHUNK_CELLS
    edges = np.flatnonzero(np.diff(chunk, prepend=-1, append=-1))
    return (rows[first:end] for first, end in pairwise(edges))
