"""Colours as packed 24-bit integers, and their coordinates in RGB, HSV and Lab."""

import numpy as np
import polars as pl

NO_COLOUR = -1

# From linear sRGB to XYZ, relative to the D65 white.
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
TO_XYZ /= TO_XYZ.sum(1, keepdims=True)


def pack(columns: list[pl.Series]) -> np.ndarray:
    """From one column of hex codes, or three of bytes."""
    if len(columns) == 1:
        digits = columns[0].str.extract(r"^\s*(?:#|0x)?([0-9a-fA-F]{6}|[0-9a-fA-F]{3})")
        packed = digits.str.replace(r"^(.)(.)(.)$", "$1$1$2$2$3$3").str.to_integer(base=16)
    else:
        red, green, blue = (column.clip(0, 255).cast(pl.Int64) for column in columns)
        packed = red * 65536 + green * 256 + blue
    return packed.fill_null(NO_COLOUR).to_numpy()


def coordinates(packed: np.ndarray) -> dict[str, np.ndarray]:
    """NaN where there is no colour. A hue is an angle, so it comes as two axes that shrink toward grey."""
    rgb = np.where(packed == NO_COLOUR, np.nan, (packed >> np.array([[16], [8], [0]]) & 255) / 255)
    (red, green, blue), value = rgb, rgb.max(0)
    saturation = (value - rgb.min(0)) / value.clip(1e-9)
    hue = np.arctan2(np.sqrt(3) * (green - blue), 2 * red - green - blue)
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = (TO_XYZ[:, :, None] * linear).sum(1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return {
        "red": red,
        "green": green,
        "blue": blue,
        "hue cosine": saturation * np.cos(hue),
        "hue sine": saturation * np.sin(hue),
        "saturation": saturation,
        "value": value,
        "L": 116 * y - 16,
        "a": 500 * (x - y),
        "b": 200 * (y - z),
    }


def lab(packed: np.ndarray) -> np.ndarray:
    axes = coordinates(packed)
    return np.column_stack([axes[name] for name in "Lab"])
