"""Training rows that come from disk in blocks, for a network that has time for more than the share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from medalist.metrics.space import Space
from medalist.metrics.task import Task
from medalist.training.coverage import Coverage, Tally

if TYPE_CHECKING:
    import polars as pl

    from medalist.competition.share.rest import Rest


class StreamedBlock[ViewT](NamedTuple):
    """The first four are as in a `Job`, but that the targets are of every head and not yet standardised."""

    view: ViewT
    train: np.ndarray
    targets: np.ndarray
    weight: np.ndarray
    keys: np.ndarray
    """As the tally numbers them."""
    unusable: int
    fault: str


@dataclass(frozen=True)
class Stream[ViewT]:
    rest: Rest
    column: str
    read: Callable[[pl.DataFrame], tuple[ViewT, np.ndarray]]
    """From typed rows to their view, and which of them are broken."""
    task: Task
    space: Space

    @cached_property
    def tally(self) -> Tally:
        return Tally.at_start(Coverage(self.rest.row_count), self.rest.block_count, len(self._distinct[0]))

    def held_keys(self, rows: np.ndarray) -> np.ndarray:
        """As the tally numbers them, of those of the job's `rows` that come from train's files."""
        return self._distinct[1][rows[rows < self.rest.share_count]]

    def block(self, number: int, trained: np.ndarray) -> StreamedBlock[ViewT]:
        """It trains on no row that is kin to a held row outside `trained`."""
        kinships = [self.rest.copies[self.column], *self.rest.groups]
        columns = list({each.column.name: each.column for each in kinships}.values())
        block = self.rest.block(number, columns, self.task)
        view, broken = self.read(block.rows)
        keys = [kinship.keys_of(block.rows) for kinship in kinships]
        trained = trained[trained < self.rest.share_count]
        withheld = np.any([each.gives_away(own, trained) for each, own in zip(kinships, keys, strict=True)], axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            targets = self.space.learned(block.targets)
        known = np.isfinite(targets)
        usable = known.any(1) & ~broken & np.isfinite(block.weight) & (block.weight > 0)
        train, targets = np.flatnonzero(usable & ~withheld), np.where(known, targets, np.nan)
        weight, distinct = block.weight.astype(np.float32), self._distinct[0]
        places = np.searchsorted(distinct, keys[0]).clip(max=len(distinct) - 1)
        places[distinct[places] != keys[0]] = -1
        return StreamedBlock(view, train, targets, weight, places, int((~usable).sum()), block.fault)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.rest.copies[self.column].held[: self.rest.share_count], return_inverse=True)
