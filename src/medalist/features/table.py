"""The table view: numbers, and keys held as integer codes."""

from collections.abc import Collection

import numpy as np
from msgspec import Struct, structs

UNSEEN, MISSING, FIRST_LEVEL = 0, 1, 2

TABLE = "table"
"""The name of the view."""
USUALLY_SKIPPED = ("cross", "cycle", "level")
"""The families that a model leaves out unless it is told otherwise, as they are mostly noise beside numbers."""
VALUE = "value"
"""The family of numbers as keys, which a model reads only if it asks for them."""
PREDICTED, EMBEDDED, DRIFTING = "model", "embedding", "drifting"
"""Families that no step makes: other models' predictions, other views' vectors, and `FeatureTable.drifting`."""


class Origin(Struct, frozen=True):
    """Where a column of the table came from."""

    name: str
    sources: tuple[str, ...]
    """The user's own columns, or side tables."""
    family: str
    levels: int = 0
    """Of a key: how many codes it has."""


class Neighbours(Struct, frozen=True):
    """For each row, the training rows that are most like it, nearest first. A row may be among its own."""

    rows: np.ndarray
    likeness: np.ndarray

    def joined_to(self, table: FeatureTable, name: str) -> FeatureTable:
        return structs.replace(table, neighbours=self)


class FeatureTable(Struct, frozen=True):
    numbers: np.ndarray
    """(rows, numbers) float32, NaN where missing."""
    codes: np.ndarray
    """(rows, keys) int32."""
    number_origins: list[Origin]
    key_origins: list[Origin]
    left_out: frozenset[str] = frozenset()
    """Names of the columns that no model may read."""
    drifting: frozenset[str] = frozenset()
    """Names of the numbers that leave their range as time passes. A model may skip them as the family `drifting`."""
    neighbours: Neighbours | None = None

    def numbers_outside(self, families: Collection[str]) -> np.ndarray:
        return self._usable(self.number_origins, families)

    def keys_outside(self, families: Collection[str], values: bool = False) -> np.ndarray:
        return self._usable(self.key_origins, families if values else {*families, VALUE})

    def with_numbers(self, name: str, family: str, numbers: np.ndarray) -> FeatureTable:
        origins = [Origin(f"{name} {index}", (f"{family} {name}",), family) for index in range(numbers.shape[1])]
        return structs.replace(
            self, numbers=np.hstack([self.numbers, numbers]), number_origins=self.number_origins + origins
        )

    def _usable(self, origins: list[Origin], skipped: Collection[str]) -> np.ndarray:
        left_out = self.left_out | self.drifting if DRIFTING in skipped else self.left_out
        kept = [origin.family not in skipped and origin.name not in left_out for origin in origins]
        return np.flatnonzero(kept)
