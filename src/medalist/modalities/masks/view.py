"""The `mask-pictures` view: the pictures on one grid, on disk, with the size that each has in its file.

For each head, a field holds the chance that the mask is not empty, and then each grid pixel's chance to be in it.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from markupsafe import Markup
from msgspec import Struct, convert
from PIL import Image

from medalist.competition.schema import Rows
from medalist.errors import InputError
from medalist.features.view import Built, Source
from medalist.metrics.regions import Regions, Rule
from medalist.modalities.masks.cells import Traits
from medalist.modalities.masks.files import picture_sizes
from medalist.modalities.pictures.image_files import Shape, decode, typical_shape, value_ranges
from medalist.modalities.pictures.thumbnail import thumbnail
from medalist.storage import row_chunks, spilled_array
from medalist.training.bounds import Count

MOST_GRID_PIXELS, FEWEST_GRID_PIXELS = 320 * 320, 64 * 64
MOST_VALUES = 1 << 30
"""Of all rows' pictures, or of their fields. With more, the grid shrinks."""
THRESHOLDS = (0.5, 0.35, 0.65)
LEAST_AREAS = (0.0, 0.002, 0.01)
"""As shares of the picture."""
LEAST_PRESENCES = (0.5, 0.0, 0.3, 0.7, 0.85)
TINTS = np.array([(255, 64, 64), (64, 160, 255), (64, 224, 96), (255, 208, 0), (208, 96, 255), (0, 224, 224)])
TINT_SHARE = 0.45


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    side: Count | None = None
    """The grid's longer side. By default the pictures' own, within limits."""


class State(Struct, frozen=True):
    column: str
    shape: Shape
    ranges: dict[str, tuple[float, float]]
    traits: Traits


