"""Kernel ridge regression that learns how much each column matters, as recursive feature machines do.

After each fit, columns are stretched by the size of the fitted function's gradient along them, and it is fitted again.
"""

from typing import Literal

import numpy as np
from msgspec import Struct
from scipy import linalg, optimize

from medalist.features.table.table import Table
from medalist.models.job import Fit, Job, choose_stage, row_losses
from medalist.models.tabular.design import Design, FeatureChoice, learn_design
from medalist.models.tabular.margins import from_margins

MOST_ROWS = 6000
CHUNK_ROWS = 2000
Shape = Literal["laplace", "matern"]


class Settings(FeatureChoice, frozen=True):
    skip: tuple[str, ...] = ("cross", "aggregate")
    shape: Shape = "laplace"
    width: float = 3.0
    """The kernel's reach, in root-mean-square distances between rows."""
    passes: int = 3
    ridge: float = 0.03


class Weights(Struct, frozen=True):
    design: Design
    shape: Shape
    stretch: np.ndarray
    centres: np.ndarray
    duals: np.ndarray
    mean: np.ndarray
    classes: int


def fit(job: Job[Table], settings: Settings) -> Fit[Weights]:
    design, matrix = learn_design(job, settings, "smooth")
    kept = np.random.default_rng(job.seed).permutation(len(matrix))[:MOST_ROWS]
    matrix, rows = matrix[kept], job.train[kept]
    goal = np.eye(job.classes, dtype=np.float32)[job.y[rows].astype(int)] if job.classes else job.targets[rows]
    mean, valid = goal.mean(0), design.matrix(job.view, job.valid)
    relevance = np.ones(matrix.shape[1], np.float32)
    ridge = job.chosen.get("ridge", settings.ridge)
    path: list[tuple[Weights, dict[str, float]]] = []
    stages: list[np.ndarray] = []
    for done in range(1, round(job.chosen.get("passes", settings.passes)) + 1):
        began = job.clock.elapsed()
        stretch = relevance / (settings.width * np.sqrt(2 * (matrix * relevance).var(0).sum()) + 1e-9)
        centres = matrix * stretch
        distance = _distances(centres, centres)
        gram = _similarity(distance, settings.shape)
        near = _similarity(_distances(valid * stretch, centres), settings.shape)
        # The first pass also finds the penalty; later ones keep it, at a third of the cost.
        ridges = [ridge * factor for factor in ((0.1, 1, 6) if done == 1 and len(valid) else (1,))]
        trials = []
        for trial in ridges:
            duals = _solve(gram, trial / job.weight[rows].clip(1e-3), goal - mean)
            sharpness = _sharpness(job, near @ duals + mean)
            trials.append(duals)
            weights = Weights(
                design, settings.shape, stretch, centres, duals * sharpness, mean * sharpness, job.classes
            )
            path.append((weights, {"ridge": trial, "passes": done, "sharpness": sharpness}))
            stages += [_outputs(weights, near)] if len(valid) else []
        best = int(np.argmin([row_losses(job, job.valid, stage).sum() for stage in stages[-len(ridges) :]] or [0]))
        ridge = ridges[best]
        if job.clock.left() < 2 * (job.clock.elapsed() - began) / len(ridges) ** 0.5:
            break
        relevance = _relevance(centres, distance, gram, trials[best], settings.shape) * stretch
    best, held_out = choose_stage(job, stages) if len(valid) else (-1, None)
    return Fit(path[best][0], held_out, path[best][1])


def predict(weights: Weights, view: Table, rows: np.ndarray) -> np.ndarray:
    chunks = np.array_split(weights.design.matrix(view, rows) * weights.stretch, 1 + len(rows) // CHUNK_ROWS)
    return np.vstack(
        [_outputs(weights, _similarity(_distances(chunk, weights.centres), weights.shape)) for chunk in chunks]
    )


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


def _relevance(
    centres: np.ndarray, distance: np.ndarray, gram: np.ndarray, duals: np.ndarray, shape: Shape
) -> np.ndarray:
    """The root-mean-square gradient of the fitted function along each column, at a sample of the rows."""
    sample = slice(0, 1000)
    near = distance[sample]
    slope = gram[sample] / (1 + near) if shape == "matern" else np.where(near > 1e-2, gram[sample] / (near + 1e-9), 0)
    squares = np.zeros(centres.shape[1], np.float32)
    for dual in duals.T[:: 1 + duals.shape[1] // 16]:
        gradient = slope @ (centres * dual[:, None]) - (slope @ dual)[:, None] * centres[sample]
        squares += (gradient * gradient).mean(0)
    return np.sqrt(squares) + 1e-12
