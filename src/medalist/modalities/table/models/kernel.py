"""Kernel ridge regression that learns how much each column matters, as recursive feature machines do.

After each fit, columns are stretched by the size of the fitted function's gradient along them, and it is fitted again.
On a larger table, a sample settles the stretch and the penalty, and all rows are then fitted once.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy import optimize

from medalist.features.table import FeatureTable
from medalist.modalities.table.models.cells import Cell, Cut, apply_cells, fit_cells, solve
from medalist.modalities.table.models.design import Design, FeatureChoice, learn_design
from medalist.modalities.table.models.margins import from_margins
from medalist.modalities.table.models.similarity import Shape, distances, mean_gradients, similarity
from medalist.training.bounds import Count, Positive
from medalist.training.job import Fit, Job, choose_stage, row_losses

MOST_ROWS = 50_000
MOST_SEARCHED_ROWS = 2000
SAMPLED_ROWS, JUDGING_ROWS, GRADIENT_ROWS = 1500, 1000, 700
CELL_ROWS = (600, 4000)
PRUNED_SHARE = 0.005
RARE_SHARE = 0.03
RIDGES = (1.0, 0.2, 0.03, 0.003)


class Settings(FeatureChoice, frozen=True):
    skip: tuple[str, ...] = ("cross", "aggregate")
    shape: Shape = "laplace"
    width: Positive = 3.0
    """The kernel's reach, in typical distances between rows."""
    passes: Count = 3


class Weights(Struct, frozen=True):
    design: Design
    shape: Shape
    stretch: np.ndarray
    cells: Cell | Cut
    mean: np.ndarray
    sharpness: float
    classes: int


class _Trial(NamedTuple):
    stretch: np.ndarray
    cell: Cell
    ridge: float
    passes: int
    sharpness: float
    valid: np.ndarray
    loss: float


def fit(job: Job[FeatureTable], settings: Settings) -> Fit[Weights]:
    design, matrix = learn_design(job, settings, "smooth")
    kept = np.random.default_rng(job.seed).permutation(len(matrix))[:MOST_ROWS]
    matrix, job = matrix[kept], replace(job, train=job.train[kept])
    mean = _goal(job, job.train).mean(0)
    if len(matrix) > MOST_SEARCHED_ROWS:
        trial, cells = _fit_many_rows(job, matrix, mean, settings)
        return Fit(Weights(design, settings.shape, trial.stretch, cells, mean, trial.sharpness, job.classes))
    trials = _search(job, matrix, design.matrix(job.view, job.valid), mean, settings)
    at, held_out = choose_stage(job, [trial.valid for trial in trials]) if len(job.valid) else (-1, None)
    stretch, cell, ridge, passes, sharpness, *_ = trials[at]
    chosen = {"ridge": ridge, "passes": passes, "sharpness": sharpness}
    return Fit(Weights(design, settings.shape, stretch, cell, mean, sharpness, job.classes), held_out, chosen)


def predict(weights: Weights, view: FeatureTable, rows: np.ndarray) -> np.ndarray:
    # In single precision, a row's answer would vary in the fifth digit with its place in the batch.
    points = _stretched(weights.design.matrix(view, rows), weights.stretch).astype(float)
    scores = apply_cells(weights.cells, points, weights.shape, len(weights.mean)) + weights.mean
    return from_margins(scores * weights.sharpness, weights.classes)


