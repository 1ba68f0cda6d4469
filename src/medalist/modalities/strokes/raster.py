"""Drawings as anti-aliased grey images."""

import math
from collections.abc import Iterable

import numpy as np
from numba import config

from medalist.compiled import compiled
from medalist.errors import InputError
from medalist.modalities.pictures.chunks import map_chunks
from medalist.modalities.strokes.drawings import CANVAS, STARTS, Drawings, X, Y
from medalist.modalities.strokes.parse import EXPECTED, parse

PEN_SHARE = 1 / 28
"""The pen's width as a share of the image's, where that is more than a pixel."""


def rasterize(drawings: Iterable[str], size: int = 28) -> np.ndarray:
    """Draw JSON stroke strings, simplified or raw, in white on black: uint8 (drawings, size, size).

    Raises `ValueError`, naming its position, for a malformed drawing.
    """
    if isinstance(drawings, str):
        raise InputError("rasterize takes a sequence of drawings; put the one string in a list.")
    if not isinstance(size, int | np.integer) or size < 1:
        raise InputError(f"size must be a whole number of pixels, 1 or more, not {size!r}.")
    texts = list(drawings)
    images = np.zeros((len(texts), size, size), np.uint8)

    def draw_chunk(chunk: slice) -> None:
        parsed, malformed = parse(texts[chunk])
        if malformed.any():
            position = chunk.start + int(malformed.argmax())
            raise InputError(f"The drawing at position {position} is malformed: expected {EXPECTED}.")
        draw(parsed, images[chunk])

    map_chunks(draw_chunk, len(texts), config.NUMBA_NUM_THREADS)
    return images


def draw(drawings: Drawings, images: np.ndarray) -> None:
    """Draw on black uint8 (drawings, size, size) images."""
    size = images.shape[1]
    _draw(drawings.points, drawings.offsets, images.reshape(len(images), size * size), size, max(size * PEN_SHARE, 1.0))


@compiled(nogil=True, error_model="numpy", fastmath={"nnan", "nsz", "contract"})
def _draw(points: np.ndarray, offsets: np.ndarray, images: np.ndarray, size: int, pen: float) -> None:
    """Walk each segment along its longer axis; a pixel takes the share of it that the pen covers."""
    scale, half = (size - pen) / CANVAS, pen / 2
    span = min(math.ceil(pen) + 1, size)
    for row in range(len(images)):
        x1 = y1 = 0.0
        for point in range(offsets[row], offsets[row + 1]):
            x0, y0 = x1, y1
            x1, y1 = points[point, X] * scale + half, points[point, Y] * scale + half
            if points[point, STARTS]:
                if point + 1 < offsets[row + 1] and not points[point + 1, STARTS]:
                    continue
                x0, y0 = x1, y1
            steep = abs(y1 - y0) > abs(x1 - x0)
            along0, along1, across0, across1 = (y0, y1, x0, x1) if steep else (x0, x1, y0, y1)
            along_stride, across_stride = (size, 1) if steep else (1, size)
            slope = (across1 - across0) / (along1 - along0 + 1e-9)
            low, high = min(along0, along1), max(along0, along1)
            for along in range(max(int(low - half), 0), min(int(high + half) + 1, size)):
                ink = 255 * (min(along + 1.0, high + half) - max(along + 0.0, low - half))
                edge = across0 + slope * (min(max(along + 0.5, low), high) - along0) - half
                nearest = min(max(int(edge), 0), size - span)
                for across in range(nearest, nearest + span):
                    shade = int(ink * (min(across + 1.0, edge + pen) - max(across + 0.0, edge)) + 0.5)
                    pixel = np.uint64(along * along_stride + across * across_stride)
                    images[row, pixel] = max(shade, images[row, pixel])
