"""What a row's neighbours among the fold's training rows say of its target, as further columns."""

import numpy as np
from msgspec import Struct

from medalist.features.table import Neighbours
from medalist.training.fold_targets import FoldTargets

MOST_CLASSES = 16
NO_PART = -1


class NeighbourTargets(Struct, frozen=True):
    signals: np.ndarray
    """For each row up to the last that trains."""
    parts: np.ndarray
    """`NO_PART` for a row that the fold does not train on."""

    @classmethod
    def of(cls, known: FoldTargets) -> NeighbourTargets:
        values = known.signals
        if len(known.class_counts) == 1 and 2 < known.class_counts[0] <= MOST_CLASSES:
            values = known.values == np.arange(known.class_counts[0])
        count = known.rows.max() + 1
        signals, parts = np.zeros((count, values.shape[1]), np.float16), np.full(count, NO_PART, np.int8)
        signals[known.rows], parts[known.rows] = values, known.parts
        return cls(signals, parts)

    @property
    def width(self) -> int:
        return 4 * self.signals.shape[1] + 1

    def columns(self, neighbours: Neighbours, rows: np.ndarray, own_parts: np.ndarray | None = None) -> np.ndarray:
        """Training rows are given with their `own_parts`, and never hear from themselves."""
        from medalist.modalities.table.models.neighbour_columns import neighbour_columns

        selves = np.full(len(rows), -1) if own_parts is None else rows.astype(np.int64)
        barred = own_parts if own_parts is not None and neighbours.related else np.full(len(rows), NO_PART)
        near, likeness, signals = neighbours.rows[rows], neighbours.likeness[rows], self.signals.astype(np.float32)
        return neighbour_columns(near, likeness, selves, barred.astype(np.int8), signals, self.parts.copy())
