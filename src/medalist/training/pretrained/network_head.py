"""A small network on the embeddings of a frozen pretrained encoder."""

import numpy as np
import torch
from msgspec import Struct
from torch import nn

from medalist.features.view import Embedding
from medalist.metrics.task import total_width
from medalist.training import torch_loop
from medalist.training.bounds import Count, Fraction, Positive
from medalist.training.job import Fit, Job


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    units: Count = 256
    dropout: Fraction = 0.3
    epochs: Positive = 10
    learning_rate: Positive = 2e-3


class Weights(Struct, frozen=True):
    tensors: dict[str, np.ndarray]
    settings: Settings
    class_counts: tuple[int, ...]


def fit(job: Job[Embedding], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    network, batch = _prepare(job.view, settings, job.class_counts)
    schedule = torch_loop.Schedule(32 if len(job.train) < 4000 else 128, settings.learning_rate, settings.epochs, 0.1)
    curve = torch_loop.train(network, batch, job, schedule)
    return Fit(Weights(torch_loop.export_tensors(network), settings, job.class_counts), curve=curve)


def predict(weights: Weights, view: Embedding, rows: np.ndarray) -> np.ndarray:
    network, batch = _prepare(view, weights.settings, weights.class_counts)
    torch_loop.import_tensors(network, weights.tensors)
    return torch_loop.infer(network, batch, rows, weights.class_counts)


def _prepare(
    view: Embedding, settings: Settings, class_counts: tuple[int, ...]
) -> tuple[nn.Module, torch_loop.Batcher]:
    network = nn.Sequential(
        nn.Dropout(settings.dropout),
        nn.Linear(view.vectors.shape[1], settings.units),
        nn.GELU(),
        nn.Dropout(settings.dropout),
        nn.Linear(settings.units, total_width(class_counts)),
    )
    return network, lambda rows: (torch.from_numpy(view.vectors[rows]).float(),)
