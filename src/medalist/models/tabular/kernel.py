"""Kernel ridge regression that learns how much each column matters, as recursive feature machines do.

After each fit, columns are stretched by the size of the fitted function's gradient along them, and it is fitted again.
"""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from scipy import linalg, optimize

from medalist.features.table.table import Table
from medalist.models.job import Fit, Job, choose_stage, row_losses
from medalist.models.tabular.design import Design, FeatureChoice, learn_design
from medalist.models.tabular.margins import from_margins

MOST_ROWS = 6000
CHUNK_ROWS = 2000
RIDGES = (1.0, 0.2, 0.03, 0.003)
Shape = Literal["laplace", "matern"]


class Settings(FeatureChoice, frozen=True):
    skip: tuple[str, ...] = ("cross", "aggregate")
    shape: Shape = "laplace"
    width: float = 3.0
    """The kernel's reach, in root-mean-square distances between rows."""
    passes: int = 3


class Weights(Struct, frozen=True):
    design: Design
    shape: Shape
    stretch: np.ndarray
    centres: np.ndarray
    duals: np.ndarray
    mean: np.ndarray
    classes: int


class _Trial(NamedTuple):
    weights: Weights
    chosen: dict[str, float]
    valid: np.ndarray
    loss: float


def fit(job: Job[Table], settings: Settings) -> Fit[Weights]:
    design, matrix = learn_design(job, settings, "smooth")
    kept = np.sort(np.random.default_rng(job.seed).permutation(len(matrix))[:MOST_ROWS])
    matrix, rows = matrix[kept], job.train[kept]
    goal = np.eye(job.classes, dtype=np.float32)[job.y[rows].astype(int)] if job.classes else job.targets[rows]
    mean, valid = goal.mean(0), design.matrix(job.view, job.valid)
    relevance = np.ones(matrix.shape[1], np.float32)
    ridges = RIDGES if len(valid) else (job.chosen.get("ridge", RIDGES[1]),)
    trials: list[_Trial] = []
    for done in range(1, round(job.chosen.get("passes", settings.passes)) + 1):
        began = job.clock.elapsed()
        stretch = relevance / (settings.width * np.sqrt(2 * (matrix * relevance).var(0).sum()) + 1e-9)
        centres = matrix * stretch
        gram = _similarity(_distances(centres, centres), settings.shape)
        near = _similarity(_distances(valid * stretch, centres), settings.shape)
        best: _Trial | None = None
        for ridge in ridges:
            duals = _solve(gram, ridge / job.weight[rows].clip(1e-3), goal - mean)
            sharpness = _sharpness(job, near @ duals + mean)
            weights = Weights(
                design, settings.shape, stretch, centres, duals * sharpness, mean * sharpness, job.classes
            )
            stage = _outputs(weights, near)
            chosen = {"ridge": ridge, "passes": done, "sharpness": sharpness}
            trials.append(_Trial(weights, chosen, stage, row_losses(job, job.valid, stage).sum()))
            if best and (trials[-1].loss > best.loss or job.clock.left() < 0.4 * job.clock.seconds):
                break
            best = trials[-1]
        assert best
        is_worse = best.loss > min(trial.loss for trial in trials)
        if is_worse or job.clock.left() < 1.5 * (job.clock.elapsed() - began) / len(ridges) ** 0.5:
            break
        # The first pass finds the penalty, and later ones keep it.
        ridges, relevance = (best.chosen["ridge"],), _relevance(best.weights) * stretch
    at, held_out = choose_stage(job, [trial.valid for trial in trials]) if len(valid) else (-1, None)
    return Fit(trials[at].weights, held_out, trials[at].chosen)


def predict(weights: Weights, view: Table, rows: np.ndarray) -> np.ndarray:
    # In single precision, a row's answer would vary in the fifth digit with its place in the batch.
    points, centres = (weights.design.matrix(view, rows) * weights.stretch).astype(float), weights.centres.astype(float)
    chunks = np.array_split(points, 1 + len(rows) // CHUNK_ROWS)
    return np.vstack([_outputs(weights, _similarity(_distances(chunk, centres), weights.shape)) for chunk in chunks])


def _outputs(weights: Weights, similarity: np.ndarray) -> np.ndarray:
    return from_margins(similarity @ weights.duals + weights.mean, weights.classes)


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = points @ (-2 * centres.T)
    squares += (points * points).sum(1)[:, None]
    squares += (centres * centres).sum(1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _similarity(distance: np.ndarray, shape: Shape) -> np.ndarray:
    decay = np.negative(distance)
    np.exp(decay, out=decay)
    if shape == "matern":
        decay *= 1 + distance
    return decay


def _solve(gram: np.ndarray, ridge: np.ndarray, goal: np.ndarray) -> np.ndarray:
    system = gram.copy()
    # The floor covers the rounding of float32 distances, which could make the system indefinite.
    system[np.diag_indices(len(gram))] += np.maximum(ridge, 1e-3)
    return linalg.cho_solve(linalg.cho_factor(system.T, overwrite_a=True, check_finite=False), goal, check_finite=False)


def _sharpness(job: Job[Table], scores: np.ndarray) -> float:
    """The factor that turns least-squares scores of classes into log odds."""
    if not job.classes or not len(job.valid):
        return job.chosen.get("sharpness", 4.0) if job.classes else 1.0

    def loss(log_factor: float) -> float:
        return row_losses(job, job.valid, from_margins(scores * np.exp(log_factor), job.classes)).mean()

    # The upper bound keeps a fold without mistakes from making the model certain.
    bounds = (np.log(2), np.log(8 * np.log(job.classes)))
    return float(np.exp(optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 0.05}).x))


def _relevance(weights: Weights) -> np.ndarray:
    """The root-mean-square gradient of the fitted function along each column, at a sample of the rows."""
    centres, sample = weights.centres, weights.centres[:: 1 + len(weights.centres) // 1200]
    distance = _distances(sample, centres)
    slope = np.exp(-distance)
    if weights.shape == "laplace":
        slope *= (distance > 1e-2) / (distance + 1e-9)
    squares = np.zeros(centres.shape[1], np.float32)
    for dual in weights.duals.T[:: 1 + weights.duals.shape[1] // 16]:
        gradient = slope @ (centres * dual[:, None]) - (slope @ dual)[:, None] * sample
        squares += (gradient * gradient).mean(0)
    return np.sqrt(squares) + 1e-12
