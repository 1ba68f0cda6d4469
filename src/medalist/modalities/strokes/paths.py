"""A batch of drawings made ready for a network: centred, warped, and in training with strokes left out or moved."""

from typing import NamedTuple

import numpy as np

from medalist.modalities.pictures.models.warps import CONSTANT, terms
from medalist.modalities.strokes.drawings import STARTS, TIME, Drawings

LOST_STROKES = 0.06
STROKE_SHIFT = 0.02
POINT_SHIFT = 0.008
SQUARING = 0.5
"""How far a narrow drawing is stretched toward a square, which gives its details more pixels."""
MARGIN = 0.9


class Paths(NamedTuple):
    drawing_count: int
    owner: np.ndarray
    """For each point, its drawing; ascending."""
    places: np.ndarray
    """(points, 2), from about -1 to 1."""
    starts: np.ndarray
    """Whether the pen comes down at the point."""
    times: np.ndarray

    @property
    def firsts(self) -> np.ndarray:
        """Whether the point is its drawing's first."""
        return np.diff(self.owner, prepend=-1) > 0

    @property
    def moves(self) -> np.ndarray:
        """(points, 2): the way from the drawing's previous point."""
        return np.diff(self.places, axis=0, prepend=self.places[:1]) * ~self.firsts[:, None]


def warped_paths(
    drawings: Drawings, warps: np.ndarray, random: np.random.Generator | None = None, strength: float = 0.0
) -> Paths:
    points, owner = drawings.points, np.repeat(np.arange(len(drawings)), np.diff(drawings.offsets))
    paths = Paths(len(drawings), owner, points[:, :2], points[:, STARTS] > 0, points[:, TIME])
    if not len(points):
        return paths
    if random and strength:
        paths = _roughened(paths, random, strength)
    own_warps = warps.take(paths.owner, 0)
    bent = (terms(_centred(paths, 0))[:, None] @ own_warps)[:, 0]
    # Every real drawing fills its canvas, so a warped one is made to as well.
    return paths._replace(
        places=_centred(paths._replace(places=bent), SQUARING) * MARGIN + own_warps[:, CONSTANT] * 0.4
    )


def _centred(paths: Paths, squaring: float) -> np.ndarray:
    firsts = np.flatnonzero(paths.firsts)
    counts = np.diff(firsts, append=len(paths.owner))
    low, high = np.minimum.reduceat(paths.places, firsts), np.maximum.reduceat(paths.places, firsts)
    radii = np.maximum((high - low) / 2, 1e-3)
    longer = radii.max(1, keepdims=True)
    scales = longer * np.maximum(radii / longer, 0.1) ** squaring
    return (paths.places - ((low + high) / 2).repeat(counts, 0)) / scales.repeat(counts, 0)


def _roughened(paths: Paths, random: np.random.Generator, strength: float) -> Paths:
    stroke = paths.starts.cumsum() - 1
    count = stroke[-1] + 1
    shifts = random.standard_normal((count, 2), np.float32).take(stroke, 0) * STROKE_SHIFT
    shifts += random.standard_normal(shifts.shape, np.float32) * POINT_SHIFT
    places = _centred(paths, 0) + shifts * strength
    kept = np.flatnonzero(((random.random(count) > LOST_STROKES * strength) | paths.firsts[paths.starts])[stroke])
    return Paths(paths.drawing_count, paths.owner[kept], places.take(kept, 0), paths.starts[kept], paths.times[kept])
