"""Raw drawings become what Quick, Draw! calls simplified: at the top left, scaled to the canvas, with few points."""

import numpy as np

from medalist.compiled import compiled
from medalist.features.ragged import offsets_of
from medalist.modalities.strokes.drawings import CANVAS, STARTS, Drawings, X, Y

TOLERANCE = 2.0
"""How far the simplified line may stray from a point, on the canvas."""


def simplify(drawings: Drawings, raw: np.ndarray) -> Drawings:
    """Simplify the drawings that `raw` marks; each has at least one point."""
    points, counts = drawings.points.copy(), np.diff(drawings.offsets)
    chosen = np.repeat(raw, counts)
    places, firsts = points[chosen, :2], offsets_of(counts[raw])[:-1]
    places -= np.repeat(np.minimum.reduceat(places, firsts), counts[raw], 0)
    extents = np.maximum(np.maximum.reduceat(places, firsts).max(1, keepdims=True), 1e-20)
    points[chosen, :2] = places * np.repeat(CANVAS / extents, counts[raw], 0)
    starts = points[:, STARTS] > 0
    keep = ~chosen | starts | np.roll(starts, -1)
    _keep_corners(points, keep)
    points[:, :2] = points[:, :2].round()
    return Drawings(points[keep], offsets_of(keep)[drawings.offsets])


@compiled(nogil=True)
def _keep_corners(points: np.ndarray, keep: np.ndarray) -> None:
    """Ramer-Douglas-Peucker between each two points already kept. The marks stand in for its stack."""
    first = 0
    while first < len(keep) - 1:
        last = first + 1
        while not keep[last]:
            last += 1
        dx, dy = points[last, X] - points[first, X], points[last, Y] - points[first, Y]
        farthest, largest = -1, TOLERANCE**2
        for point in range(first + 1, last):
            x, y = points[point, X] - points[first, X], points[point, Y] - points[first, Y]
            along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0.0), 1.0)
            gap_x, gap_y = x - along * dx, y - along * dy
            if gap_x * gap_x + gap_y * gap_y > largest:
                farthest, largest = point, gap_x * gap_x + gap_y * gap_y
        if farthest < 0:
            first = last
        else:
            keep[farthest] = True
