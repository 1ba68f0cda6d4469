"""The `images` view: a pixel column or a column of image files.

It holds every picture at a size that memory allows. A model that wants them larger reads the files, batch by batch.
"""

import math
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta, Struct, convert

from medalist.errors import InputError
from medalist.features.view import Built, Source
from medalist.modalities.pictures.picture_view import PictureView, Size, chosen_column

if TYPE_CHECKING:
    from medalist.competition.schema import Rows

LONGEST_SIDE = 224
SMALLEST_SHRUNK_SIDE = 32
MOST_BYTES = 1 << 28
DECODING_THREADS = 4
SAMPLED_ROWS = 100
MOST_INK_MIDTONES = 0.2
"""Handwriting has a tenth of its pixels between dark and light, and pictures of things a third or more."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    column: str | None = None
    """The only one to read. By default each has a view of its own."""
    side: Annotated[int, Meta(ge=1)] | None = None
    """The longer side at which files are read. By default any up to their own."""


class State(Struct, frozen=True):
    column: str
    shape: tuple[int, int, int]
    """Of the pictures that are held."""
    from_files: bool
    ranges: dict[str, tuple[float, float]] = {}
    """For files with more than 8 bits a channel; see `depth.Ranges`."""
    full_size: Size | None = None
    """The largest that files are read at, with their proportions kept. With None they are stretched to `shape`."""

    def decoded(self, paths: list[str | None], size: Size, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The pictures, and which of the files could not be read."""
        from medalist.modalities.pictures.image_files import decode

        # Small files spend their time in Python, where threads only contend.
        threads = threads if math.prod(self.full_size or size) > 48 * 48 else 1
        return decode(paths, (*size, self.shape[2]), threads, self.ranges, stretch=self.full_size is None)


class Files(Struct, frozen=True):
    state: State
    paths: list[str | None]
    """None for those that could not be read."""

    @classmethod
    def of(cls, state: State, rows: Rows, broken: np.ndarray) -> Files:
        return cls(state, [None if bad else path for path, bad in zip(rows.main[state.column], broken, strict=True)])

    def moved(self, rows: Rows) -> Files:
        return Files.of(self.state, rows, np.array([path is None for path in self.paths]))

    def decoded(self, rows: np.ndarray, size: Size, threads: int = 1) -> np.ndarray:
        paths = [self.paths[row] for row in rows]
        pixels, broken = self.state.decoded(paths, size, threads)
        if lost := [path for path, bad in zip(paths, broken, strict=True) if bad and path]:
            raise OSError(f"{lost[0]} can no longer be read, or is not on this machine")
        return pixels


class View(PictureView, frozen=True):
    pixels: np.ndarray
    """uint8 (rows, height, width, channels)."""
    files: Files | None = None

    def pictures(self, rows: np.ndarray, side: int | None = None) -> np.ndarray:
        if not (self.files and (full := self.files.state.full_size) and side and self.reads_files(side)):
            return self.pixels[rows]
        return self.files.decoded(rows, _within(full, side), DECODING_THREADS)

    def moved(self, rows: Rows) -> View:
        return View(self.pixels, self.files and self.files.moved(rows))

    def reads_files(self, side: int) -> bool:
        return self.files is not None and side > max(self.pixels.shape[1:3])

    def has_texture(self, rows: np.ndarray) -> bool:
        sample = self.pixels[rows[:: 1 + len(rows) // SAMPLED_ROWS]]
        low, high = int(sample.min()), int(sample.max())
        margin = (high - low) / 8
        return bool(((sample > low + margin) & (sample < high - margin)).mean() > MOST_INK_MIDTONES)


def build(source: Source) -> Built[State, View]:
    state = source.stored or state_of(source, convert(source.settings, Settings).side)
    return Built(state, *read(state, source.rows, source.threads))


def transform(state: State, rows: Rows) -> View:
    return read(state, rows, DECODING_THREADS)[0]


def state_of(source: Source, side: int | None = None) -> State:
    column = chosen_column(source, "pixel", "image")
    if column.kind == "pixel":
        height, width, channels = column.shape
        return State(column.name, (height, width, channels), from_files=False)
    from medalist.modalities.pictures.image_files import typical_shape, value_ranges

    paths = source.rows.main[column.name]
    training = paths[: source.train_count].to_list()
    ranges = value_ranges(training)
    shape = typical_shape(training, ranges)
    if shape is None:
        raise InputError(f"None of the sampled image files of {column.name!r} could be read; check {paths[0]}.")
    height, width, channels = shape
    full = _scaled((height, width), side / max(height, width)) if side else (height, width)
    fitting = max(full) * math.sqrt(MOST_BYTES / (len(paths) * math.prod(full) * channels))
    held = _within(full, min(side or LONGEST_SIDE, max(fitting, SMALLEST_SHRUNK_SIDE)))
    return State(column.name, (*held, channels), True, ranges, full)


def _within(size: Size, side: float) -> Size:
    return _scaled(size, min(side / max(size), 1))


def _scaled(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def read(state: State, rows: Rows, threads: int) -> tuple[View, np.ndarray]:
    column = rows.main[state.column]
    if state.from_files:
        pixels, broken = state.decoded(column.to_list(), state.shape[:2], threads)
        is_whole = state.full_size in (None, state.shape[:2])
        return View(pixels, None if is_whole else Files.of(state, rows, broken)), broken
    broken = column.is_null().to_numpy()
    pixels = np.zeros((len(column), *state.shape), np.uint8)
    if not broken.all():
        pixels[~broken] = column.drop_nulls().to_numpy().reshape(-1, *state.shape)
    return View(pixels), broken
