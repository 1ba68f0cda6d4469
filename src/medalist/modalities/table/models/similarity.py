"""How alike two rows are to a kernel model, and how its fitted function changes along each column."""

from typing import Literal

import numpy as np

from medalist.compiled import compiled

Shape = Literal["laplace", "matern", "manhattan"]
"""`manhattan` decays with the sum of the gaps in each column, so that it can bend along one as a tree does."""
BLOCK = 512
"""This many centres at a time stay in the processor's cache."""
MOST_DIRECT_POINTS = 4
"""For so few, a matrix product saves less than widening the centres for it costs."""


def distances(points: np.ndarray, centres: np.ndarray, shape: Shape) -> np.ndarray:
    """(points, centres), in the precision of `points`."""
    if shape == "manhattan":
        gaps = _summed_gaps(np.array(points, np.float32, order="C"), np.array(centres.T, order="C"), False)
        return gaps.astype(points.dtype, copy=False)
    if len(points) <= MOST_DIRECT_POINTS:
        return np.sqrt(_summed_gaps(np.array(points, order="C"), np.array(centres.T, order="C"), True))
    centres = centres.astype(points.dtype, copy=False)
    squares = (-2 * points) @ centres.T
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", centres, centres)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def similarity(points: np.ndarray, centres: np.ndarray, shape: Shape) -> np.ndarray:
    """In single precision, whatever that of the distances."""
    distance = distances(points, centres, shape).astype(np.float32, copy=False)
    factor = 1 + distance if shape == "matern" else None
    decay = np.exp(np.negative(distance, out=distance), out=distance)
    return decay if factor is None else np.multiply(decay, factor, out=decay)


def mean_gradients(points: np.ndarray, centres: np.ndarray, duals: np.ndarray, shape: Shape) -> np.ndarray:
    """For each column, the root-mean-square gradient of `similarity @ duals` at `points`."""
    distance = distances(points, centres, shape)
    slope = np.exp(-distance)
    if shape == "laplace":
        slope *= (distance > 1e-2) / (distance + 1e-9)
    squares = np.zeros(centres.shape[1], np.float32)
    for dual in duals.T:
        if shape == "manhattan":
            gradient = _signed_sums(np.array(points, order="C"), np.array(centres.T, order="C"), slope * dual)
        else:
            gradient = slope @ (centres * dual[:, None]) - (slope @ dual)[:, None] * points
        squares += (gradient * gradient).mean(0)
    return np.sqrt(squares)


@compiled(fastmath=True)
def _summed_gaps(points: np.ndarray, columns: np.ndarray, squared: bool) -> np.ndarray:
    sums = np.zeros((len(points), columns.shape[1]), points.dtype)
    for first in range(0, columns.shape[1], BLOCK):
        for row in range(len(points)):
            block = sums[row, first : first + BLOCK]
            # Four columns at a time spare most of the sums' trips to memory.
            grouped = 0 if squared else len(columns) // 4 * 4
            for column in range(0, grouped, 4):
                own, a, b = points[row, column:], columns[column, first:], columns[column + 1, first:]
                c, d = columns[column + 2, first:], columns[column + 3, first:]
                w, x, y, z = own[0], own[1], own[2], own[3]
                for at in range(len(block)):
                    block[at] += abs(w - a[at]) + abs(x - b[at]) + abs(y - c[at]) + abs(z - d[at])
            for column in range(grouped, len(columns)):
                value, others = points[row, column], columns[column, first : first + BLOCK]
                if squared:
                    for at in range(len(block)):
                        block[at] += (value - others[at]) ** 2
                else:
                    for at in range(len(block)):
                        block[at] += abs(value - others[at])
    return sums


@compiled(fastmath=True)
def _signed_sums(points: np.ndarray, columns: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    sums = np.zeros(points.shape, np.float32)
    for row in range(len(points)):
        for column in range(len(columns)):
            value, total = points[row, column], np.float32(0)
            for at in range(columns.shape[1]):
                total += pulls[row, at] * np.sign(value - columns[column, at])
            sums[row, column] = total
    return sums
