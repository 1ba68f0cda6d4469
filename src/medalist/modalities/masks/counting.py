"""Which way train's cells number the pixels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from medalist.decision import Decision
from medalist.modalities.masks.files import foreground, mask_values
from medalist.modalities.masks.run_lengths import Counting, Written
from medalist.modalities.pictures.image_files import decode, value_ranges

WAYS = [Counting("F", 1), Counting("F", 0), Counting("C", 1), Counting("C", 0)]
"""The usual first."""
FEWEST_EXAMPLES, MOST_EXAMPLES, MOST_PIXELS = 10, 100, 8_000_000
CLEAR_ERRORS = 3
"""By this many standard errors another way must read the examples better, to rule one out."""
STRAY_SHARE = 0.1
"""Of the cells that rule out one origin, this share may rule out the other and be taken for damaged."""


class Example(NamedTuple):
    runs: np.ndarray
    size: tuple[int, int]
    picture: str
    mask: str | None
    """The path of the same mask as a file."""


def find_counting(
    written: Written, sizes: np.ndarray, pictures: list[str], mask_of: Callable[[str], str | None]
) -> tuple[Counting, list[Decision]]:
    """`sizes` and `pictures` are those of each cell."""
    pixels = sizes.prod(1)
    fits = {origin: written.fits(origin, pixels) for origin in (0, 1)}
    only = {origin: (fits[origin] & ~fits[1 - origin]).sum() for origin in (0, 1)}
    ways = [way for way in WAYS if only[way.origin] >= STRAY_SHARE * only[1 - way.origin]]
    reasons = {"origin": "runs reach the first or last pixel"} if len(ways) < len(WAYS) else {}
    readable = np.flatnonzero(np.all([fits[way.origin] for way in ways], axis=0) & (written.end > 0))
    cells = np.random.default_rng(0).permutation(readable)[:MOST_EXAMPLES]
    cells = cells[: FEWEST_EXAMPLES + pixels[cells].cumsum().searchsorted(MOST_PIXELS)]
    examples = [Example(written.runs[at], tuple(sizes[at]), pictures[at], mask_of(pictures[at])) for at in cells]
    for merit, reason in _MERITS:
        if len(ways) > 1:
            ways = _not_clearly_worse(ways, [merit(example, ways) for example in examples])
        for trait in ("order", "origin"):
            if len({getattr(way, trait) for way in ways}) == 1:
                reasons.setdefault(trait, reason)
    values = str(ways[0]).split(", ")
    return ways[0], [
        Decision(subject, value, reasons.get(trait, "train cannot settle it, so as Kaggle does"), trait not in reasons)
        for subject, value, trait in zip(("pixel order", "first pixel"), values, ("order", "origin"), strict=True)
    ]


def _not_clearly_worse(ways: list[Counting], merits: list[list[float]]) -> list[Counting]:
    if len(table := np.array([each for each in merits if each])) < 2:
        return ways
    gaps = table[:, [table.mean(0).argmax()]] - table
    worse = gaps.mean(0) > CLEAR_ERRORS * gaps.std(0, ddof=1) / len(table) ** 0.5 + 1e-9
    return [way for way, is_worse in zip(ways, worse, strict=True) if not is_worse]


def _plane(example: Example, way: Counting) -> np.ndarray:
    return way.plane(example.runs - [way.origin, 0], *example.size)


def _outline(plane: np.ndarray) -> np.ndarray:
    """The steps between neighbouring pixels."""
    return np.abs(np.append(np.diff(plane, axis=0), np.diff(plane, axis=1)))


def _round_trip(example: Example, ways: list[Counting]) -> list[float]:
    values = mask_values(example.mask) if example.mask else None
    if values is None or values.shape != example.size:
        return []
    return [float((_plane(example, way) == foreground(values)).all()) for way in ways]


def _compactness(example: Example, ways: list[Counting]) -> list[float]:
    """Read the wrong way, a mask falls into stripes, or spills over one edge of its picture onto the other."""
    return [-np.log1p(_outline(_plane(example, way)).sum()) for way in ways]


def _contrast(example: Example, ways: list[Counting]) -> list[float]:
    """A square mask read the wrong way is whole, but its outline no longer follows the picture's edges."""
    paths = [example.picture]
    pixels, broken = decode(paths, (*example.size, 3), 1, value_ranges(paths))
    if broken[0]:
        return []
    # Each direction by its own measure, or layers in the pictures would favour any outline that lies along them.
    both = (np.abs(np.diff(pixels[0].astype(np.float32), axis=axis)).sum(2) for axis in (0, 1))
    steps = np.append(*((each + 1) / (each + 1).mean() for each in both))
    merits: dict[str, float] = {}
    # An outline may be drawn a pixel off, so it says nothing of the origin.
    for way in ways:
        crossed = steps[_outline(_plane(example, way))]
        merits[way.order] = max(merits.get(way.order, 0), crossed.sum() / max(len(crossed), 1))
    return [merits[way.order] for way in ways]


_MERITS = (
    (_round_trip, "only so do the cells give back the mask files"),
    (_compactness, "only so are the masks in one piece"),
    (_contrast, "only so do the masks' outlines follow the pictures' edges"),
)
