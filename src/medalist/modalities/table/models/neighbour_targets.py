"""What a row's neighbours among the fold's training rows say of its target, as further columns."""

import numpy as np
from msgspec import Struct

from medalist.features.table import Neighbours
from medalist.training.fold_targets import FoldTargets

MOST_CLASSES = 16


class NeighbourTargets(Struct, frozen=True):
    signals: np.ndarray
    """For each row up to the last that trains."""
    trains: np.ndarray
    """Whether the fold trains on the row."""

    @classmethod
    def of(cls, known: FoldTargets) -> NeighbourTargets:
        values = known.signals
        if len(known.class_counts) == 1 and 2 < known.class_counts[0] <= MOST_CLASSES:
            values = known.values == np.arange(known.class_counts[0])
        count = known.rows.max() + 1
        signals, trains = np.zeros((count, values.shape[1]), np.float16), np.zeros(count, bool)
        signals[known.rows], trains[known.rows] = values, True
        return cls(signals, trains)

    @property
    def width(self) -> int:
        return 4 * self.signals.shape[1] + 1

    def columns(self, neighbours: Neighbours, rows: np.ndarray, are_training: bool) -> np.ndarray:
        """A training row never hears from itself."""
        from medalist.modalities.table.models.neighbour_columns import neighbour_columns

        selves = rows.astype(np.int64) if are_training else np.full(len(rows), -1)
        near, likeness, signals = neighbours.rows[rows], neighbours.likeness[rows], self.signals.astype(np.float32)
        return neighbour_columns(near, likeness, selves, signals, self.trains.copy())