def _fit_many_rows(
    job: Job[FeatureTable], matrix: np.ndarray, mean: np.ndarray, settings: Settings
) -> tuple[_Trial, Cell | Cut]:
    """The search is judged on a part of the training rows, so that it cannot flatter the validation."""
    by_part = np.argsort(job.parts[job.train], kind="stable")
    judged, sample = (_rare_classes_early(job, np.sort(rows)) for rows in np.split(by_part, [len(matrix) // 5]))
    judged, sample = judged[:JUDGING_ROWS], sample[:SAMPLED_ROWS]
    inner = replace(job, train=job.train[sample], valid=job.train[judged], chosen={}, clock=job.clock.part(0.6))
    trials = _search(inner, matrix[sample], matrix[judged], mean, settings)
    best = min(trials, key=lambda trial: trial.loss)
    # A row costs about its cell's size to the power of 1.5, and predicting it half as much.
    work = inner.clock.elapsed() / len(trials) * (len(matrix) + job.rows_to_predict / 2) / SAMPLED_ROWS
    cell_rows = int(np.clip(SAMPLED_ROWS * (max(job.clock.left(), 0) / (work + 1e-9)) ** (2 / 3), *CELL_ROWS))
    ridge, goal = best.ridge / job.weight[job.train].clip(1e-3), _goal(job, job.train) - mean
    return best, fit_cells(_stretched(matrix, best.stretch), ridge, goal, settings.shape, cell_rows)


def _rare_classes_early(job: Job[FeatureTable], places: np.ndarray) -> np.ndarray:
    """Shuffled places in `job.train`, reordered so that the first of them hold some rows of every class."""
    labels = job.y[job.train[places]].astype(int) if job.classes else np.zeros(len(places), int)
    shares = np.minimum(np.bincount(labels) / len(labels), RARE_SHARE)
    return places[np.argsort(np.arange(len(places)) * shares[labels], kind="stable")]


def _search(
    job: Job[FeatureTable], matrix: np.ndarray, valid: np.ndarray, mean: np.ndarray, settings: Settings
) -> list[_Trial]:
    goal, shape = _goal(job, job.train) - mean, settings.shape
    relevance = np.ones(matrix.shape[1], np.float32)
    ridges: tuple[float, ...] = RIDGES if len(valid) else (job.chosen.get("ridge", RIDGES[1]),)
    trials: list[_Trial] = []
    most_passes = round(job.chosen.get("passes", settings.passes))
    for passes in range(1, most_passes + 1):
        began, probe = job.clock.elapsed(), _stretched(matrix[:300], relevance)
        reach = settings.width * float(np.sqrt(np.square(distances(probe, probe, shape)).mean()))
        stretch = relevance / (reach or 1)
        centres = _stretched(matrix, stretch)
        gram, near = similarity(centres, centres, shape), similarity(_stretched(valid, stretch), centres, shape)
        best: _Trial | None = None
        for ridge in ridges:
            duals = solve(gram.copy(), ridge / job.weight[job.train].clip(1e-3), goal)
            sharpness = _sharpness(job, scores := near @ duals + mean)
            stage = from_margins(scores * sharpness, job.classes)
            loss = row_losses(job, job.valid, stage) @ job.weight[job.valid]
            trials.append(_Trial(stretch, Cell(centres, duals), ridge, passes, sharpness, stage, loss))
            if best and (loss > best.loss or job.clock.left() < 0.3 * job.clock.seconds):
                break
            best = trials[-1]
        assert best
        is_late = job.clock.left() < 1.5 * (job.clock.elapsed() - began) / len(ridges) ** 0.5
        if is_late or passes == most_passes or best.loss > min(trial.loss for trial in trials):
            break
        # Once the columns that matter are stretched, another penalty may suit.
        ridges = (2 * best.ridge, best.ridge / 2) if len(ridges) > 2 else (best.ridge,)
        duals = best.cell.duals[:, : 1 if job.classes == 2 else None : 1 + job.classes // 12]
        relevance = stretch.copy()
        relevance[stretch > 0] *= mean_gradients(centres[:GRADIENT_ROWS], centres, duals, shape)
        if not relevance.any():
            break
        relevance = _pruned(relevance / relevance.max(), matrix, shape)
    return trials


def _stretched(matrix: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    return matrix[:, stretch > 0] * stretch[stretch > 0]


def _pruned(relevance: np.ndarray, matrix: np.ndarray, shape: Shape) -> np.ndarray:
    """Without the columns, often most of them, that add next to nothing to the distances."""
    parts = (relevance * matrix.std(0)) ** (1 if shape == "manhattan" else 2)
    order = np.argsort(parts, kind="stable")
    return relevance * (parts[order].cumsum() >= PRUNED_SHARE * parts.sum())[order.argsort()]


def _goal(job: Job[FeatureTable], rows: np.ndarray) -> np.ndarray:
    return np.eye(job.classes, dtype=np.float32)[job.y[rows].astype(int)] if job.classes else job.targets[rows]


def _sharpness(job: Job[FeatureTable], scores: np.ndarray) -> float:
    """The factor that turns least-squares scores of classes into log odds."""
    if not job.classes or not len(job.valid):
        return job.chosen.get("sharpness", 4.0) if job.classes else 1.0

    def loss(log_factor: float) -> float:
        return row_losses(job, job.valid, from_margins(scores * np.exp(log_factor), job.classes)).mean()

    # The upper bound keeps a fold without mistakes from making the model certain.
    bounds = (np.log(2), np.log(8 * np.log(job.classes)))
    return float(np.exp(optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 0.05}).x))
