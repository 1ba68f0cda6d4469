"""Histograms of oriented gradients (HOG). A drawing's come straight from its strokes."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from medalist.features.pictures import strokes
from medalist.models.pictures.planes import AnyView, planes, size_within
from medalist.models.pictures.warps import fixed_warps

CELLS = 7
DIRECTIONS = 8
IMAGE_SIDE, DRAWING_SIDE = 28, 16
BATCH_ROWS = 256
# Of each ink map. The direction of a stroke varies too much between people to help.
INK_WEIGHTS = (1, 1, 1, 1, 0, 0, 0.2, 1, 0.8, 0.8, 0.5, 0.8)


def histograms(view: AnyView, rows: np.ndarray, mirrored: bool = False) -> Tensor:
    """(rows, features) on the CPU, each row of length 1 unless its picture is blank."""
    warp = fixed_warps(2, mirror=True)[int(mirrored)][None]
    batches = [rows[first : first + BATCH_ROWS] for first in range(0, len(rows), BATCH_ROWS)]
    return torch.cat([_histograms(view, batch, warp.repeat(len(batch), 0)).cpu() for batch in batches])


def _histograms(view: AnyView, rows: np.ndarray, warps: np.ndarray) -> Tensor:
    if isinstance(view, strokes.View):
        maps = planes(view, rows, warps, size=(DRAWING_SIDE, DRAWING_SIDE))
        kept = np.flatnonzero(INK_WEIGHTS).tolist()
        cells = _pooled(maps)[:, kept] * torch.tensor(INK_WEIGHTS)[kept, None, None]
    else:
        pictures = planes(view, rows, warps, size=size_within(view, IMAGE_SIDE))
        cells = torch.cat([_pooled(_directed_gradients(pictures.mean(1, keepdim=True))), _pooled(pictures) / 4], 1)
    return functional.normalize(cells.abs().sqrt().copysign(cells).flatten(1))


def _directed_gradients(grey: Tensor) -> Tensor:
    padded = functional.pad(grey, (1, 1, 1, 1), mode="replicate")
    dx, dy = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    angles = torch.arange(DIRECTIONS, device=grey.device)[:, None, None] * (2 * math.pi / DIRECTIONS)
    # A gradient counts toward the two directions nearest its own.
    along = torch.addcmul(dx * angles.cos(), dy, angles.sin())
    return along.sub_(torch.hypot(dx, dy) * math.cos(2 * math.pi / DIRECTIONS)).relu_().mul_(3)


def _pooled(maps: Tensor) -> Tensor:
    """Gaussian means over overlapping cells."""
    down, across = (_cell_weights(count).to(maps.device) for count in maps.shape[2:])
    return ((maps.contiguous() @ across).transpose(2, 3) @ down).transpose(2, 3)


def _cell_weights(pixels: int) -> Tensor:
    gaps = (torch.arange(pixels)[:, None] + 0.5) * (CELLS / pixels) - (torch.arange(CELLS) + 0.5)
    return (-(gaps**2) / (2 * 0.5**2)).softmax(0)
