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
    across = torch.linspace(-1, 1, steps, device=bands.device)
    down = torch.linspace(-1, 1, height, device=bands.device)[:, None]

    def share() -> Tensor:
        return torch.rand(rows, 1, 1, device=bands.device)

    def signed() -> Tensor:
        return share() * 2 - 1

    x = (across + 1) * torch.exp(STRETCH * scaling * signed()) - 1
    x = x - SHIFT * strength * (signed() + 0.7)
    y = (down + 1) * torch.exp(RETUNING * scaling * signed()) - 1
    grid = torch.stack(torch.broadcast_tensors(x, y.clamp(max=1)), -1)
    bands = functional.grid_sample(bands[:, None], grid, align_corners=True)[:, 0]
    # Another microphone, and another room's noise.
    colour = TILT * scaling * (signed() * down + signed() * torch.cos(torch.pi * down))
    floor = FLOOR * scaling * signed().clamp(min=0) * 2
    bands = torch.maximum(bands + colour * (bands > 0), floor * (bands > 0))
    for axis in (across, down):
        hidden = (axis - signed()).abs() < MASKED * scaling * share()
        bands = torch.where(hidden, bands.mean((1, 2), keepdim=True), bands)
    return bands
