"""Train's masks, from cells or files, and what a submission's cells must be."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.targets.regions import Marked, Sources
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files import limits
from medalist.files.names import listing
from medalist.metrics.regions import RegionForm, Regions
from medalist.modalities.masks.counting import find_counting
from medalist.modalities.masks.files import foreground, mask_values, picture_sizes, pictures_and_masks, speaks_of_masks
from medalist.modalities.masks.run_lengths import Counting, is_empty, parse
from medalist.modalities.masks.tables import FILE

MOST_PIXELS = 25_000_000
SECONDS_A_MASK, SECONDS_A_PIXEL = 2e-4, 6e-9
READING_THREADS = 4
_NO_RUNS = np.empty((0, 2), np.int32)


class Traits(Struct, frozen=True):
    counting: Counting
    empty: str | None
    """How train spells an empty mask."""
    heads: int

    @classmethod
    def of(cls, form: RegionForm) -> Traits:
        return msgspec.convert(form.traits, cls)


class _Masks(NamedTuple):
    runs: list[np.ndarray]
    """Of each row's heads in turn."""
    faults: dict[str, np.ndarray]
    counting: Counting
    decisions: list[Decision]


def read(sources: Sources) -> Marked:
    train, heads = sources.train, len(sources.targets)
    if not (columns := sources.schema.names("image")):
        raise InputError(f"{train.label}: no column names the masks' pictures. Add one, and do not ignore it.")
    column = min(columns, key=speaks_of_masks)
    paths = sources.rows[column].to_list()
    sizes = picture_sizes(paths)
    pixels = sizes.prod(1)
    limits.require_within(MOST_PIXELS, pixels.max(), paths[pixels.argmax()], "pixels", "Cut the pictures into tiles.")
    # Row by row, and within a row head by head.
    cells = pl.concat([train.as_written(name).alias("") for name in sources.targets])
    cells = cells.gather(np.arange(len(cells)).reshape(heads, -1).T.ravel())
    from_files = cells.str.starts_with(FILE).any()
    masks = _from_files(cells, sizes, sources.targets) if from_files else _from_cells(cells, sizes, paths, sources)
    regions, marks = Regions.of(masks.runs, heads), cells.filter(is_empty(cells))
    traits = Traits(masks.counting, marks.mode().sort()[0] if len(marks) else None, heads)
    seconds, areas = heads * (SECONDS_A_MASK + SECONDS_A_PIXEL * float(pixels.mean())), _areas(regions)
    if not areas.any() and (pixels > 0).any():
        raise InputError(
            f"{train.label}: every mask is empty or cannot be read. Give each picture a mask file of its own size. "
            "Where one file holds several classes, name the sample's classes by their shades."
        )
    what = f"a mask of {column}" + f" for each of {listing(sources.targets, 4)}" * (heads > 1)
    task = Decision("task", what, f"{(areas == 0).mean():.0%} are empty; the models read only the pictures")
    return Marked(
        RegionForm("mask", column, seconds, msgspec.to_builtins(traits)),
        regions,
        areas / pixels.clip(1)[:, None],
        {"the picture is missing or damaged": pixels == 0} | masks.faults,
        [task, *masks.decisions],
    )


def plain(form: RegionForm, subjects: pl.Series) -> pl.Series:
    return pl.Series([Traits.of(form).empty] * len(subjects), dtype=pl.String)


def plain_overlaps(subjects: pl.Series, truth: Regions) -> np.ndarray:
    return np.multiply.outer([0, 1, 0], _areas(truth))


def refused(form: RegionForm, subjects: pl.Series, cells: pl.Series) -> tuple[np.ndarray, str]:
    traits, pixels = Traits.of(form), picture_sizes(subjects.to_list()).prod(1)
    fits = parse(cells).fits(traits.counting.origin, np.where(pixels > 0, pixels, np.inf))
    foreign = (is_empty(cells) & cells.is_not_null() & cells.ne_missing(traits.empty)).to_numpy()
    wanted = f"{traits.empty or 'blank'}, or pairs of a start and a length, in order, apart and inside the picture"
    return ~fits | foreign, wanted


def _areas(regions: Regions) -> np.ndarray:
    return np.diff(np.append(0, regions.runs[:, 1].cumsum())[regions.offsets]).reshape(-1, regions.heads)


def _from_cells(cells: pl.Series, sizes: np.ndarray, paths: list[str], sources: Sources) -> _Masks:
    heads, written = len(sources.targets), parse(cells)
    owned = pictures_and_masks(sources.attachments) if heads == 1 else {}
    files = {str(picture.path): str(own[0].path) for picture, own in owned.items() if len(own) == 1}
    sizes, pictures = sizes.repeat(heads, axis=0), [path for path in paths for _ in range(heads)]
    counting, decisions = find_counting(written, sizes, pictures, files.get)
    fits, judged = written.fits(counting.origin, sizes.prod(1)), sizes.all(1) & ~is_empty(cells).to_numpy()
    if 2 * (wrong := judged & ~fits).sum() > judged.sum():
        row, head = divmod(int(wrong.argmax()), heads)
        raise InputError(
            f"{sources.train.label}, row {row + 1}: {sources.targets[head]!r} is not runs of its picture's pixels, in "
            f"order and apart ({wrong.sum():,} such cells). medalist does not predict bounding boxes or polygons. If "
            "the pictures were resized, give them at the size of their masks."
        )
    runs = [own - [counting.origin, 0] if fit else _NO_RUNS for own, fit in zip(written.runs, fits, strict=True)]
    faults = {"the mask is not runs inside its picture": ~fits.reshape(-1, heads).all(1)}
    return _Masks(runs, faults, counting, decisions)


def _from_files(cells: pl.Series, sizes: np.ndarray, classes: tuple[str, ...]) -> _Masks:
    counting, heads = Counting(), len(classes)

    def runs_of(paths: list[str | None], size: np.ndarray) -> list[np.ndarray] | None:
        planes = {path: mask_values(path) for path in set(paths) if path is not None}
        if any(plane is None or plane.shape != tuple(size) for plane in planes.values()):
            return None
        by_shade = heads > 1 and paths.count(paths[0]) == heads
        return [
            _NO_RUNS
            if path is None or (plane := planes[path]) is None
            else counting.runs(plane == int(name) if by_shade else foreground(plane))
            for path, name in zip(paths, classes, strict=True)
        ]

    paths = cells.str.strip_prefix(FILE).to_list()
    with ThreadPoolExecutor(READING_THREADS) as pool:
        found = list(pool.map(runs_of, (paths[first : first + heads] for first in range(0, len(paths), heads)), sizes))
    faults = {"the mask file is missing, damaged or of another size": np.array([own is None for own in found])}
    decision = Decision("pixel order", str(counting), "train has no run lengths to show it, so as Kaggle does", True)
    return _Masks([runs for own in found for runs in own or [_NO_RUNS] * heads], faults, counting, [decision])
