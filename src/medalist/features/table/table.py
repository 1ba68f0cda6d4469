"""The table view: numbers, and keys held as integer codes."""

from collections.abc import Collection

import numpy as np
from msgspec import Struct, structs

UNSEEN, MISSING, FIRST_LEVEL = 0, 1, 2

FEATURE_FAMILIES = (
    *("plain", "date", "cycle", "part", "level", "cross", "count", "aggregate", "lag", "total", "model", "text"),
    *("side-statistics", "side-names", "side-topics", "side-peers", "side-vectors", "colour", "measure", "span"),
    *("rank", "ratio", "period", "neighbourhood", "imputed", "cross-tab", "drifting"),
)


def require_families(names: Collection[str]) -> None:
    if unknown := set(names) - set(FEATURE_FAMILIES):
        raise ValueError(f"there is no family of features {min(unknown)!r}, only {', '.join(FEATURE_FAMILIES)}")


class Origin(Struct, frozen=True):
    """Where a column of the table came from."""

    name: str
    sources: tuple[str, ...]
    """The user's own columns, or side tables."""
    family: str
    levels: int = 0
    """Of a key: how many codes it has."""


class Table(Struct, frozen=True):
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

    def numbers_outside(self, families: Collection[str]) -> np.ndarray:
        return self._usable(self.number_origins, families)

    def keys_outside(self, families: Collection[str]) -> np.ndarray:
        return self._usable(self.key_origins, families)

    def with_predictions(self, model: str, predictions: np.ndarray) -> Table:
        """The table with another model's out-of-fold predictions as further numbers."""
        origins = [Origin(f"{model} {index}", (f"model {model}",), "model") for index in range(predictions.shape[1])]
        return structs.replace(
            self, numbers=np.hstack([self.numbers, predictions]), number_origins=self.number_origins + origins
        )

    def _usable(self, origins: list[Origin], skipped: Collection[str]) -> np.ndarray:
        left_out = self.left_out | self.drifting if "drifting" in skipped else self.left_out
        kept = [origin.family not in skipped and origin.name not in left_out for origin in origins]
        return np.flatnonzero(kept)
