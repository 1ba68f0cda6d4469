"""Drawings as images whose channels tell how the ink was laid: its orientation, direction, order, ends and corners.

A network would spend its first layers and much of its data on finding those, so these maps can be small.
"""

import numpy as np

from medalist.compiled import compiled
from medalist.modalities.strokes.paths import Paths

ORIENTATIONS = 4
LINE_CHANNELS = ORIENTATIONS + 4
POINT_CHANNELS = 4
CHANNELS = LINE_CHANNELS + POINT_CHANNELS


def ink_maps(paths: Paths, side: int) -> np.ndarray:
    """float32 (drawings, side, side, CHANNELS)."""
    maps = np.zeros((paths.drawing_count, side, side, CHANNELS), np.float32)
    _spread(paths.owner, (paths.places + 1) * (side / 2) - 0.5, _amounts(paths), maps)
    return maps


def _amounts(paths: Paths) -> np.ndarray:
    """For each point: what each pixel's length of the way to it adds to the line channels; what it adds to the rest."""
    (dx, dy), drawn, ends = paths.moves.T, ~paths.starts, np.roll(paths.starts, -1)
    length = np.hypot(dx, dy) + 1e-9
    cosine, sine = dx / length * drawn, dy / length * drawn
    level, slant = cosine * cosine - sine * sine, 2 * cosine * sine
    orientations = np.maximum([level, slant, -level, -slant], 0)
    ink = np.cumsum(length * drawn, dtype=np.float64)
    before = np.maximum.accumulate(ink * paths.firsts)
    total = np.bincount(paths.owner, length * drawn)[paths.owner] + 1e-6
    order = (2 * (ink - before - length / 2) / total - 1) * drawn
    turn = (1 - cosine * np.roll(cosine, -1) - sine * np.roll(sine, -1)) * (drawn & ~ends)
    lines = [*orientations, cosine / 2, sine / 2, order, (paths.starts & ~paths.firsts) * 0.3]
    return np.stack([*lines, paths.starts, ends, paths.firsts * 2, turn], 1, dtype=np.float32)


@compiled(nogil=True, fastmath=True, error_model="numpy")
def _spread(owner: np.ndarray, places: np.ndarray, amounts: np.ndarray, maps: np.ndarray) -> None:
    """Share each sample of each segment among its four nearest pixels."""
    limit = maps.shape[1] - 1.001
    for point in range(len(owner)):
        row = owner[point]
        previous = point - 1 if point and owner[point - 1] == row else point
        dx, dy = places[point, 0] - places[previous, 0], places[point, 1] - places[previous, 1]
        length = (dx * dx + dy * dy) ** 0.5
        samples = int(length * 1.3) + 1
        for sample in range(samples + 1):
            at_point = sample == samples
            back = 0.0 if at_point else (sample + 0.5) / samples
            x = min(max(places[point, 0] - back * dx, 0.0), limit)
            y = min(max(places[point, 1] - back * dy, 0.0), limit)
            for corner in range(4):
                column, line = np.uint64(int(x) + (corner & 1)), np.uint64(int(y) + (corner >> 1))
                share = np.float32((1 - abs(column - x)) * (1 - abs(line - y)) * (1 if at_point else length / samples))
                if at_point:
                    for channel in range(LINE_CHANNELS, CHANNELS):
                        maps[row, line, column, channel] += share * amounts[point, channel]
                else:
                    for channel in range(LINE_CHANNELS):
                        maps[row, line, column, channel] += share * amounts[point, channel]
