"""Batches of (rows, channels, steps), changed at random in ways that should leave their answers alone.

A number may well be a speed or a size, so for numbers nothing is stretched, tuned or scaled.
"""

import torch
from torch import Tensor
from torch.nn import functional

from medalist.modalities.signals.view import View

STRETCH, SHIFT, RETUNING, TILT, MASKED, FLOOR = 0.2, 0.2, 0.06, 0.5, 0.15, 1.5
"""For sound. The tilt and the raised floor are in bels, and the others are shares."""
CROP, PACE, GAIN, TURN = 0.2, 0.15, 0.2, 0.25
"""For readings. The turn is in radians."""


def augmented(signals: Tensor, view: View, strength: float, keeps_scale: bool) -> Tensor:
    scaling = 0 if keeps_scale else strength
    if view.is_sound:
        return _augmented_sound(signals, strength, scaling)
    rows, _, steps = signals.shape
    # The columns of a curve each have a meaning of their own.
    if view.kind != "curve" and scaling:
        kept = max(1 - CROP * strength, 0.5)
        span = (kept * torch.exp(PACE * scaling * _between(rows, 1))).clamp(max=1)
        places = span * torch.linspace(-1, 1, round(kept * steps)) + (1 - span) * _between(rows, 1)
        grid = torch.stack([places, torch.zeros_like(places)], -1)[:, None]
        signals = functional.grid_sample(signals[:, :, None], grid, align_corners=True)[:, :, 0]
    mean = signals.mean(2, keepdim=True)
    gain = GAIN * scaling * (view.kind != "curve")
    signals = mean + (signals - mean) * torch.exp(gain * torch.randn(rows, 1, 1))
    # A sensor is worn at a slightly other angle each time.
    skew = torch.randn(rows, 3, 3) * TURN * scaling / 8**0.5
    turn = torch.linalg.solve(torch.eye(3) - (skew - skew.mT), torch.eye(3) + (skew - skew.mT))
    for triple in map(list, view.triples):
        signals[:, triple] = turn @ signals[:, triple]
    return signals


def _augmented_sound(bands: Tensor, strength: float, scaling: float) -> Tensor:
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
