"""Kernel ridge in time that grows with the rows, not their cube: they are halved until each cell can be solved."""

import numpy as np
from msgspec import Struct
from scipy import linalg

from medalist.modalities.table.models.similarity import Shape, similarity

OVERLAP = 0.06
"""Each half also takes this share of the rows from beyond the cut, so that its edge is fitted well."""
CHUNK_ROWS = 256
LEAST_RIDGE = 1e-3
"""Covers the rounding of float32 distances, which could make a system indefinite."""


class Cell(Struct, frozen=True, tag=True):
    centres: np.ndarray
    """Column by column in memory, as the distances read them."""
    duals: np.ndarray


class Cut(Struct, frozen=True, tag=True):
    direction: np.ndarray
    threshold: float
    below: Cell | Cut
    above: Cell | Cut


def solve(gram: np.ndarray, ridge: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """Overwrites `gram`."""
    gram[np.diag_indices(len(gram))] += np.maximum(ridge, LEAST_RIDGE)
    return linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False), goal, check_finite=False)


def fit_cells(points: np.ndarray, ridge: np.ndarray, goal: np.ndarray, shape: Shape, most_rows: int) -> Cell | Cut:
    if len(points) <= most_rows:
        return Cell(np.asfortranarray(points), solve(similarity(points, points, shape), ridge, goal))
    centred = points[:most_rows] - points[:most_rows].mean(0)
    direction = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    position = points @ direction.astype(float)
    order, half = np.argsort(position, kind="stable"), round(len(points) * (0.5 + OVERLAP))
    sides = (np.sort(order[:half]), np.sort(order[-half:]))
    below, above = (fit_cells(points[side], ridge[side], goal[side], shape, most_rows) for side in sides)
    # Off the median row, whose copies rounding could otherwise send either way.
    return Cut(direction, float(np.median(position) + 1e-6 * position.std()), below, above)


def apply_cells(node: Cell | Cut, points: np.ndarray, shape: Shape, outputs: int) -> np.ndarray:
    scores = np.empty((len(points), outputs))
    if isinstance(node, Cell):
        duals = node.duals.astype(points.dtype)
        for first in range(0, len(points), CHUNK_ROWS):
            chunk = slice(first, first + CHUNK_ROWS)
            scores[chunk] = similarity(points[chunk], node.centres, shape) @ duals
    elif len(points):
        is_above = points @ node.direction > node.threshold
        for side, rows in ((node.below, ~is_above), (node.above, is_above)):
            scores[rows] = apply_cells(side, points[rows], shape, outputs)
    return scores
