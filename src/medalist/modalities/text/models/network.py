"""A network with one hidden layer on sparse n-grams. A step touches only the lines of the batch's n-grams."""

import math
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from medalist.metrics.task import head_slices, total_width
from medalist.modalities.text.models import kernels, tables
from medalist.modalities.text.views.ngrams import Ngrams
from medalist.training.bounds import Count, Fraction, Positive
from medalist.training.job import Fit, Job
from medalist.training.readout import choose_sharpness, read_heads

BATCH_ROWS = 64
LEAST_STEPS = 200
RANDOM_LINES = 1000
MARK_SHIFTS = 1 << 16
"""Input dropout reads one random mask, from a different place at each step."""
PREDICTION_COST = 0.6
"""The time to predict a row, as a share of the time to train on one."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    units: Count = 32
    epochs: Positive = 4.0
    learning_rate: Positive = 0.03
    output_rate: float = 0.003
    input_dropout: Fraction = 0.5
    dropout: Fraction = 0.2
    rarity_power: float = 1.0
    longest: Count = 9
    most_ngrams: Count = 250_000


class Weights(Struct, frozen=True):
    table: np.ndarray
    """(n-grams in use, units), int8, in steps of `quantum`."""
    longest: int
    quantum: float
    output: np.ndarray
    """(units + 1, total width); the last line is the bias."""
    class_counts: tuple[int, ...]
    sharpness: float


def fit(job: Job[Ngrams], settings: Settings) -> Fit[Weights]:
    lines = tables.in_use(job.view, settings.most_ngrams, settings.longest)
    table, output = _train(job, settings, lines)
    quantum = float(max(table.max(), -table.min(), 1e-9)) / 127
    draft = Weights(np.rint(table / quantum).astype(np.int8), settings.longest, quantum, output, job.class_counts, 1.0)
    if not any(job.class_counts):
        return Fit(draft)
    scores = _scores(draft, job.view, job.valid)
    sharpness, held_out = choose_sharpness(job, partial(read_heads, scores, job.class_counts), 1.0)
    return Fit(replace(draft, sharpness=sharpness), held_out, {"sharpness": sharpness})


def predict(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    return read_heads(_scores(weights, view, rows), weights.class_counts, weights.sharpness)


def _scores(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    lines = tables.in_use(view, len(view.order), weights.longest)[: len(weights.table)]
    sums = tables.listed_sums(view, rows, lines, weights.table) * weights.quantum
    return np.maximum(sums * _factors(view, rows), 0) @ weights.output[:-1] + weights.output[-1]


def _factors(view: Ngrams, rows: np.ndarray) -> np.ndarray:
    return (view.offsets[rows + 1] - view.offsets[rows] + 1).astype(np.float32)[:, None] ** -0.5


def _errors(job: Job[Ngrams], rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The gradient of each row's loss by its scores."""
    errors = read_heads(scores, job.class_counts)
    for head, columns in enumerate(head_slices(job.class_counts)):
        if job.class_counts[head]:
            errors[np.arange(len(rows)), columns.start + job.targets[rows, head].astype(np.int64)] -= 1
        else:
            gaps = errors[:, columns.start] - job.targets[rows, head]
            errors[:, columns.start] = gaps if job.loss == "squared" else np.tanh(4 * gaps)
    return errors * job.weight[rows, None].astype(np.float32)


class _Trainer:
    def __init__(self, job: Job[Ngrams], settings: Settings, lines: np.ndarray, batch: int) -> None:
        self.job, self.settings, self.random = job, settings, np.random.default_rng(job.seed)
        units, lengths = tables.lanes_for(settings.units), np.diff(job.view.offsets)[job.train]
        self.table = np.zeros((lines[-1] + 1, units), np.float32)
        # Only common n-grams start at random: a rare one would never unlearn its noise.
        common = lines[:RANDOM_LINES]
        self.table[common] = self.random.normal(0, 0.05, (len(common), units))
        self.history = np.full((len(self.table), 2), [1 / (lengths.mean() * units + 1), 0], np.float32)
        self.history[lines, 1] = (tables.rarity(job.view, lines) / 5) ** settings.rarity_power
        self.output = np.zeros((units + 1, total_width(job.class_counts)), np.float32)
        self.output[:-1] = self.random.normal(0, units**-0.5, self.output[:-1].shape)
        self.output_energy, self.steps = np.zeros_like(self.output), 0
        self.offsets, self.kept = np.zeros(batch + 1, np.int64), np.empty(np.sort(lengths)[-batch:].sum() + 1, np.int32)
        self.marks = self.random.random(len(self.kept) + MARK_SHIFTS, np.float32) >= settings.input_dropout

    def step(self, rows: np.ndarray, rate: float) -> None:
        view, settings, output = self.job.view, self.settings, self.output
        marks = self.marks[self.random.integers(MARK_SHIFTS) :]
        kernels.thin(*tables.entries(view.offsets, view.listed, rows), len(self.table), marks, self.offsets, self.kept)
        sums = tables.row_sums(self.offsets, self.kept, np.arange(len(rows)), self.table)
        active = (sums > 0) & (self.random.random(sums.shape) >= settings.dropout)
        gates = active * (_factors(view, rows) / (1 - settings.input_dropout) / (1 - settings.dropout))
        hidden = sums * gates
        errors = _errors(self.job, rows, hidden @ output[:-1] + output[-1])
        slopes = errors @ output[:-1].T * gates
        steps = slopes * (-rate * settings.learning_rate)
        kernels.adagrad(self.offsets, self.kept, steps, np.square(slopes).mean(1), self.history, self.table)
        gradient = np.vstack([hidden.T @ errors, errors.sum(0)])
        self.steps += 1
        self.output_energy += (gradient**2 - self.output_energy) * max(0.01, 1 / self.steps)
        output -= rate * settings.output_rate * gradient / np.sqrt(self.output_energy + 1e-8)


def _train(job: Job[Ngrams], settings: Settings, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rate falls to zero at the last epoch or when the clock runs out, whichever is first."""
    batch = min(BATCH_ROWS, len(job.train))
    trainer, per_epoch = _Trainer(job, settings, lines, batch), len(job.train) // batch
    most_steps = max(math.ceil(settings.epochs * per_epoch), LEAST_STEPS)
    progress, began, order = 0.0, job.clock.elapsed(), job.train
    # Packing and unpacking the table take a few times as long as making it did.
    deadline = 0.9 * job.clock.seconds - min(3 * began, 0.4 * job.clock.seconds)
    for step in range(most_steps):
        order = order if step % per_epoch else trainer.random.permutation(job.train)
        trainer.step(order[step % per_epoch * batch :][:batch], 1 - progress)
        now, steps_left = job.clock.elapsed(), float(most_steps - step)
        if step > 8:
            affordable = (deadline - now) * (step + 1) / max(now - began, 1e-9)
            steps_left = min(steps_left, affordable - PREDICTION_COST * job.rows_to_predict / batch)
        if steps_left <= 1:
            break
        progress += (1 - progress) / steps_left
    return trainer.table[lines], trainer.output
