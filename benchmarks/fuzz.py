"""Feeds damaged cells to the parsers of strokes, measures and colours, with Numba's bounds checks on."""

import argparse
import os
import random
import tempfile
import time

os.environ["NUMBA_BOUNDSCHECK"] = "1"
# Cached kernels were compiled without the checks.
os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp()

import numpy as np
import polars as pl

from medalist.competition.schema import Rows
from medalist.modalities.strokes import parse, raster
from medalist.modalities.table.features import colour_spaces, measures

BATCH = 2000
SPLICES = [*'[],.-+eE#x× 0f9"\0é٣', "1e400", "9" * 320, "[[", "]]", "nan", "[]", "cm", "ſ", "K", "1,2,3", "İ"]


def strokes(cells: list[str]) -> None:
    drawings, malformed = parse.parse(cells)
    raster.draw(drawings, images := np.zeros((len(cells), 28, 28), np.uint8))
    assert np.isfinite(drawings.points).all() and not images[malformed].any()


def lengths(cells: list[str]) -> None:
    slots = [measures.Slot("cm", "#1"), measures.Slot("cm", "w"), measures.Slot("g", "#1")]
    for feature in measures.transform({"size": slots}, Rows(pl.DataFrame({"size": cells}))):
        assert len(feature.values) == len(cells) and not np.isinf(feature.values).any()


def colours(cells: list[str]) -> None:
    packed = colour_spaces.pack([pl.Series(cells)])
    assert all(np.isfinite(values[packed >= 0]).all() for values in colour_spaces.coordinates(packed).values())


SEEDS = {
    strokes: ["[[[0, 255], [0, 255]], [[200], [40]]]", "[[[1.5,300.25,-4],[2e1,9,700],[0,16,33]]]"],
    lengths: ["h 66.5cm × w 537mm", "10 x 20 x 5 cm, 1,200.5 kg"],
    colours: [" #C7C7B6", "0xfff"],
}


def damaged(cell: str, chance: random.Random) -> str:
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(cell) + 1)
        cell = (
            cell[:at] + chance.choice(["", *SPLICES]) * chance.choice([1, 1, 1, 40]) + cell[at + chance.randrange(3) :]
        )
    return cell


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each parser")
    seconds, chance = parser.parse_args().seconds, random.Random(0)
    np.seterr(all="raise", under="ignore")
    for check, seeds in SEEDS.items():
        check(seeds)
        end, count = time.monotonic() + seconds, 0
        while time.monotonic() < end:
            check([damaged(chance.choice(seeds), chance) for _ in range(BATCH)])
            count += BATCH
        print(f"{check.__name__}: {count:,} cells, no fault")
