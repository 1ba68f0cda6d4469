"""Drawings as a network reads them: maps of ink, in place of pixels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from medalist.modalities.pictures.models.planes import PictureReader, pooled
from medalist.modalities.pictures.picture_view import Size
from medalist.modalities.strokes.ink_maps import CHANNELS, ink_maps
from medalist.modalities.strokes.paths import warped_paths
from medalist.modalities.strokes.view import View

HISTOGRAM_SIDE = 16
HISTOGRAM_WEIGHTS = (1, 1, 1, 1, 0, 0, 0.2, 1, 0.8, 0.8, 0.5, 0.8)
"""Of each ink map. The direction of a stroke varies too much between people to help."""


@dataclass(frozen=True)
class InkReader(PictureReader):
    view: View

    @property
    def channels(self) -> int:
        return CHANNELS

    def planes(
        self,
        rows: np.ndarray,
        warps: np.ndarray,
        random: np.random.Generator | None = None,
        strength: float = 0.0,
        *,
        size: Size,
    ) -> Tensor:
        maps = ink_maps(warped_paths(self.view.drawings.take(rows), warps, random, strength), size[0])
        return torch.from_numpy(maps).permute(0, 3, 1, 2)

    def cells(self, rows: np.ndarray, warps: np.ndarray) -> Tensor:
        maps = self.planes(rows, warps, size=(HISTOGRAM_SIDE, HISTOGRAM_SIDE))
        kept = np.flatnonzero(HISTOGRAM_WEIGHTS).tolist()
        return pooled(maps)[:, kept] * torch.tensor(HISTOGRAM_WEIGHTS)[kept, None, None]
