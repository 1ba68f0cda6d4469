"""A tabular network: small MLPs trained side by side, on numbers embedded as ramps or as waves."""

import math
from functools import cached_property

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn
from torch.nn import functional

from medalist.features.table import FeatureTable
from medalist.metrics.task import total_width
from medalist.modalities.table.models.design import Design, FeatureChoice, learn_design
from medalist.training import torch_loop
from medalist.training.bounds import Count, Fraction, Positive, Whole
from medalist.training.job import Fit, Job
from medalist.training.torch_averaging import train_averaged

MOST_EMBEDDED = 48
SAMPLED_ROWS = 4000


class Settings(FeatureChoice, frozen=True):
    skip: tuple[str, ...] = ("cross", "aggregate")
    width: Count = 96
    depth: Count = 2
    members: Count = 4
    ramps: Whole = 8
    """For each embedded number: each rises across one of its quantile bins, as in TabM's piecewise-linear encoding."""
    frequencies: Whole = 0
    """Learned waves for each embedded number, as in RealMLP."""
    frequency_scale: float = 0.5
    dropout: Fraction = 0.1
    epochs: Positive = 50
    batch_size: Count = 128
    learning_rate: Positive = 4e-3
    weight_decay: float = 0.1


class Weights(Struct, frozen=True, dict=True):
    design: Design
    settings: Settings
    inputs: int
    embedded: np.ndarray
    class_counts: tuple[int, ...]
    tensors: dict[str, np.ndarray]

    @cached_property
    def network(self) -> Network:
        network = Network(self.settings, self.inputs, self.embedded, total_width(self.class_counts))
        torch_loop.import_tensors(network, self.tensors)
        return network


class MemberLinear(nn.Module):
    """A linear layer for each member, applied to (members, rows, inputs) in one product."""

    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter((2 * torch.rand(members, inputs, outputs) - 1) / math.sqrt(inputs))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, values, self.weight)


class Network(nn.Module):
    def __init__(self, settings: Settings, inputs: int, embedded: np.ndarray, outputs: int) -> None:
        super().__init__()
        self.settings, self.embedded = settings, nn.Buffer(torch.tensor(embedded), persistent=False)
        self.gate = nn.Parameter(torch.ones(inputs))
        self.frequency = nn.Parameter(settings.frequency_scale * torch.randn(settings.frequencies, len(embedded)))
        self.phase = nn.Parameter(math.tau * torch.rand(settings.frequencies, len(embedded)))
        self.ramp_middle = nn.Buffer(torch.zeros(settings.ramps, len(embedded)))
        self.ramp_slope = nn.Buffer(torch.zeros(settings.ramps, len(embedded)))
        self.first = nn.Linear(inputs + self.phase.numel() + self.ramp_slope.numel(), settings.members * settings.width)
        self.hidden = nn.ModuleList(
            MemberLinear(settings.members, settings.width, settings.width) for _ in range(settings.depth - 1)
        )
        self.last = MemberLinear(settings.members, settings.width, outputs)

    def place_ramps(self, numbers: np.ndarray) -> None:
        edges = torch.tensor(np.quantile(numbers, np.linspace(0, 1, self.settings.ramps + 1), axis=0))
        widths = edges.diff(dim=0)
        self.ramp_middle.copy_(edges[:-1] + widths / 2)
        self.ramp_slope.copy_(torch.where(widths > 1e-6, 1 / widths, 0))

    def forward(self, values: Tensor) -> Tensor:
        numbers = values[:, None, self.embedded]
        embeddings = ((numbers - self.ramp_middle) * self.ramp_slope).clamp(-0.5, 0.5)
        if self.settings.frequencies:
            embeddings = torch.cat([embeddings, torch.cos(numbers * self.frequency + self.phase)], 1)
        hidden = self.first(torch.cat([values * self.gate, (embeddings * self.gate[self.embedded]).flatten(1)], 1))
        hidden = hidden.unflatten(1, (self.settings.members, -1)).transpose(0, 1)
        for layer in (*self.hidden, self.last):
            hidden = functional.silu(hidden)
            if self.training and self.settings.dropout:
                # Several times quicker on a CPU than the Bernoulli draws of `functional.dropout`.
                kept = torch.rand(hidden.shape[1:], device=hidden.device) > self.settings.dropout
                hidden = hidden * (kept / (1 - self.settings.dropout)).to(hidden.dtype)
            hidden = layer(hidden)
        return hidden.transpose(0, 1)


def fit(job: Job[FeatureTable], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    design, train_matrix = learn_design(job, settings, "smooth")
    matrix = np.zeros((len(job.targets), train_matrix.shape[1]), np.float32)
    matrix[job.train], matrix[job.valid] = train_matrix, design.matrix(job.view, job.valid)
    sample = train_matrix[:: 1 + len(train_matrix) // SAMPLED_ROWS, : len(design.numbers)]
    distinct = (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(0)
    embedded = np.flatnonzero(distinct > 4)[:MOST_EMBEDDED]
    network = Network(settings, matrix.shape[1], embedded, total_width(job.class_counts))
    network.place_ramps(sample[:, embedded])
    schedule = torch_loop.Schedule(
        batch_size=int(np.clip(len(job.train) // 12, 8, settings.batch_size * (1 + len(job.train) // 15_000))),
        learning_rate=settings.learning_rate,
        epochs=settings.epochs,
        weight_decay=settings.weight_decay,
        half_precision=True,
        rate_scales={"gate": 4.0, "frequency": 2.0},
    )
    trained = train_averaged(network, lambda rows: (torch.from_numpy(matrix[rows]),), job, schedule)
    weights = Weights(design, settings, matrix.shape[1], embedded, job.class_counts, trained.weights)
    return Fit(weights, trained.held_out, trained.chosen, trained.curve)


def predict(weights: Weights, view: FeatureTable, rows: np.ndarray) -> np.ndarray:
    def batch(some: np.ndarray) -> tuple[Tensor]:
        return (torch.from_numpy(weights.design.matrix(view, some)),)

    return torch_loop.infer(weights.network, batch, rows, weights.class_counts)
