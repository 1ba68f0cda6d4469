"""The loop behind `NeighbourTargets`, apart because Numba is slow to import."""

import numpy as np

from medalist.compiled import compiled

COUNTS = (6, 32)
"""The targets are averaged over so many."""


@compiled(nogil=True)
def neighbour_columns(
    near: np.ndarray, likeness: np.ndarray, selves: np.ndarray, signals: np.ndarray, trains: np.ndarray
) -> np.ndarray:
    """For each signal, its means and how far off its first and third high rows are; then how near any row is."""
    width = signals.shape[1]
    columns = np.zeros((len(near), 4 * width + 1), np.float32)
    highs = np.zeros(width, np.int64)
    for row in range(len(near)):
        heard, best, out = 0, likeness[row, -1], columns[row]
        highs[:] = 0
        out[2 * width : 4 * width] = likeness[row, -1] - 0.05
        for place in range(near.shape[1]):
            other = near[row, place]
            if other >= len(trains) or not trains[other] or other == selves[row]:
                continue
            best = best if heard else likeness[row, place]
            heard += 1
            for at in range(width):
                signal = signals[other, at]
                for which in range(2):
                    if heard <= COUNTS[which]:
                        out[which * width + at] += (signal - out[which * width + at]) / heard
                if signal > 0.5:
                    highs[at] += 1
                    if highs[at] == 1 or highs[at] == 3:
                        out[(2 + highs[at] // 2) * width + at] = likeness[row, place]
        out[2 * width : 4 * width] -= best
        out[-1] = best
    return columns
