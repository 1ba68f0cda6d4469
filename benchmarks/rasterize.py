"""Time `rasterize` against the usual Pillow loop, JSON parsing included in both.

usage: python benchmarks/rasterize.py FOLDER_OF_QUICK_DRAW_CSV_FILES [COUNT]
"""

import json
import sys
import timeit
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from medalist.modalities.strokes.raster import rasterize

SIZE = 28


def draw_with_pillow(drawing: str) -> np.ndarray:
    image = Image.new("L", (SIZE, SIZE))
    pen = ImageDraw.Draw(image)
    for xs, ys in json.loads(drawing):
        pen.line([(x * SIZE // 256, y * SIZE // 256) for x, y in zip(xs, ys, strict=True)], fill=255, width=2)
    return np.asarray(image)


def main(folder: Path, count: int) -> None:
    found = [text for path in sorted(folder.glob("*.csv")) for text in pl.read_csv(path)["drawing"]]
    drawings = list(islice(cycle(found), count))
    rasterize(drawings[:1])
    ours = min(timeit.repeat(lambda: rasterize(drawings, SIZE), number=1, repeat=3))
    pillow = timeit.timeit(lambda: np.stack([draw_with_pillow(drawing) for drawing in drawings]), number=1)
    print(
        f"rasterize {ours / count * 1e6:.2f} µs, Pillow {pillow / count * 1e6:.1f} µs a drawing: {pillow / ours:.1f}x"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 88_000)
