"""A tabular network: periodic embeddings of the numbers, as in RealMLP, into small MLPs trained side by side."""

import math
from functools import lru_cache

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn
from torch.nn import functional

from medalist.features.table.table import Table
from medalist.metrics.task import total_width
from medalist.models import torch_loop
from medalist.models.job import Fit, Job
from medalist.models.tabular.design import Design, FeatureChoice, learn_design

MOST_EMBEDDED = 48


class Settings(FeatureChoice, frozen=True):
    skip: tuple[str, ...] = ("cross", "aggregate")
    width: int = 128
    depth: int = 2
    members: int = 2
    frequencies: int = 4
    """For each embedded number; 0 gives a plain MLP."""
    frequency_scale: float = 0.5
    dropout: float = 0.1
    epochs: float = 30
    batch_size: int = 128
    learning_rate: float = 4e-3
    weight_decay: float = 0.1


class Weights(Struct, frozen=True, eq=False):
    design: Design
    settings: Settings
    inputs: int
    embedded: np.ndarray
    class_counts: tuple[int, ...]
    tensors: dict[str, np.ndarray]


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
        self.settings, self.embedded = settings, embedded.tolist()
        self.gate = nn.Parameter(torch.ones(inputs))
        self.frequency = nn.Parameter(settings.frequency_scale * torch.randn(settings.frequencies, len(embedded)))
        self.phase = nn.Parameter(math.tau * torch.rand(settings.frequencies, len(embedded)))
        self.first = nn.Linear(inputs + self.phase.numel(), settings.members * settings.width)
        self.hidden = nn.ModuleList(
            MemberLinear(settings.members, settings.width, settings.width) for _ in range(settings.depth - 1)
        )
        self.last = MemberLinear(settings.members, settings.width, outputs)

    def forward(self, values: Tensor) -> Tensor:
        waves = torch.cos(values[:, None, self.embedded] * self.frequency + self.phase) * self.gate[self.embedded]
        hidden = self.first(torch.cat([values * self.gate, waves.flatten(1)], 1))
        hidden = hidden.unflatten(1, (self.settings.members, -1)).transpose(0, 1)
        for layer in (*self.hidden, self.last):
            hidden = functional.silu(hidden)
            if self.training and self.settings.dropout:
                # Several times quicker on a CPU than the Bernoulli draws of `functional.dropout`.
                hidden = hidden * ((torch.rand_like(hidden[:1]) > self.settings.dropout) / (1 - self.settings.dropout))
            hidden = layer(hidden)
        return hidden.transpose(0, 1)


def fit(job: Job[Table], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    design, train_matrix = learn_design(job, settings, "smooth")
    matrix = np.zeros((len(job.targets), train_matrix.shape[1]), np.float32)
    matrix[job.train], matrix[job.valid] = train_matrix, design.matrix(job.view, job.valid)
    distinct = (np.diff(np.sort(train_matrix[:2000, : len(design.numbers)], axis=0), axis=0) > 0).sum(0)
    embedded = np.flatnonzero(distinct > 4)[:MOST_EMBEDDED]
    network = Network(settings, matrix.shape[1], embedded, total_width(job.class_counts))
    schedule = torch_loop.Schedule(
        batch_size=int(np.clip(len(job.train) // 12, 8, settings.batch_size * (1 + len(job.train) // 15_000))),
        learning_rate=settings.learning_rate,
        epochs=settings.epochs,
        weight_decay=settings.weight_decay,
        rate_scales={"gate": 4.0, "frequency": 2.0},
    )
    curve = torch_loop.train(network, lambda rows: (torch.from_numpy(matrix[rows]),), job, schedule)
    tensors = torch_loop.export_tensors(network)
    return Fit(Weights(design, settings, matrix.shape[1], embedded, job.class_counts, tensors), curve=curve)


def predict(weights: Weights, view: Table, rows: np.ndarray) -> np.ndarray:
    def batch(some: np.ndarray) -> tuple[Tensor]:
        return (torch.from_numpy(weights.design.matrix(view, some)),)

    return torch_loop.infer(_network(weights), batch, rows, weights.class_counts)


@lru_cache(maxsize=64)
def _network(weights: Weights) -> Network:
    network = Network(weights.settings, weights.inputs, weights.embedded, total_width(weights.class_counts))
    torch_loop.import_tensors(network, weights.tensors)
    return network
