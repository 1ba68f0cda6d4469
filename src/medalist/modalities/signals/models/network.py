"""Convolutions along time, pooled over it. Sound first passes convolutions over time and frequency together."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from msgspec import Meta, Struct
from torch import Tensor, nn

from medalist.metrics.task import total_width
from medalist.modalities.signals.models.varied_readings import may_vary, varied_readings
from medalist.modalities.signals.models.varied_sound import varied_sound
from medalist.modalities.signals.view import View
from medalist.training import torch_loop
from medalist.training.bounds import Count, Positive
from medalist.training.job import Fit, Job

SAMPLED_ROWS = 512
FEWEST_POOLED_STEPS = 24
"""Time is halved until about this many steps are left."""
MOST_DEVIATIONS = 20
DETAIL_GAIN = 10
PREDICTION_ROWS = 128
EPOCHS, SOUND_EPOCHS, FEWEST_SEEN_ROWS = 18, 50, 6000
"""On readings, a longer training learns the people who were recorded."""
CROP = 0.2
"""The share of readings that a training step leaves out."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    width: Annotated[int, Meta(ge=4)] = 48
    epochs: Count | None = None
    """The most; the clock may end it sooner. By default it depends on the kind of signal and the number of rows."""
    learning_rate: Positive = 0.006
    batch_size: Annotated[int, Meta(ge=2)] = 32
    augment: Annotated[float, Meta(ge=0, le=2)] = 1.0


class Weights(Struct, frozen=True):
    width: int
    class_counts: tuple[int, ...]
    tensors: dict[str, np.ndarray]


class Network(nn.Module):
    centre: Tensor
    spread: Tensor

    def __init__(self, view: View, width: int, outputs: int) -> None:
        super().__init__()
        _, channels, steps = view.steps.shape
        self.is_sound, self.is_curve = view.is_sound, view.kind == "curve"
        self.register_buffer("centre", torch.zeros(channels, 1))
        self.register_buffer("spread", torch.ones(channels, 1))
        if self.is_sound:
            planes = [2, width // 3, 2 * width // 3, width]
            strides = [(2, 1 + (steps > 100)), (2, 2), (2, 1)]
            self.stem = nn.Sequential(*map(_plane_block, planes, planes[1:], strides, strict=False))
            self.stem.to(memory_format=torch.channels_last)
            channels, steps, widths = width * channels // 8, steps // (2 * strides[0][1]), [2 * width] * 2
        else:
            channels, widths = 2 * channels + self.is_curve, [width, 4 * width // 3, 2 * width, 2 * width]
        layers = []
        for wide in widths:
            stride = 1 + (steps > FEWEST_POOLED_STEPS)
            layers += [nn.Conv1d(channels, wide, 5, stride, 2, bias=False), nn.BatchNorm1d(wide), nn.ReLU()]
            channels, steps = wide, steps // stride
        self.trunk = nn.Sequential(*layers)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * channels, outputs))

    def forward(self, signals: Tensor) -> Tensor:
        signals = ((signals - self.centre) / self.spread).clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        changes = signals - signals.mean(2, keepdim=True)
        if self.is_sound:
            planes = torch.stack([signals, changes], 1).contiguous(memory_format=torch.channels_last)
            inputs = self.stem(planes).flatten(1, 2)
        else:
            places = torch.linspace(-1, 1, signals.shape[2], device=signals.device).expand(len(signals), 1, -1)
            inputs = torch.cat([signals, torch.asinh(DETAIL_GAIN * changes) / 2, *[places] * self.is_curve], 1)
        hidden = self.trunk(inputs)
        return self.head(torch.cat([hidden.mean(2), hidden.amax(2)], 1))


def _plane_block(inputs: int, outputs: int, stride: tuple[int, int]) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    view, plain, random = job.view, _batcher(job.view), np.random.default_rng(job.seed)
    network = Network(view, settings.width, total_width(job.class_counts))
    sample = torch.tensor(view.steps[job.train[:: 1 + len(job.train) // SAMPLED_ROWS]])
    spread, centre = torch.std_mean(sample, (0, 1, 2) if view.is_sound else (0, 2), correction=0)
    network.centre[:, 0], network.spread[:, 0] = centre, torch.where(spread > 0, spread, 1)

    def batch(rows: np.ndarray) -> tuple[Tensor]:
        if view.is_sound:
            return (varied_sound(*plain(rows), settings.augment, job.class_counts),)
        if not (settings.augment and may_vary(view, job.class_counts)):
            return plain(rows)
        kept = round((1 - CROP * settings.augment) * view.steps.shape[2])
        return (torch.tensor(varied_readings(view, rows, settings.augment, kept, random)),)

    schedule = torch_loop.Schedule(
        settings.batch_size,
        settings.learning_rate,
        settings.epochs or max(SOUND_EPOCHS if view.is_sound else EPOCHS, FEWEST_SEEN_ROWS / len(job.train)),
        weight_decay=0.05,
        warm_up=0.15,
        label_smoothing=0.1 * (len(job.class_counts) == 1),
        half_precision=view.is_sound,
    )
    curve = torch_loop.train(network, batch, job, schedule, plain)
    return Fit(Weights(settings.width, job.class_counts, torch_loop.export_tensors(network)), curve=curve)


def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    network = Network(view, weights.width, total_width(weights.class_counts))
    torch_loop.import_tensors(network, weights.tensors)
    return torch_loop.infer(network, _batcher(view), rows, weights.class_counts, batch_size=PREDICTION_ROWS)


def _batcher(view: View) -> Callable[[np.ndarray], tuple[Tensor]]:
    return lambda rows: (torch.tensor(view.steps[rows]),)
