"""Drawings for the report. Both do without Numba, which would take much of its time."""

import numpy as np
from markupsafe import Markup

from medalist.modalities.strokes.drawings import CANVAS, STARTS, Drawings, X, Y

MOST_POINTS = 400
INK_SIDE = 8


def line_drawing(points: np.ndarray) -> Markup:
    kept = points[:, STARTS] > 0
    kept[:: 1 + len(points) // MOST_POINTS] = True
    places = points[kept][:, [X, Y]]
    if len(places):
        places = places + (CANVAS - places.max(0) - places.min(0)) / 2
    # Each stroke opens with a line of no length, so that a lone point shows as a dot.
    path = "".join(
        f"M{x:.0f} {y:.0f}h0" if starts else f"L{x:.0f} {y:.0f}"
        for (x, y), starts in zip(places.tolist(), points[kept, STARTS].tolist(), strict=True)
    )
    return Markup('<svg class="picture" viewBox="-20 -20 {0} {0}"><path d="{1}"/></svg>').format(CANVAS + 40, path)


def coarse_ink(drawings: Drawings) -> np.ndarray:
    """How much line falls in each square of a coarse grid, up to two crossings so that scribbles do not stand out."""
    ends = np.flatnonzero(drawings.points[:, STARTS] == 0)
    places = drawings.points[:, [X, Y]] * INK_SIDE / (CANVAS + 1)
    moves = places[ends] - places[ends - 1]
    owners = np.searchsorted(drawings.offsets, ends, "right") - 1
    ink = np.zeros(len(drawings) * INK_SIDE**2)
    for along in np.linspace(0.06, 0.94, INK_SIDE):
        x, y = (places[ends] - along * moves).astype(np.int64).clip(0, INK_SIDE - 1).T
        ink += np.bincount((owners * INK_SIDE + y) * INK_SIDE + x, np.hypot(*moves.T), len(ink))
    return np.sqrt(ink.clip(max=2)).reshape(len(drawings), -1)
