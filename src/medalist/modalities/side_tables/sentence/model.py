"""Fits the sentence network, at the greatest width that the time allows."""

from functools import lru_cache, partial

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from medalist.metrics.task import total_width
from medalist.modalities.side_tables.sentence.network import Network
from medalist.modalities.side_tables.sentence.view import Sentences
from medalist.modalities.side_tables.sentence.weights import Settings, Weights
from medalist.training import torch_loop
from medalist.training.attention import Attention, Example
from medalist.training.batch_limit import batch_limit
from medalist.training.devices import best_device
from medalist.training.job import Fit, Job

__all__ = ["Settings", "Weights", "fit", "predict"]

NARROWEST = 32
FEWEST_STEPS = 200
PREDICTION_ROWS = 64
ATTENDED_ROWS = 64
EXAMPLES = 3


def fit(job: Job[Sentences], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    view, settings = job.view, _affordable(job, settings)
    network = _untrained(job, settings)
    start = _principal_axes(view.vectors, settings.width)
    network.token_vectors.data[:, : start.shape[1]] += torch.from_numpy(start)
    schedule = torch_loop.Schedule(
        batch_size=settings.batch_size,
        learning_rate=settings.learning_rate * (NARROWEST / settings.width) ** 0.5,
        epochs=max(settings.epochs, min(FEWEST_STEPS * settings.batch_size / len(job.train), 4 * settings.epochs)),
        weight_decay=settings.weight_decay,
    )
    curve = torch_loop.train(network, partial(_batch, view), job, schedule)
    attention = _attention(network, view, (job.valid if len(job.valid) else job.train)[:ATTENDED_ROWS])
    tensors = torch_loop.export_tensors(network)
    weights = Weights(settings, len(view.vocabulary), len(view.field_names), job.class_counts, tensors, attention)
    return Fit(weights, curve=curve)


def predict(weights: Weights, view: Sentences, rows: np.ndarray) -> np.ndarray:
    # Rows of like length need little padding.
    order = np.argsort(view.starts[rows + 1] - view.starts[rows], kind="stable")
    network, batch = _trained(weights), partial(_batch, view)
    predictions = torch_loop.infer(network, batch, rows[order], weights.class_counts, batch_size=PREDICTION_ROWS)
    return predictions[order.argsort()]


def _batch(view: Sentences, rows: np.ndarray) -> tuple[Tensor, ...]:
    starts, lengths = view.starts[rows], view.starts[rows + 1] - view.starts[rows]
    places = starts[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    return tuple(torch.from_numpy(part).long() for part in (view.tokens[places], view.fields[places], lengths))


def _untrained(job: Job[Sentences], settings: Settings) -> Network:
    return Network(settings, len(job.view.vocabulary), len(job.view.field_names), total_width(job.class_counts))


@lru_cache(maxsize=16)
def _trained(weights: Weights) -> Network:
    network = Network(weights.settings, weights.vocabulary_size, weights.field_count, total_width(weights.class_counts))
    torch_loop.import_tensors(network, weights.tensors)
    return network


def _affordable(job: Job[Sentences], settings: Settings) -> Settings:
    """Doubles the width for as long as a timed step says that all the epochs would still fit."""
    device, rows = best_device(), job.train[: batch_limit.applied_to(settings.batch_size)]
    steps = (settings.epochs * len(job.train) + job.rows_to_predict / 2) / len(rows)
    batch, width = [tensor.to(device) for tensor in _batch(job.view, rows)], min(NARROWEST, settings.width)
    while width < settings.width:
        network, seconds = _untrained(job, structs.replace(settings, width=width)).to(device), 0.0
        # The first step pays for one-off set-up.
        for _ in range(2):
            began = job.clock.elapsed()
            loss = network(*batch).sum()
            loss.backward()
            loss.item()
            seconds = job.clock.elapsed() - began
        if 2.5 * seconds * steps > job.clock.left():
            break
        width = min(2 * width, settings.width)
    return structs.replace(settings, width=width)


def _principal_axes(vectors: np.ndarray, width: int) -> np.ndarray:
    """The pretrained vectors in at most `width` dimensions, with a deviation of one half."""
    reduced = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :width]
    return (reduced / (2 * reduced.std() + 1e-9)).astype(np.float32)


def _attention(network: Network, view: Sentences, rows: np.ndarray) -> Attention:
    tokens, fields, lengths = _batch(view, rows)
    with torch.no_grad():
        inputs = (tensor.to(best_device()) for tensor in (tokens, fields, lengths))
        shares = network.eval().read(*inputs)[1].mean(1).cpu().numpy()
    by_field = np.bincount(fields.numpy().ravel(), shares.ravel(), len(view.field_names)) / len(rows)
    examples = [
        Example(
            row=int(row),
            tokens=[view.vocabulary[token] for token in view.tokens[view.span(row)]],
            fields=[view.field_names[field] for field in view.fields[view.span(row)]],
            attention=own[:length].tolist(),
        )
        for row, own, length in zip(rows[:EXAMPLES], shares, lengths.tolist(), strict=False)
    ]
    return Attention(dict(zip(view.field_names, by_field.tolist(), strict=True)), examples)
