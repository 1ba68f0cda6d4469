"""Pictures stored as a column for each pixel, or as one cell of numbers."""

import math
import re
from collections import defaultdict

import numpy as np
import polars as pl

from medalist.competition.schema import Column
from medalist.errors import InputError
from medalist.files.expressions import columns_where
from medalist.files.names import unused_name

_SMALLEST_SIDE = 8
_SAMPLED_ROWS = 300


def find_pixels(frame: pl.DataFrame, told: list[str]) -> list[Column]:
    """The columns that form a square picture. `told` are those that the user called pixels."""
    for names in [told] if told else _candidates(frame):
        sample = _sample(frame.select(names))
        if sample.size == 0 or sample.shape[1] == 1:
            continue
        if np.isnan(sample).mean() > 0.01 or np.nanmin(sample) < 0 or np.nanmax(sample) > 255:
            continue
        sample = np.nan_to_num(sample)
        whole = bool((sample % 1 == 0).all())
        called_pixels = bool(told or re.search("pix|px", names[0], re.IGNORECASE))
        arrangements = _arrangements(sample.shape[1], planar=len(names) > 1)
        if not arrangements or not (whole or called_pixels or 0.9 <= sample.max() <= 1):
            continue
        order = max(
            arrangements, key=lambda order: _likeness(sample[:, order], 1, 1) + _likeness(sample[:, order], 2, 1)
        )
        pictures = sample[:, order]
        # In a picture, the pixel below is more alike than one half a row along; in a signal or a table it is not.
        if called_pixels or _likeness(pictures, 1, 1) > max(0.25, _likeness(pictures, 2, len(order) // 2) + 0.1):
            height, width, channels = order.shape
            name = names[0] if len(names) == 1 else unused_name("pixels", frame.columns)
            sources = tuple(names) if len(names) == 1 else tuple(names[position] for position in order.ravel())
            reason = f"{order.size} values that form a {height} x {width} {'RGB' if channels == 3 else 'grey'} picture"
            scale = 255.0 if sample.max() <= 1 else 1.0
            return [Column(name, "pixel", reason, (height, width, channels), sources, scale)]
    if told:
        raise InputError("columns: the pixel columns do not form a square of values from 0 to 255. List all of them.")
    return []


def pack_pixels(frame: pl.DataFrame, column: Column) -> pl.Series:
    size = math.prod(column.shape)
    cells = frame.select(column.sources)
    if column.scale == 1 and set(cells.dtypes) == {pl.UInt8()} and not any(cells.null_count().row(0)):
        values = cells.to_numpy(order="c")
    else:
        values = np.nan_to_num(_numbers(cells, size) * column.scale).round().clip(0, 255).astype(np.uint8)
    return pl.Series(column.name, values.reshape(-1)).reshape((len(frame), size))


def _candidates(frame: pl.DataFrame) -> list[list[str]]:
    families = defaultdict(list)
    for name in frame.columns:
        families[re.sub(r"\d+", "", name)].append(name)
    large = [names for names in families.values() if len(names) >= _SMALLEST_SIDE**2]
    members = {name for names in large for name in names}
    channels = [[name for name in frame.columns if name in members]] if len(large) == 3 else []
    text = [name for name, dtype in frame.schema.items() if dtype == pl.String and name not in members]
    is_list = pl.col(text).str.contains(r"^(?:[0-9]{1,3} ){63}[0-9 ]+$").mean() > 0.8
    return channels + large + [[name] for name in columns_where(frame.head(20), is_list)]


def _sample(cells: pl.DataFrame) -> np.ndarray:
    # Hashing a spread of the columns picks the same rows in any order, at a small part of the cost.
    ranks = cells.select(cells.columns[:: max(1, cells.width // 37)]).hash_rows().arg_sort()
    rows = cells[ranks.gather_every(max(1, len(cells) // _SAMPLED_ROWS))]
    size = rows.width if rows.width > 1 else rows.to_series().cast(pl.String).str.count_matches(" ").median()
    return _numbers(rows, int(size or 0) + (rows.width == 1))  # type: ignore[arg-type]


def _numbers(cells: pl.DataFrame, size: int) -> np.ndarray:
    if cells.width == 1:
        lists = pl.first().cast(pl.String).str.split(" ").cast(pl.List(pl.Float32), strict=False)
        cells = cells.select(lists.list.gather(list(range(size)), null_on_oob=True).list.to_array(size))
        return cells.to_series().to_numpy().astype(np.float32)
    return cells.cast(pl.Float32, strict=False).to_numpy(order="c")


def _arrangements(count: int, planar: bool) -> list[np.ndarray]:
    """The ways to lay `count` values out as (height, width, channels)."""
    positions = np.arange(count)
    if (side := math.isqrt(count)) ** 2 == count:
        return [positions.reshape(side, side, 1)]
    if 3 * (side := math.isqrt(count // 3)) ** 2 == count:
        return [positions.reshape(side, side, 3)] + [positions.reshape(3, side, side).transpose(1, 2, 0)] * planar
    return []


def _likeness(pictures: np.ndarray, axis: int, distance: int) -> float:
    """The correlation of pixels `distance` apart along an axis."""
    centred = np.moveaxis(pictures - pictures.mean(0), axis, 0)
    return float((centred[distance:] * centred[: len(centred) - distance]).mean() / ((centred**2).mean() + 1e-12))
