"""The files of pictures and of their masks: which belongs to which, and what each holds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

import numpy as np
from PIL import ExifTags, Image, ImageOps

from medalist.competition.attachments.companions import TEST, find_companions, half_of
from medalist.files.download import File
from medalist.files.names import words
from medalist.modalities.pictures.image_files import UNREADABLE

_MASK_WORD = re.compile(r"(?:mask|seg|segmentation|annotation|anno|label|gt|groundtruth|truth)s?")
_SIDEWAYS = {5, 6, 7, 8}
"""The EXIF orientations that swap height and width."""
_NEARLY_WHITE = 250


def speaks_of_masks(name: str, common: frozenset[str] = frozenset()) -> bool:
    return any(map(_MASK_WORD.fullmatch, set(words(name)) - common))


def pictures_and_masks(files: Sequence[File]) -> dict[File, list[File]]:
    """Each picture with its mask files, if it has any."""
    common = frozenset.intersection(*(frozenset(words(str(each))) for each in {file.name.parent for file in files}))
    masks = {str(file.path) for file in files if speaks_of_masks(str(file.name), common)}
    masks = masks or find_companions(files, across_folders=True)
    found: dict[File, list[File]] = {file: [] for file in files if str(file.path) not in masks}
    by_stem = defaultdict(list)
    for picture in found:
        by_stem[picture.name.stem].append(picture)
    for mask in (file for file in files if str(file.path) in masks):
        if owners := next((by_stem[stem] for stem in _stems_of_owner(mask.name) if stem in by_stem), None):
            found[next((each for each in owners if is_test(each) == is_test(mask)), owners[0])].append(mask)
    return found


def is_test(file: File) -> bool:
    return half_of(str(file.name).rpartition("/")[0]) == TEST


def picture_sizes(paths: Sequence[str | None]) -> np.ndarray:
    """(files, 2): the height and width as a viewer shows them, or zeros where a file cannot be opened."""
    sizes = np.zeros((len(paths), 2), np.int64)
    for row, path in enumerate(paths):
        with suppress(*UNREADABLE), Image.open(path or "") as file:
            sideways = "exif" in file.info and file.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS
            sizes[row] = file.size if sideways else file.size[::-1]
    return sizes


def mask_values(path: str) -> np.ndarray | None:
    """A mask file's shades or palette indices, as (height, width). None if it cannot be read."""
    try:
        with Image.open(path) as file:
            # A palette of only white and black may list white first.
            is_inverted = file.mode == "P" and np.trim_zeros(file.getpalette() or [], "b") == [255] * 3
            values = np.asarray(ImageOps.exif_transpose(file.convert("L") if is_inverted else file))
            has_alpha = file.mode in {"RGBA", "LA"}
    except UNREADABLE:
        return None
    if has_alpha and not values[..., -1].all():
        return values[..., -1]
    return values if values.ndim == 2 else values[..., : values.shape[2] - has_alpha].max(2)


def foreground(values: np.ndarray) -> np.ndarray:
    """Masks are drawn as ones or as white. White ones may have grey edges, from smoothing or from JPEG."""
    return values > (127 if values.dtype == np.uint8 and values.max() > _NEARLY_WHITE else 0)


def _stems_of_owner(name: PurePosixPath) -> Iterator[str]:
    """As 17.png, 17_mask.png, mask_17.png, 17_road_mask.png, 17/road.png or 17/masks/a.png may belong to 17.jpg."""
    stem = name.stem
    yield stem
    gaps = list(re.finditer(r"[-_. ]", stem))
    yield from (stem[: gap.start()] for gap in reversed(gaps))
    yield from (stem[gap.end() :] for gap in gaps)
    yield from (name.parent.name, name.parent.parent.name)
