"""The `images` view: a pixel column or a column of image files, as one uint8 array."""

import math
from typing import TYPE_CHECKING, Annotated

import numpy as np
from msgspec import Meta, Struct, convert

from medalist.errors import InputError
from medalist.features.view import Built, Source
from medalist.modalities.pictures.picture_view import PictureView, chosen_column

if TYPE_CHECKING:
    from medalist.competition.schema import Rows

LONGEST_SIDE = 224
SMALLEST_SHRUNK_SIDE = 32
MOST_BYTES = 1 << 29


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    column: str | None = None
    """The only one to read. By default each has a view of its own."""
    side: Annotated[int, Meta(ge=1)] | None = None
    """The longer side at which files are kept. By default their own, as far as memory allows."""


class State(Struct, frozen=True):
    column: str
    shape: tuple[int, int, int]
    from_files: bool
    ranges: dict[str, tuple[float, float]] = {}
    """For files with more than 8 bits a channel; see `depth.Ranges`."""


class View(PictureView, frozen=True):
    pixels: np.ndarray
    """uint8 (rows, height, width, channels)."""

    def pictures(self, rows: np.ndarray, side: int | None = None) -> np.ndarray:
        return self.pixels[rows]


def build(source: Source) -> Built[State, View]:
    settings = convert(source.settings, Settings)
    column = chosen_column(source, "pixel", "image")
    if column.kind == "pixel":
        height, width, channels = column.shape
        state = State(column.name, (height, width, channels), from_files=False)
    else:
        state = _files_state(source, column.name, settings.side)
    return Built(state, *_read(state, source.rows, source.threads))


def transform(state: State, rows: Rows) -> View:
    return _read(state, rows, threads=1)[0]


def _files_state(source: Source, column: str, side: int | None) -> State:
    from medalist.modalities.pictures.image_files import typical_shape, value_ranges

    paths = source.rows.main[column]
    training = paths[: source.train_count].to_list()
    ranges = value_ranges(training)
    shape = typical_shape(training, ranges)
    if shape is None:
        raise InputError(f"None of the sampled image files of {column!r} could be read; check {paths[0]}.")
    height, width, channels = shape
    longer = max(height, width)
    fitting = longer * math.sqrt(MOST_BYTES / (len(paths) * height * width * channels))
    scale = (side or min(longer, LONGEST_SIDE, max(fitting, SMALLEST_SHRUNK_SIDE))) / longer
    shape = max(round(height * scale), 1), max(round(width * scale), 1), channels
    return State(column, shape, from_files=True, ranges=ranges)


def _read(state: State, rows: Rows, threads: int) -> tuple[View, np.ndarray]:
    column = rows.main[state.column]
    if state.from_files:
        from medalist.modalities.pictures.image_files import decode

        pixels, broken = decode(column.to_list(), state.shape, threads, state.ranges)
        return View(pixels), broken
    broken = column.is_null().to_numpy()
    pixels = np.zeros((len(column), *state.shape), np.uint8)
    if not broken.all():
        pixels[~broken] = column.drop_nulls().to_numpy().reshape(-1, *state.shape)
    return View(pixels), broken
