"""Image files, decoded to one shape."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image, ImageOps

from medalist.modalities.pictures.chunks import map_chunks
from medalist.modalities.pictures.depth import Ranges, deep_values, to_bytes, usual_range

Shape = tuple[int, int, int]

SAMPLED_FILES = 64
DECODED_ROWS = 8
UNSEEN_STRETCH = 1.05
SAMPLED_VALUES_A_FILE = 4096
# What Pillow's decoders raise on damaged files.
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, struct.error, Image.DecompressionBombError)


def value_ranges(paths: Sequence[str | None]) -> Ranges:
    """Of a sample's files with more than 8 bits. One range serves them all, as brightness may carry the label."""
    present, rng = sorted(filter(None, paths)), np.random.default_rng(0)
    found = defaultdict(list)
    for row in rng.permutation(len(present))[: 2 * SAMPLED_FILES]:
        with suppress(*UNREADABLE), Image.open(present[row]) as file:
            if (values := deep_values(file)) is not None:
                found[values.dtype.kind].append(rng.choice(values.ravel(), SAMPLED_VALUES_A_FILE))
    ranges = {kind: usual_range(np.concatenate(values)) for kind, values in found.items()}
    # Files that use most of their 16 bits are shown as a viewer shows them.
    return {kind: (black, white) for kind, (black, white) in ranges.items() if kind != "u" or white - black < 1 << 15}


def typical_shape(paths: Sequence[str | None], ranges: Ranges) -> Shape | None:
    """The median height and width of a sample, with three channels if any has colour. None if none is readable."""
    present = [path for path in paths if path]
    sample = [image for path in present[:: max(len(present) // SAMPLED_FILES, 1)] if (image := _summary(path, ranges))]
    if not sample:
        return None
    heights, widths, colours = zip(*sample, strict=True)
    return int(np.median(heights)), int(np.median(widths)), 3 if any(colours) else 1


def decode(
    paths: Sequence[str | None], shape: Shape, threads: int, ranges: Ranges, stretch: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """uint8 (files, *shape), each stretched or padded to fit, and a mask of the unreadable ones, which are black."""
    height, width, channels = shape
    pixels, broken = np.zeros((len(paths), *shape), np.uint8), np.zeros(len(paths), np.bool_)

    def decode_chunk(chunk: slice) -> None:
        for row in range(len(paths))[chunk]:
            image = _read(paths[row], "L" if channels == 1 else "RGB", ranges, (width, height))
            if image is None:
                broken[row] = True
            else:
                size = width, height
                fitted = (
                    image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2) if stretch else _padded(image, size)
                )
                pixels[row] = np.asarray(fitted).reshape(shape)

    map_chunks(decode_chunk, len(paths), threads, DECODED_ROWS)
    return pixels, broken


def _padded(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """In its own proportions, on the colour of its edge."""
    scales = size[0] / image.width, size[1] / image.height
    if max(scales) < UNSEEN_STRETCH * min(scales):
        return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    width, height = (max(round(side * min(scales)), 1) for side in image.size)
    image = image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    pixels = np.atleast_3d(np.asarray(image))
    edge = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    canvas = Image.new(image.mode, size, tuple(map(int, edge)))
    canvas.paste(image, ((size[0] - width) // 2, (size[1] - height) // 2))
    return canvas


def _summary(path: str, ranges: Ranges) -> tuple[int, int, bool] | None:
    image = _read(path, "RGB", ranges)
    if image is None:
        return None
    pixels = np.asarray(image.resize((16, 16)))
    return image.height, image.width, bool((pixels != pixels[..., :1]).any())


def _read(path: str | None, mode: str, ranges: Ranges, least_size: tuple[int, int] | None = None) -> Image.Image | None:
    if not path:
        return None
    try:
        with Image.open(path) as file:
            file.draft(None, least_size)  # A JPEG can decode at a fraction of its size and cost.
            values = deep_values(file) if ranges else None
            file.load()
            image: Image.Image = file
            if values is not None and values.dtype.kind in ranges:
                image = Image.fromarray(to_bytes(values, *ranges[values.dtype.kind]))
                image.info["exif"] = file.info.get("exif", b"")
            image = ImageOps.exif_transpose(image) if "exif" in file.info else image
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                # Mid-grey shows both black and white ink.
                image = Image.alpha_composite(Image.new("RGBA", image.size, "grey"), image.convert("RGBA"))
            return image.convert(mode)
    except UNREADABLE:
        return None
