"""A .npy array, or a small table of readings, for each row."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.columns.spelling import replay, tidy
from medalist.competition.options import Options
from medalist.competition.reshaping.sampling import FEWEST_READINGS, find_sampling, in_time_order
from medalist.errors import InputError
from medalist.files.blanks import blank_columns
from medalist.files.formats import Spelling
from medalist.files.names import match_names, unused_name
from medalist.files.streams import file_stream
from medalist.files.tables import Table, read_table
from medalist.modalities.signals import limits

_SURVEYED_TABLES, _SURVEYED_ROWS = 8, 1000
_UNREADABLE = (OSError, ValueError, EOFError, InputError)


class FileLayout(Struct, frozen=True):
    channels: tuple[str, ...]
    """A table's columns, or the numbers of an array's channels."""
    order: str | None = None
    spellings: dict[str, Spelling] = {}
    channels_first: bool = False


def refusal(paths: list[str]) -> str | None:
    return layout if isinstance(layout := find_layout(paths), str) else None


def find_layout(paths: Sequence[str], test_paths: Sequence[str] = ()) -> FileLayout | str:
    """Or the reason why such files hold no signal that can be read."""
    layout, steps = _array_layout(paths) if _is_array(paths[0]) else _table_layout(paths, test_paths)
    if isinstance(layout, str):
        return layout
    if (channels := len(layout.channels)) > limits.CHANNELS:
        return f"{channels:,} channels is past the limit of {limits.CHANNELS}"
    if steps * channels > limits.READINGS:
        return f"about {steps * channels:,.0f} numbers each is past the limit of {limits.READINGS:,}: cut them shorter"
    return layout if steps >= FEWEST_READINGS else _TOO_SHORT


def read_file(path: str | None, layout: FileLayout) -> np.ndarray | None:
    """None if it is missing or damaged, or has other channels than the rest."""
    most = limits.READINGS // len(layout.channels)
    with suppress(*_UNREADABLE):
        if path and _is_array(path):
            array = _opened(path)
            array = array[None] if array.ndim == 1 else array if layout.channels_first else array.T
            return array[:, :most].astype(np.float32) if array.shape[:-1] == (len(layout.channels),) else None
        if path:
            return _channels_of(read_table(Path(path), path), layout, most)
    return None


_TOO_SHORT = f"a signal needs at least {FEWEST_READINGS} readings of numbers"
_DAMAGED = "none of those tried could be read as numbers"


def _is_array(path: str) -> bool:
    return path.lower().endswith(".npy")


def _opened(path: str) -> np.ndarray:
    array = np.load(path, mmap_mode="r")
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
        raise ValueError(_DAMAGED)
    return np.atleast_1d(np.squeeze(array))


def _array_layout(paths: Sequence[str]) -> tuple[FileLayout | str, float]:
    shapes = []
    for path in paths:
        with suppress(*_UNREADABLE):
            shapes.append(_opened(path).shape)
    if not shapes:
        return _DAMAGED, 0
    if 2 * len(flat := [(*shape, 1)[:2] for shape in shapes if len(shape) <= 2]) < len(shapes):
        return "they have more than two axes, where a signal has time and channels", 0
    sizes = np.array(flat)
    usual = np.median(sizes, axis=0).astype(int)
    steady = (sizes == usual).mean(0) > 0.8
    # Time is the axis whose length varies from file to file, or else the longer one.
    channel_axis = int(steady.argmax() if steady.sum() == 1 else usual[1] <= usual[0])
    names = tuple(f"channel {number + 1}" for number in range(usual[channel_axis]))
    return FileLayout(names, channels_first=not channel_axis), usual[1 - channel_axis]


def _surveyed(paths: Sequence[str]) -> tuple[list[Table], list[float]]:
    """The first rows of a few tables, and their lengths."""
    heads, lengths = list[Table](), []
    for path in paths[:: 1 + len(paths) // _SURVEYED_TABLES]:
        with suppress(*_UNREADABLE):
            stream = file_stream(Path(path), path)
            heads.append(stream.head(_SURVEYED_ROWS))
            lengths.append(stream.row_count)
    return heads, lengths


def _table_layout(paths: Sequence[str], test_paths: Sequence[str]) -> tuple[FileLayout | str, float]:
    heads, lengths = _surveyed(paths)
    if not heads:
        return _DAMAGED, 0
    usual = max(heads, key=lambda head: sum(other.columns == head.columns for other in heads))
    key = unused_name("file", usual.columns)
    frames = [head.frame.with_columns(pl.lit(str(at)).alias(key)) for at, head in enumerate(heads)]
    # A column that only train's files fill, such as each reading's own label, is no channel.
    tests = [head.frame.drop(blank_columns(head.frame)) for head in _surveyed(test_paths)[0]]
    given = {name for test in tests for name in match_names(test.columns, usual.columns).values()}
    names = [name for name in usual.columns if name in given or not given]
    frame = pl.concat(frames, how="diagonal_relaxed").select(*names, key)
    try:
        table = tidy(Table(usual.name, usual.label, frame, usual.format), Options())
    except InputError as error:
        return str(error), 0
    if not (sampling := find_sampling(table.frame, [key], presumed=True)):
        return _TOO_SHORT, 0
    return FileLayout(sampling.channels, sampling.order, table.spellings), float(np.median(lengths))


def _channels_of(table: Table, layout: FileLayout, most: int) -> np.ndarray | None:
    names = [*layout.channels, *filter(None, [layout.order])]
    frame = replay(table.named_like(names) if table.format.header else table, layout.spellings, names).frame
    if not set(names) <= set(frame.columns):
        return None
    frame = in_time_order(frame, layout.order)
    return frame.select(layout.channels).head(most).cast(pl.Float32, strict=False).to_numpy().T
