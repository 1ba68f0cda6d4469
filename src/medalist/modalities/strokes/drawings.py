"""Stroke drawings as flat arrays."""

import numpy as np
from msgspec import Struct

from medalist.features.ragged import offsets_of, spans
from medalist.storage import spilled_array

CANVAS = 255.0
"""The largest coordinate, as in Quick, Draw!'s simplified files."""

X, Y, TIME, STARTS = range(4)


class Drawings(Struct, frozen=True):
    points: np.ndarray
    """(points, 4) float32: x and y on the canvas; time since the first point, or 0; 1 where a stroke starts."""
    offsets: np.ndarray
    """Drawing `i` is `points[offsets[i] : offsets[i + 1]]`."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: np.ndarray) -> Drawings:
        offsets, places = spans(self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])
        return Drawings(self.points.take(places, 0), offsets)


def concatenate(parts: list[Drawings]) -> Drawings:
    counts = np.concatenate([np.diff(part.offsets) for part in parts])
    points = np.concatenate([part.points for part in parts], out=spilled_array(int(counts.sum()), 4))
    return Drawings(points, offsets_of(counts))
