"""Image files with more than 8 bits a channel, brought to 8 by one range for the whole data set."""

import sys

import numpy as np
from PIL import Image, ImageFile

Range = tuple[float, float]
Ranges = dict[str, Range]
"""The values shown as black and as white, by NumPy's kind of number: `f`, `i` or `u`."""

_TAIL = 0.001
# A value this many times the others' spread away from them marks missing data, as -9999 does.
_MARKER_DISTANCE = 2
_FEWEST_SHADES = 16
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def deep_values(file: ImageFile.ImageFile) -> np.ndarray | None:
    """The pixels of a file that is not loaded yet. None if it has 8 bits a channel."""
    if file.mode == "F" or file.mode.startswith("I"):
        return np.asarray(file)
    layouts = [tile.args if isinstance(tile.args, tuple) else (tile.args,) for tile in file.tile]
    if not layouts or not all(layout and str(layout[0])[:-1] in {"RGB;16", "RGBA;16"} for layout in layouts):
        return None
    # Pillow keeps only the high byte of 16-bit colour. Told the other byte order, it gives the low one.
    with Image.open(file.filename) as again:
        again.tile = [
            tile._replace(args=(raw[:-1] + _OTHER_BYTE[raw[-1]], *rest))
            for tile, (raw, *rest) in zip(file.tile, layouts, strict=True)
        ]
        return (np.asarray(file).astype(np.uint16) << 8 | np.asarray(again))[..., :3]


def usual_range(values: np.ndarray) -> Range:
    """From the least to the greatest, unless a few hot pixels or a mark for missing data would flatten the rest."""
    values = values[np.isfinite(values)].astype(np.float64)
    shades = np.unique(values)
    if len(shades) < 2:
        return 0, max(float(shades.sum()), 1)
    if len(shades) > _FEWEST_SHADES:
        reach = _MARKER_DISTANCE * (shades[-2] - shades[1])
        values = values[(values >= shades[1] - reach) & (values <= shades[-2] + reach)]
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    margin = (high - low) / 2 or np.inf
    return float(max(values.min(), low - margin)), float(min(values.max(), high + margin))


def to_bytes(values: np.ndarray, black: float, white: float) -> np.ndarray:
    shares = (np.nan_to_num(values.astype(np.float64), nan=black).clip(black, white) - black) / (white - black)
    return np.asarray((255 * shares).round(), np.uint8)
