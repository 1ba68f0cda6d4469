"""A small network on the embeddings of a frozen pretrained encoder."""

import numpy as np
import torch
from msgspec import Struct, structs
from torch import nn

from medalist.features.view import Embedding
from medalist.metrics.task import total_width
from medalist.training import torch_loop
from medalist.training.bounds import Count, Fraction, Positive
from medalist.training.job import Fit, Job

SAMPLED_ROWS, LEAST_SPREAD = 2000, 1e-3


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    units: Count = 256
    dropout: Fraction = 0.3
    epochs: Positive = 10
    learning_rate: Positive = 2e-3


class Weights(Struct, frozen=True):
    tensors: dict[str, np.ndarray]
    settings: Settings
    class_counts: tuple[int, ...]
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None


def fit(job: Job[Embedding], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    sample = job.view.vectors[job.train[:: 1 + len(job.train) // SAMPLED_ROWS]].astype(np.float32)
    weights = Weights({}, settings, job.class_counts, sample.mean(0), sample.std(0) + LEAST_SPREAD)
    network, batch = _prepare(job.view, weights)
    size = 32 if len(job.train) < 2000 else 128
    schedule = torch_loop.Schedule(size, settings.learning_rate, settings.epochs, 0.1, half_precision=True)
    curve = torch_loop.train(network, batch, job, schedule)
    return Fit(structs.replace(weights, tensors=torch_loop.export_tensors(network)), curve=curve)


def predict(weights: Weights, view: Embedding, rows: np.ndarray) -> np.ndarray:
    network, batch = _prepare(view, weights)
    torch_loop.import_tensors(network, weights.tensors)
    return torch_loop.infer(network, batch, rows, weights.class_counts)


def _prepare(view: Embedding, weights: Weights) -> tuple[nn.Module, torch_loop.Batcher]:
    def batch(rows: np.ndarray) -> tuple[torch.Tensor]:
        vectors = view.vectors[rows].astype(np.float32)
        return (torch.from_numpy(vectors if weights.centre is None else (vectors - weights.centre) / weights.spread),)

    settings = weights.settings
    network = nn.Sequential(
        nn.Dropout(settings.dropout),
        nn.Linear(view.vectors.shape[1], settings.units),
        nn.GELU(),
        nn.Dropout(settings.dropout),
        nn.Linear(settings.units, total_width(weights.class_counts)),
    )
    return network, batch
