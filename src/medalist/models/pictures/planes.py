"""Either picture view as the (rows, channels, height, width) tensor that a convolution reads."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from medalist.features.pictures import images, strokes
from medalist.models.pictures.paths import warped_paths
from medalist.models.pictures.warps import terms
from medalist.models.torch_loop import best_device

AnyView = images.View | strokes.View
Size = tuple[int, int]


def planes(
    view: AnyView,
    rows: np.ndarray,
    warps: np.ndarray,
    random: np.random.Generator | None = None,
    strength: float = 0.0,
    *,
    size: Size,
) -> Tensor:
    """Images from 0 to 1, or the ink maps of drawings, each under its warp."""
    if isinstance(view, strokes.View):
        from medalist.models.pictures.ink_maps import ink_maps  # Images need no Numba.

        maps = ink_maps(warped_paths(view.drawings.take(rows), warps, random, strength), size[0])
        return torch.from_numpy(maps).permute(0, 3, 1, 2)
    return warped_pictures(view, rows, warps, size=size)


def warped_pictures(view: AnyView, rows: np.ndarray, warps: np.ndarray, *_: object, size: Size) -> Tensor:
    pictures = resized_pictures(view, rows, size)
    coefficients = torch.from_numpy(warps).to(pictures.device).transpose(1, 2).flatten(0, 1)
    with torch.autocast(pictures.device.type, enabled=False):
        grid = (coefficients @ _grid_terms(size)).view(len(rows), 2, *size).permute(0, 2, 3, 1)
    # MPS has no border padding.
    padding = "zeros" if pictures.is_mps else "border"
    return channels_last(functional.grid_sample(pictures, grid, padding_mode=padding, align_corners=False))


def channels_last(pictures: Tensor) -> Tensor:
    """Unlike `contiguous`, this marks a single channel as last too, so that the first convolution keeps the layout."""
    return torch.empty_like(pictures, memory_format=torch.channels_last).copy_(pictures)


def resized_pictures(view: AnyView, rows: np.ndarray, size: Size) -> Tensor:
    pictures = torch.from_numpy(view.pictures(rows, max(size))).permute(0, 3, 1, 2)
    if pictures.shape[2:] != size:
        pictures = functional.interpolate(pictures, size, mode="bilinear", antialias=True)
    return pictures.to(best_device()) / 255


def size_within(view: AnyView, side: int) -> Size:
    """The view's own height and width, shrunk to hold no more pixels than a square of `side`."""
    height, width = view.pixels.shape[1:3] if isinstance(view, images.View) else (side, side)
    scale = min(side / (height * width) ** 0.5, 1)
    return max(round(height * scale), 2), max(round(width * scale), 2)


def channel_count(view: AnyView) -> int:
    if isinstance(view, images.View):
        return view.pixels.shape[3]
    from medalist.models.pictures.ink_maps import CHANNELS

    return CHANNELS


@cache
def _grid_terms(size: Size) -> Tensor:
    y, x = np.meshgrid(*((2 * np.arange(count, dtype=np.float32) + 1) / count - 1 for count in size), indexing="ij")
    return torch.from_numpy(terms(np.stack([x.ravel(), y.ravel()], 1))).T.contiguous().to(best_device())
