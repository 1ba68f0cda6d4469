"""Linear models on n-grams: one-against-rest SVMs with a squared hinge for classes, ridge regression for numbers.

A feature is an n-gram's presence, scaled by its rarity or by its naive Bayes log-ratio (Wang and Manning's NB-SVM).
"""

from functools import partial
from itertools import count

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from medalist.metrics.task import head_slices
from medalist.modalities.text.models import kernels, tables
from medalist.modalities.text.models.kernels import LANES
from medalist.modalities.text.views.ngrams import Ngrams
from medalist.training.bounds import Count, Positive
from medalist.training.clock import Clock
from medalist.training.job import Fit, Job
from medalist.training.readout import choose_sharpness, read_heads

USUAL_SHARPNESS = 3.0
PREDICTION_COST = 0.15
"""The time to predict a row, as a share of the time to train on one."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    cost: Positive = 1.0
    """The inverse of the penalty."""
    longest: Count = 9
    rarity_power: float = 1.0
    ratio_power: float = 0.0
    """The power of the naive Bayes log-ratio in a feature's value."""
    smoothing: Positive = 0.2
    passes: Count = 6


class Weights(Struct, frozen=True):
    table: np.ndarray
    """(n-grams in use, outputs), float16. Line 0 holds the intercepts."""
    rarity_power: float
    longest: int
    class_counts: tuple[int, ...]
    sharpness: float


def fit(job: Job[Ngrams], settings: Settings) -> Fit[Weights]:
    view, rows = job.view, job.train[job.weight[job.train] > 0]
    targets, signs = _outputs(job.targets[rows], job.class_counts)
    lines = tables.in_use(view, tables.most_lines(targets.shape[1]), settings.longest)
    table = np.empty((len(lines), targets.shape[1]), np.float16)
    blocks = [slice(first, first + LANES) for first in range(0, table.shape[1], LANES)]
    clock = job.clock.part(0.85 * len(rows) / (len(rows) + PREDICTION_COST * job.rows_to_predict))
    for done, block in enumerate(blocks):
        block_clock = clock.part(1 / (len(blocks) - done))
        table[:, block] = _solve(job, rows, targets[:, block], signs[:, block], lines, settings, block_clock)
    draft = Weights(table, settings.rarity_power, settings.longest, job.class_counts, USUAL_SHARPNESS)
    if not any(job.class_counts):
        return Fit(draft)
    scores = _scores(draft, view, job.valid)
    sharpness, held_out = choose_sharpness(job, partial(read_heads, scores, job.class_counts), USUAL_SHARPNESS)
    return Fit(replace(draft, sharpness=sharpness), held_out, {"sharpness": sharpness})


def predict(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    return read_heads(_scores(weights, view, rows), weights.class_counts, weights.sharpness)


def _outputs(targets: np.ndarray, class_counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """What each linear model learns, and the sign of its class (0 for a number). Two classes share one model."""
    columns = [
        head[:, None] if not classes else np.where(head[:, None] == np.arange(classes == 2, classes), 1, -1)
        for head, classes in zip(targets.T, class_counts, strict=True)
    ]
    signs = [column * bool(classes) for column, classes in zip(columns, class_counts, strict=True)]
    return np.hstack(columns, dtype=np.float32), np.hstack(signs, dtype=np.float32)


def _scores(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    lines = tables.in_use(view, len(view.order), weights.longest)[: len(weights.table)]
    squares = tables.rarity(view, lines) ** (2 * weights.rarity_power)
    sums = tables.listed_sums(view, rows, lines, np.column_stack([weights.table, squares]))
    margins = sums[:, :-1] / np.sqrt(sums[:, -1:] + 1) + weights.table[0]
    counts = weights.class_counts
    heads = [margins[:, at] for at in head_slices([1 if classes == 2 else classes for classes in counts])]
    return np.hstack(
        [np.hstack([-head, head]) / 2 if classes == 2 else head for head, classes in zip(heads, counts, strict=True)]
    )


def _solve(
    job: Job[Ngrams],
    rows: np.ndarray,
    targets: np.ndarray,
    signs: np.ndarray,
    lines: np.ndarray,
    settings: Settings,
    clock: Clock,
) -> np.ndarray:
    """The coefficients of up to eight models."""
    view, width = job.view, targets.shape[1]
    squares = tables.rarity(view, lines) ** (2 * settings.rarity_power)
    table = np.zeros((lines[-1] + 1, 2 * LANES), np.float32)
    # Until training starts, the first lane serves to measure each row's length.
    table[lines, 0] = squares
    table[lines, LANES : LANES + width] = squares[:, None] * _ratio_squares(view, rows, targets > 0, lines, settings)
    sums = tables.row_sums(view.offsets, view.listed, rows, table)
    factors = 1 / np.sqrt(sums[:, :1] + 1)
    norms = sums[:, LANES:] * factors**2
    typical = norms.mean(0) + 1e-6
    table[:, 0], table[0, LANES:] = 0, 0.1 * typical
    ridge = typical / (2 * settings.cost * job.weight[rows, None])
    parts = tables.in_lanes(targets), tables.in_lanes(signs), factors, ridge, norms + ridge + table[0, LANES:]
    problem = np.stack(np.broadcast_arrays(*parts), axis=1).astype(np.float32, order="C")
    duals, scratch = np.zeros((len(rows), LANES), np.float32), np.zeros(5 * LANES, np.float32)
    entries, random = tables.entries(view.offsets, view.listed, rows), np.random.default_rng(job.seed)
    for done in count(1):
        began = clock.elapsed()
        kernels.descend_dual(*entries, random.permutation(len(rows)), problem, duals, table, scratch)
        if done >= settings.passes or 2 * clock.elapsed() - began > clock.seconds:
            break
    return table[lines, :width]


def _ratio_squares(
    view: Ngrams, rows: np.ndarray, inside: np.ndarray, lines: np.ndarray, settings: Settings
) -> np.ndarray:
    """(n-grams, models): from how much likelier each n-gram is in the rows `inside` a model's class than outside."""
    if not settings.ratio_power:
        return np.ones((1, 1), np.float32)
    at, models = np.nonzero(np.column_stack([inside, np.ones(len(rows), bool)]))
    counts = tables.class_counts(view.offsets, view.listed, rows[at], models, inside.shape[1] + 1, lines[-1] + 1).take(
        lines, 1
    )
    within, outside = counts[:-1], counts[-1] - counts[:-1]
    balance = (within.sum(1, keepdims=True) + 1) / (outside.sum(1, keepdims=True) + 1)
    smoothing = settings.smoothing * 2 / (1 + balance)
    ratios = np.log((within / balance + smoothing) / (outside + smoothing))
    return (np.abs(ratios) ** (2 * settings.ratio_power)).T
