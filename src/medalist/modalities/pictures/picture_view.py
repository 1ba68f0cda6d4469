"""What the picture models ask of a view."""

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

if TYPE_CHECKING:
    from markupsafe import Markup

    from medalist.competition.schema import Column
    from medalist.features.view import Source
    from medalist.modalities.pictures.models.planes import PictureReader

Size = tuple[int, int]

CLASSIC_SIDE = 28
LONGEST_SIDE = 4096
LONGEST_MATRIX_SIDE = 64


class PictureView(Struct, frozen=True):
    def pictures(self, rows: np.ndarray, side: int | None = None) -> np.ndarray:
        """uint8 (rows, height, width, channels). `side` is a wish, which only drawings always meet."""
        raise NotImplementedError

    def reads_files(self, side: int) -> bool:
        """Whether pictures of that longer side are decoded when they are asked for."""
        return False

    def has_texture(self, rows: np.ndarray) -> bool:
        """Whether its pictures are shaded, and not ink on a plain ground."""
        return False

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """Raw pixels from 0 to 1, float32 (rows, pixels); of large images, a regular sample."""
        step = -(-max(self.pictures(rows[:0], CLASSIC_SIDE).shape[1:3]) // LONGEST_MATRIX_SIDE)
        pictures = self.pictures(rows, CLASSIC_SIDE)[:, ::step, ::step]
        return pictures.reshape(len(rows), math.prod(pictures.shape[1:])) / np.float32(255)

    def markup(self, row: int) -> Markup:
        from medalist.modalities.pictures.thumbnail import thumbnail

        return thumbnail(self.pictures(np.array([row]))[0])

    def mapped(self, rows: np.ndarray) -> tuple[str, np.ndarray]:
        return "pixels", self.matrix(rows)

    def size_within(self, side: int) -> Size:
        """The pictures' own height and width, shrunk to hold no more pixels than a square of `side`."""
        height, width = self.pictures(np.arange(0), LONGEST_SIDE).shape[1:3]
        scale = min(side / (height * width) ** 0.5, 1)
        return max(round(height * scale), 2), max(round(width * scale), 2)

    def reader(self) -> PictureReader:
        """How a network reads it, which takes torch."""
        from medalist.modalities.pictures.models.planes import PictureReader

        return PictureReader(self)


def chosen_column(source: Source, *kinds: str) -> Column:
    return [column for column in source.schema.columns if column.kind in kinds][source.position]
