"""Spectrograms as (rows, bands, steps), changed at random in ways that should leave their answers alone.

A number may well be a speed or a pitch, so for numbers a sound is only moved in time.
"""

import torch
from torch import Tensor
from torch.nn import functional

STRETCH, SHIFT, RETUNING, TILT, MASKED, FLOOR = 0.2, 0.2, 0.06, 0.5, 0.15, 1.5
"""The tilt and the raised floor are in bels, and the others are shares."""


def varied_sound(bands: Tensor, strength: float, class_counts: tuple[int, ...]) -> Tensor:
    scaling = strength * all(class_counts)
    rows, height, steps = bands.shape
    across, down = torch.linspace(-1, 1, steps), torch.linspace(-1, 1, height)[:, None]
    x = (across + 1) * torch.exp(STRETCH * scaling * _between(rows, 1, 1)) - 1
    x = x - SHIFT * strength * (_between(rows, 1, 1) + 0.7)
    y = (down + 1) * torch.exp(RETUNING * scaling * _between(rows, 1, 1)) - 1
    grid = torch.stack(torch.broadcast_tensors(x, y.clamp(max=1)), -1)
    bands = functional.grid_sample(bands[:, None], grid, align_corners=True)[:, 0]
    # Another microphone, and another room's noise.
    colour = TILT * scaling * (_between(rows, 1, 1) * down + _between(rows, 1, 1) * torch.cos(torch.pi * down))
    floor = FLOOR * scaling * _between(rows, 1, 1).clamp(min=0) * 2
    bands = torch.maximum(bands + colour * (bands > 0), floor * (bands > 0))
    for axis in (across, down):
        hidden = (axis - _between(rows, 1, 1)).abs() < MASKED * scaling * torch.rand(rows, 1, 1)
        bands = torch.where(hidden, bands.mean((1, 2), keepdim=True), bands)
    return bands


def _between(*shape: int) -> Tensor:
    """From -1 to 1."""
    return torch.rand(shape) * 2 - 1
