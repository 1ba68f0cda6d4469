"""The `strokes` view: the points of a column of drawings."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from medalist.features.view import Built, Source
from medalist.modalities.pictures.chunks import map_chunks
from medalist.modalities.pictures.picture_view import PictureView, Size, chosen_column
from medalist.modalities.strokes.drawings import Drawings, concatenate

if TYPE_CHECKING:
    from markupsafe import Markup

    from medalist.competition.schema import Rows
    from medalist.modalities.strokes.ink_reader import InkReader

GALLERY_SIDE = 64


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    column: str | None = None


class State(Struct, frozen=True):
    column: str


class View(PictureView, frozen=True):
    drawings: Drawings

    def pictures(self, rows: np.ndarray, side: int | None = None) -> np.ndarray:
        from medalist.modalities.strokes.raster import draw  # Numba takes a third of a second to import.

        images = np.zeros((len(rows), side or GALLERY_SIDE, side or GALLERY_SIDE), np.uint8)
        draw(self.drawings.take(rows), images)
        return images[..., None]

    def size_within(self, side: int) -> Size:
        return side, side

    def markup(self, row: int) -> Markup:
        from medalist.modalities.strokes.showing import line_drawing

        return line_drawing(self.drawings.take(np.array([row])).points)

    def mapped(self, rows: np.ndarray) -> tuple[str, np.ndarray]:
        from medalist.modalities.strokes.showing import coarse_ink

        return "ink", coarse_ink(self.drawings.take(rows))

    def reader(self) -> InkReader:
        from medalist.modalities.strokes.ink_reader import InkReader

        return InkReader(self)


def build(source: Source) -> Built[State, View]:
    state = State(chosen_column(source, "strokes").name)
    return Built(state, *read(state, source.rows, source.threads))


def transform(state: State, rows: Rows) -> View:
    return read(state, rows, threads=1)[0]


def read(state: State, rows: Rows, threads: int) -> tuple[View, np.ndarray]:
    from medalist.modalities.strokes.parse import parse

    column = rows.main[state.column]
    parts = map_chunks(lambda chunk: parse(column[chunk].to_list()), len(column), threads)
    return View(concatenate([part for part, _ in parts])), np.concatenate([malformed for _, malformed in parts])
