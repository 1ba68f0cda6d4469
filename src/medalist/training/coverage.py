"""The count of train's rows that a network has trained on, kept in memory that does not grow with them."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct


class Coverage(Struct):
    total: int
    """Train's rows: an estimate, until it has `passed` over them all."""
    rows: int = 0
    """Each counts once, however often it was seen. 0 if it never streamed."""
    passed: bool = False
    withheld: int = 0
    """Rows that it validates on, with their copies and groups."""
    unusable: int = 0
    """Rows that are malformed, or have no target, weight or known class."""
    fault: str = ""
    """The first thing that could not be read."""
    had_files: bool = True


def furthest(coverages: Iterable[Coverage | None]) -> Coverage | None:
    return max(filter(None, coverages), key=lambda each: (each.rows, not each.had_files), default=None)


class Tally:
    """Fills in a coverage over one pass. A held row counts by its key, and only until the stream brings it too."""

    def __init__(self, coverage: Coverage, held_keys: np.ndarray, blocks: int) -> None:
        self._coverage, self._blocks_due, self._rows_due, self._read = coverage, blocks, 0, 0
        self._keys, self._key_of_row = np.unique(held_keys, return_inverse=True)
        self._seen, self._met = np.zeros((2, len(self._keys)), bool)
        coverage.rows, coverage.withheld, coverage.unusable, coverage.passed = 0, 0, 0, False

    def add_block(self, rows: int, trained: int, withheld: int, fault: str) -> None:
        coverage = self._coverage
        coverage.withheld += withheld
        coverage.unusable += rows - trained - withheld
        coverage.fault = coverage.fault or fault
        self._read += rows
        self._rows_due += trained
        self._blocks_due -= 1
        self._note_end()

    def add_held(self, rows: np.ndarray) -> None:
        places = np.unique(self._key_of_row[rows[rows < len(self._key_of_row)]])
        self._coverage.rows += int((~self._seen[places] & ~self._met[places]).sum())
        self._seen[places] = True

    def add_streamed(self, keys: np.ndarray) -> None:
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        places = np.unique(places[self._keys[places] == keys])
        self._coverage.rows += len(keys) - int((self._seen[places] & ~self._met[places]).sum())
        self._met[places] = True
        self._rows_due -= len(keys)
        self._note_end()

    def _note_end(self) -> None:
        if not (self._blocks_due or self._rows_due or self._coverage.fault):
            self._coverage.passed, self._coverage.total = True, self._read
