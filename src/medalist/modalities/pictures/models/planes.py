"""A picture view as the (rows, channels, height, width) tensor that a convolution reads."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from medalist.modalities.pictures.models.warps import terms
from medalist.modalities.pictures.picture_view import PictureView, Size
from medalist.training.devices import best_device

CELLS = 7
DIRECTIONS = 8
HISTOGRAM_SIDE = 28
LIGHT = 0.08


@dataclass(frozen=True)
class PictureReader:
    view: PictureView

    @property
    def channels(self) -> int:
        return self.view.pictures(np.arange(0)).shape[3]

    def planes(
        self,
        rows: np.ndarray,
        warps: np.ndarray,
        random: np.random.Generator | None = None,
        strength: float = 0.0,
        *,
        size: Size,
    ) -> Tensor:
        """From 0 to 1, each under its warp."""
        return warped_pictures(self.view, rows, warps, size=size)

    def cells(self, rows: np.ndarray, warps: np.ndarray) -> Tensor:
        """How much of each direction of edge, and of each colour, lies in each cell of a coarse grid."""
        pictures = self.planes(rows, warps, size=self.view.size_within(HISTOGRAM_SIDE))
        return torch.cat([pooled(_directed_gradients(pictures.mean(1, keepdim=True))), pooled(pictures) / 4], 1)


def warped_pictures(view: PictureView, rows: np.ndarray, warps: np.ndarray, *_: object, size: Size) -> Tensor:
    pictures = resized_pictures(view, rows, size)
    coefficients = torch.from_numpy(warps).to(pictures.device).transpose(1, 2).flatten(0, 1)
    with torch.autocast(pictures.device.type, enabled=False):
        grid = (coefficients @ _grid_terms(size)).view(len(rows), 2, *size).permute(0, 2, 3, 1)
    # MPS has no border padding.
    padding = "zeros" if pictures.is_mps else "border"
    return channels_last(functional.grid_sample(pictures, grid, padding_mode=padding, align_corners=False))


def jittered(pictures: Tensor, random: np.random.Generator, strength: float) -> Tensor:
    """As under other light. Hues stay, since they may be the answer."""
    factors = torch.from_numpy(random.lognormal(0, LIGHT * strength, (3, len(pictures), 1, 1, 1))).float()
    brightness, contrast, saturation = factors.to(pictures.device)
    grey = pictures.mean(1, keepdim=True)
    middle = grey.mean((2, 3), keepdim=True)
    return (brightness * (middle + contrast * (grey - middle + saturation * (pictures - grey)))).clamp(0, 1)


def channels_last(pictures: Tensor) -> Tensor:
    """Unlike `contiguous`, this marks a single channel as last too, so that the first convolution keeps the layout."""
    return torch.empty_like(pictures, memory_format=torch.channels_last).copy_(pictures)


def resized_pictures(view: PictureView, rows: np.ndarray, size: Size) -> Tensor:
    pictures = torch.from_numpy(view.pictures(rows, max(size))).permute(0, 3, 1, 2)
    if pictures.shape[2:] != size:
        pictures = functional.interpolate(pictures, size, mode="bilinear", antialias=True)
    return pictures.to(best_device()) / 255


def _directed_gradients(grey: Tensor) -> Tensor:
    padded = functional.pad(grey, (1, 1, 1, 1), mode="replicate")
    dx, dy = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    angles = torch.arange(DIRECTIONS, device=grey.device)[:, None, None] * (2 * math.pi / DIRECTIONS)
    # A gradient counts toward the two directions nearest its own.
    along = torch.addcmul(dx * angles.cos(), dy, angles.sin())
    return along.sub_(torch.hypot(dx, dy) * math.cos(2 * math.pi / DIRECTIONS)).relu_().mul_(3)


def pooled(maps: Tensor) -> Tensor:
    """Gaussian means over overlapping cells."""
    down, across = (_cell_weights(count).to(maps.device) for count in maps.shape[2:])
    return ((maps.contiguous() @ across).transpose(2, 3) @ down).transpose(2, 3)


def _cell_weights(pixels: int) -> Tensor:
    gaps = (torch.arange(pixels)[:, None] + 0.5) * (CELLS / pixels) - (torch.arange(CELLS) + 0.5)
    return (-(gaps**2) / (2 * 0.5**2)).softmax(0)


@cache
def _grid_terms(size: Size) -> Tensor:
    y, x = np.meshgrid(*((2 * np.arange(count, dtype=np.float32) + 1) / count - 1 for count in size), indexing="ij")
    return torch.from_numpy(terms(np.stack([x.ravel(), y.ravel()], 1))).T.contiguous().to(best_device())
