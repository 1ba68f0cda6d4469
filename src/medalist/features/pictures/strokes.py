"""The `strokes` view: the points of a column of drawings."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct, convert

from medalist.features.pictures.chunks import map_chunks
from medalist.features.pictures.drawings import Drawings, concatenate
from medalist.features.pictures.pixels import PictureView, chosen_column
from medalist.features.view import Built, Source

if TYPE_CHECKING:
    from medalist.competition.schema import Rows

GALLERY_SIDE = 64


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    column: str | None = None


class State(Struct, frozen=True):
    column: str


class View(PictureView, frozen=True):
    drawings: Drawings

    def pictures(self, rows: np.ndarray, side: int | None = None) -> np.ndarray:
        from medalist.features.pictures.raster import draw  # Numba takes a third of a second to import.

        images = np.zeros((len(rows), side or GALLERY_SIDE, side or GALLERY_SIDE), np.uint8)
        draw(self.drawings.take(rows), images)
        return images[..., None]


def build(source: Source) -> Built[State, View]:
    state = State(chosen_column(source.schema, convert(source.settings, Settings).column, "strokes").name)
    return Built(state, *_read(state, source.rows, source.threads))


def transform(state: State, rows: Rows) -> View:
    return _read(state, rows, threads=1)[0]


def _read(state: State, rows: Rows, threads: int) -> tuple[View, np.ndarray]:
    from medalist.features.pictures.parse import parse

    column = rows.main[state.column]
    parts = map_chunks(lambda chunk: parse(column[chunk].to_list()), len(column), threads)
    return View(concatenate([part for part, _ in parts])), np.concatenate([malformed for _, malformed in parts])
