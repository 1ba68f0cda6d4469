"""A network with one hidden layer on sparse n-grams. A step touches only the lines of the batch's n-grams."""

import math

import numpy as np
from msgspec import Struct

from medalist.features.text.ngrams import Ngrams
from medalist.metrics.task import head_slices, total_width
from medalist.models.job import Fit, Job
from medalist.models.text import kernels, tables
from medalist.models.text.readout import choose_sharpness, read_out

BATCH_ROWS = 64
PREDICTION_COST = 0.6
"""The time to predict a row, as a share of the time to train on one."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    units: int = 32
    epochs: float = 4.0
    learning_rate: float = 0.03
    output_rate: float = 0.003
    input_dropout: float = 0.5
    dropout: float = 0.2
    rarity_power: float = 1.0
    longest: int = 9
    most_ngrams: int = 300_000
    damping: float = 1.0


class Weights(Struct, frozen=True):
    table: np.ndarray
    """(n-grams, units), in steps of `quantum`."""
    quantum: float
    output: np.ndarray
    """(units + 1, total width); the last line is the bias."""
    class_counts: tuple[int, ...]
    sharpness: float


def fit(job: Job[Ngrams], settings: Settings) -> Fit[Weights]:
    table, output = _train(job, settings)
    quantum = float(max(table.max(), -table.min(), 1e-9)) / 127
    table = np.rint(table / quantum).astype(np.int8)
    draft = Weights(table, quantum, output, job.class_counts, 1.0)
    if not any(job.class_counts):
        return Fit(draft)
    scores = _scores(draft, job.view, job.valid)
    sharpness, held_out = choose_sharpness(job, lambda s: _read_heads(scores, job.class_counts, s), 1.0)
    return Fit(Weights(table, quantum, output, job.class_counts, sharpness), held_out, {"sharpness": sharpness})


def predict(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    return _read_heads(_scores(weights, view, rows), weights.class_counts, weights.sharpness)


def _scores(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    sums = tables.row_sums(view.offsets, view.listed, rows, weights.table) * weights.quantum
    return np.maximum(sums * _factors(view, rows), 0) @ weights.output[:-1] + weights.output[-1]


def _factors(view: Ngrams, rows: np.ndarray) -> np.ndarray:
    return (view.offsets[rows + 1] - view.offsets[rows] + 1).astype(np.float32)[:, None] ** -0.5


def _read_heads(scores: np.ndarray, class_counts: tuple[int, ...], sharpness: float) -> np.ndarray:
    heads = zip(class_counts, head_slices(class_counts), strict=True)
    return np.hstack([read_out(scores[:, at] * sharpness, None) if classes else scores[:, at] for classes, at in heads])


def _errors(job: Job[Ngrams], rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The gradient of each row's loss by its scores."""
    errors = _read_heads(scores, job.class_counts, 1.0)
    for head, columns in enumerate(head_slices(job.class_counts)):
        if job.class_counts[head]:
            errors[np.arange(len(rows)), columns.start + job.targets[rows, head].astype(np.int64)] -= 1
        else:
            gaps = errors[:, columns.start] - job.targets[rows, head]
            errors[:, columns.start] = gaps if job.loss == "squared" else np.tanh(4 * gaps)
    return errors * job.weight[rows, None].astype(np.float32)


def _train(job: Job[Ngrams], settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    view, random = job.view, np.random.default_rng(job.seed)
    size, units = min(len(view.order), settings.most_ngrams), tables.lanes_for(settings.units)
    table = np.zeros((size, units), np.float32)
    table[:1000] = random.standard_normal(table[:1000].shape) * 0.05
    rarity = tables.rarity(view, size, settings.longest)
    rates = np.where(rarity > 0, (rarity / 5) ** settings.rarity_power, 0)
    lengths = np.diff(view.offsets)
    typical = float(lengths[job.train].mean()) + 1
    history = np.column_stack([np.full(size, settings.damping / typical / units), rates]).astype(np.float32)
    output = np.zeros((units + 1, total_width(job.class_counts)), np.float32)
    output[:-1] = random.standard_normal(output[:-1].shape) * units**-0.5
    output_energy = np.zeros_like(output)
    batch = min(BATCH_ROWS, len(job.train))
    most_entries = int(lengths[job.train].max()) * batch + 1
    keep = random.random(most_entries + (1 << 16), np.float32) >= settings.input_dropout
    offsets, kept, places = np.zeros(batch + 1, np.int64), np.empty(most_entries, np.int32), np.arange(batch)
    per_epoch = len(job.train) // batch
    most_steps = max(math.ceil(settings.epochs * per_epoch), 20)
    progress, began, order = 0.0, 0.0, job.train
    for step in range(most_steps):
        order = order if step % per_epoch else random.permutation(job.train)
        rows = order[step % per_epoch * batch :][:batch]
        marks = keep[random.integers(1 << 16) :]
        kernels.thin(*tables.entries(view.offsets, view.listed, rows), size, marks, offsets, kept)
        factors = _factors(view, rows) / (1 - settings.input_dropout)
        sums = tables.row_sums(offsets, kept, places, table)
        gates = ((sums > 0) & (random.random(sums.shape) >= settings.dropout)) * (factors / (1 - settings.dropout))
        hidden = sums * gates
        errors = _errors(job, rows, hidden @ output[:-1] + output[-1])
        slopes = errors @ output[:-1].T * gates
        rate = 1 - progress
        steps = slopes * (-rate * settings.learning_rate)
        kernels.adagrad(offsets, kept, steps, np.square(slopes).mean(1), history, table)
        gradient = np.vstack([hidden.T @ errors, errors.sum(0)])
        output_energy += (gradient**2 - output_energy) * max(0.01, 1 / (step + 1))
        output -= rate * settings.output_rate * gradient / np.sqrt(output_energy + 1e-8)
        # The first step loads the kernels, so the pace is measured after it.
        now, steps_left = job.clock.elapsed(), float(most_steps - step)
        began = began if step else now
        if step > 3:
            affordable = (0.85 * job.clock.seconds - now) * step / max(now - began, 1e-9)
            steps_left = min(steps_left, affordable - PREDICTION_COST * job.rows_to_predict / batch)
        if steps_left <= 1:
            break
        progress += (1 - progress) / steps_left
    return table, output
