"""What both picture views share."""

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from medalist.errors import InputError

if TYPE_CHECKING:
    from medalist.competition.schema import Column, Kind, Schema

CLASSIC_SIDE = 28
LONGEST_MATRIX_SIDE = 64


class PictureView(Struct, frozen=True):
    def pictures(self, rows: np.ndarray, side: int | None = None) -> np.ndarray:
        """uint8 (rows, height, width, channels). `side` is a wish: drawings meet it, images keep their own size."""
        raise NotImplementedError

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """Raw pixels from 0 to 1, float32 (rows, pixels); of large images, a regular sample."""
        step = -(-max(self.pictures(rows[:0], CLASSIC_SIDE).shape[1:3]) // LONGEST_MATRIX_SIDE)
        pictures = self.pictures(rows, CLASSIC_SIDE)[:, ::step, ::step]
        return pictures.reshape(len(rows), math.prod(pictures.shape[1:])) / np.float32(255)


def chosen_column(schema: Schema, name: str | None, *kinds: Kind) -> Column:
    """The column called `name`, or else the first of these kinds."""
    for column in schema.columns:
        if column.kind in kinds and name in (None, column.name):
            return column
    raise InputError(f"{name!r} is not a column of kind {' or '.join(kinds)}; choose from {schema.names(*kinds)}.")
