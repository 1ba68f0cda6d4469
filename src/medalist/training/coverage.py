"""The count of train's rows that a network has trained on, kept in memory that does not grow with them."""

from collections.abc import Iterable
from copy import deepcopy

import numpy as np
from msgspec import Struct


class Coverage(Struct):
    total: int
    """Train's rows: an estimate, until it has `passed` over them all."""
    rows: int = 0
    """Each counts once, however often it was seen. 0 if it never streamed."""
    passed: bool = False
    unusable: int = 0
    """Rows that are malformed, or have no target, weight or known class."""
    fault: str = ""
    """The first thing that could not be read."""
    had_files: bool = True

    @property
    def withheld(self) -> int:
        """Once it has passed: the rows that it validates on, their copies and groups, and any test rows."""
        return max(self.total - self.rows - self.unusable, 0)


def furthest(coverages: Iterable[Coverage | None]) -> Coverage | None:
    return max(filter(None, coverages), key=lambda each: (each.rows, not each.had_files), default=None)


class Tally(Struct):
    """Where a network is in its stream. A held row counts by its key, and only until the stream brings it too."""

    coverage: Coverage
    block_count: int
    seen: np.ndarray
    met: np.ndarray
    """For each distinct key of the held rows: whether it was trained on as a held row; and as a streamed one."""
    block: int = 0
    step: int = 0
    """The next batch: its block, counted over all passes, and its place in that."""
    held_steps: int = 0
    blocks_read: int = 0
    rows_read: int = 0
    rows_due: int = 0

    @classmethod
    def at_start(cls, coverage: Coverage, block_count: int, key_count: int) -> Tally:
        return cls(coverage, block_count, *np.zeros((2, key_count), bool))

    def restore(self, saved: Tally) -> None:
        for name in self.__struct_fields__:
            setattr(self, name, deepcopy(getattr(saved, name)))

    def add_block(self, block: int, rows: int, trained: int, unusable: int, fault: str) -> None:
        if block == self.blocks_read < self.block_count:
            self.coverage.unusable += unusable
            self.coverage.fault = self.coverage.fault or fault
            self.blocks_read += 1
            self.rows_read += rows
            self.rows_due += trained
            self._note_end()

    def add_held(self, keys: np.ndarray) -> None:
        """`keys` are places in `seen`."""
        keys = np.unique(keys)
        self.coverage.rows += int((~self.seen[keys] & ~self.met[keys]).sum())
        self.seen[keys] = True
        self.held_steps += 1

    def add_streamed(self, block: int, step: int, keys: np.ndarray) -> None:
        """`keys` are places in `seen`, or -1 for a row that is not held."""
        self.block, self.step = block, step + 1
        if block < self.block_count:
            held = np.unique(keys[keys >= 0])
            self.coverage.rows += len(keys) - int((self.seen[held] & ~self.met[held]).sum())
            self.met[held] = True
            self.rows_due -= len(keys)
            self._note_end()

    def _note_end(self) -> None:
        if self.blocks_read == self.block_count and not (self.rows_due or self.coverage.fault):
            self.coverage.passed, self.coverage.total = True, self.rows_read