class View(Struct, frozen=True):
    pixels: np.ndarray
    """uint8 (rows, height, width, channels)."""
    sizes: np.ndarray
    """(rows, 2). Zeros where the file cannot be read."""
    traits: Traits

    @property
    def grid(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[2]

    @property
    def widths(self) -> np.ndarray:
        return np.full(len(self.sizes), self.traits.heads * (1 + math.prod(self.grid)))

    @property
    def rules(self) -> Sequence[Rule]:
        return list(product(THRESHOLDS, LEAST_AREAS, LEAST_PRESENCES))

    def true_planes(self, rows: np.ndarray, truth: Regions, size: Sequence[int]) -> np.ndarray:
        """(rows, heads, *size): the share of each pixel that is in the mask."""
        planes = np.zeros((len(rows), truth.heads, *size), np.float32)
        for (at, row), head in product(enumerate(rows.tolist()), range(truth.heads)):
            if len(truth.at(row, head)) and self.sizes[row].all():
                planes[at, head] = _resized(self._true_plane(row, head, truth) * np.uint8(255), size) / 255
        return planes

    def errors(self, rows: np.ndarray, field: np.ndarray, truth: Regions) -> np.ndarray:
        values, planes = field.reshape(len(rows) * truth.heads, -1), self.true_planes(rows, truth, self.grid)
        areas = planes.sum((2, 3)).reshape(-1, 1)
        # Each mask counts alike, however small. The pixels of an empty one are left to its presence.
        pixels = (values[:, 1:] - planes.reshape(len(values), -1)) * (areas > 0) / np.sqrt(areas + 1)
        return np.append(values[:, :1] - (areas > 0), pixels)

    def overlaps(self, rows: np.ndarray, field: np.ndarray, truth: Regions) -> np.ndarray:
        thresholds, least_areas, least_presences = np.array(self.rules).T
        places = [THRESHOLDS.index(threshold) for threshold in thresholds]
        overlaps = np.zeros((3, len(rows), truth.heads, len(thresholds)), np.int64)
        for at, head, presence, chances in self._masks(rows, field):
            overlaps[1, at, head] = truth.at(rows[at], head)[:, 1].sum()
            if chances.max() > min(THRESHOLDS) and self.sizes[rows[at]].all():
                chances = _resized(chances, self.sizes[rows[at]])
                both = chances[self._true_plane(rows[at], head, truth)], chances
                counts = np.array([[np.count_nonzero(each > level) for level in THRESHOLDS] for each in both])
                kept = (presence >= least_presences) & (counts[1, places] >= least_areas * chances.size)
                overlaps[::2, at, head] = counts[:, places] * kept
        return overlaps

    def cells(self, rows: np.ndarray, field: np.ndarray, rules: Sequence[Rule]) -> list[list[str | None]]:
        cells = [[self.traits.empty] * len(rows) for _ in rules]
        for at, head, plane in self._answers(rows, field, rules):
            cells[head][at] = self.traits.counting.cell(plane)
        return cells

    def marked(self, row: int, field: np.ndarray, rules: Sequence[Rule], truth: Regions) -> tuple[Markup, Markup]:
        rows = np.array([row])
        given = np.zeros((truth.heads, *self.grid), np.float32)
        for _, head, plane in self._answers(rows, field, rules):
            given[head] = _resized(plane.astype(np.float32), self.grid)
        return self._tinted(row, self.true_planes(rows, truth, self.grid)[0]), self._tinted(row, given)

    def _true_plane(self, row: int, head: int, truth: Regions) -> np.ndarray:
        return self.traits.counting.plane(truth.at(row, head), *self.sizes[row])

    def _masks(self, rows: np.ndarray, field: np.ndarray) -> Iterator[tuple[int, int, float, np.ndarray]]:
        for mask, values in enumerate(field.reshape(len(rows) * self.traits.heads, -1)):
            yield *divmod(mask, self.traits.heads), values[0], values[1:].reshape(self.grid)

    def _answers(
        self, rows: np.ndarray, field: np.ndarray, rules: Sequence[Rule]
    ) -> Iterator[tuple[int, int, np.ndarray]]:
        """The masks that are not empty, at the size of their files."""
        for at, head, presence, chances in self._masks(rows, field):
            threshold, least_area, least_presence = rules[head]
            if presence >= least_presence and chances.max() > threshold and self.sizes[rows[at]].all():
                plane = _resized(chances, self.sizes[rows[at]]) > threshold
                if np.count_nonzero(plane) >= max(least_area * plane.size, 1):
                    yield at, head, plane

    def _tinted(self, row: int, planes: np.ndarray) -> Markup:
        pixels = np.broadcast_to(self.pixels[row], (*self.grid, 3)).astype(np.float32)
        for head, plane in enumerate(planes):
            pixels += TINT_SHARE * plane[..., None] * (TINTS[head % len(TINTS)] - pixels)
        return thumbnail(pixels.astype(np.uint8))


def build(source: Source) -> Built[State, View]:
    state = source.stored or _state(source)
    view = transform(state, source.rows, source.threads)
    return Built(state, view, ~view.sizes.all(1))


def transform(state: State, rows: Rows, threads: int = 1) -> View:
    paths = rows.main[state.column].to_list()
    sizes, values = picture_sizes(paths), math.prod(state.shape)
    pixels = spilled_array(len(paths), values, np.uint8).reshape(-1, *state.shape)
    for chunk in row_chunks(len(paths), values):
        pixels[chunk], broken = decode(paths[chunk], state.shape, threads, state.ranges)
        sizes[chunk][broken] = 0
    return View(pixels, sizes, state.traits)


def _state(source: Source) -> State:
    form = source.schema.regions
    assert form
    paths, traits = source.rows.main[form.column][: source.train_count].to_list(), Traits.of(form)
    ranges = value_ranges(paths)
    if (shape := typical_shape(paths, ranges)) is None:
        raise InputError(f"None of the sampled image files of {form.column!r} could be read; check {paths[0]}.")
    height, width, channels = shape
    room = MOST_VALUES / len(source.rows.main) / max(channels, traits.heads)
    scale = min(math.sqrt(np.clip(room, FEWEST_GRID_PIXELS, MOST_GRID_PIXELS) / (height * width)), 1)
    if side := convert(source.settings, Settings, strict=False).side:
        scale = side / max(height, width)
    return State(form.column, (max(round(height * scale), 1), max(round(width * scale), 1), channels), ranges, traits)


def _resized(plane: np.ndarray, size: Sequence[int] | np.ndarray) -> np.ndarray:
    height, width = size
    if plane.shape == (height, width):
        return plane
    return np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR))
