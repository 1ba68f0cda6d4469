"""Kernel ridge regression on a frozen encoder's vectors: one linear system serves every class and head."""

from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct, structs
from scipy.linalg import cho_factor, cho_solve

from medalist.features.view import Embedding
from medalist.storage import row_chunks
from medalist.training.bounds import Count, Positive
from medalist.training.job import Fit, Job, choose_stage
from medalist.training.pretrained.heads import MOST_KERNEL_ROWS
from medalist.training.readout import choose_sharpness, read_heads, spread_targets

RIDGES = (0.015, 0.3)
USUAL_SHARPNESS = 10.0
FEWEST_ROWS, TIMED_ROWS = 1000, 500


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    gamma: Positive = 1.0
    """Of the Gaussian kernel, in units of the mean squared distance between rows."""
    last_layer: bool = False
    """Of vectors from several of the encoder's layers, read only that one's."""
    most_rows: Count = MOST_KERNEL_ROWS
    """Memory grows with the square of this."""


class Weights(Struct, frozen=True):
    centre: np.ndarray
    scale: np.ndarray
    support: np.ndarray
    """float16 points."""
    duals: np.ndarray
    mean: np.ndarray
    class_counts: tuple[int, ...]
    sharpness: float = USUAL_SHARPNESS

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        support = self.support.astype(np.float32)
        chunks = (vectors[chunk, : len(self.centre)] for chunk in row_chunks(len(vectors), len(support) // 2 + 1))
        return self.mean + np.vstack(
            [_kernel((each - self.centre) * self.scale, support) @ self.duals for each in chunks]
        )

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return read_heads(scores, self.class_counts, self.sharpness)


def fit(job: Job[Any], settings: Settings) -> Fit[Weights]:
    rows = np.random.default_rng(job.seed).permutation(job.train)[: settings.most_rows]
    vectors = job.view.vectors[rows, : job.view.last_layer if settings.last_layer else None].astype(np.float32)
    count = _affordable_rows(job, vectors)
    rows, vectors = rows[:count], vectors[:count]
    centre, spread = vectors.mean(0), vectors.std(0)
    scale = np.sqrt(settings.gamma / max(int(np.count_nonzero(spread)), 1), dtype=np.float32) / np.where(
        spread, spread, np.inf
    )
    support = ((vectors - centre) * scale).astype(np.float16)
    goal, points = spread_targets(job, rows), support.astype(np.float32)
    gram, mean = _kernel(points, points), goal.mean(0)

    def solved(ridge: float) -> np.ndarray:
        system = gram.copy()
        system[np.diag_indices(len(rows))] += ridge / job.weight[rows].clip(1e-3, 5)
        return cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), goal - mean, check_finite=False)

    if not len(job.valid):
        duals = solved(job.chosen.get("ridge", RIDGES[0]))
        sharpness = job.chosen.get("sharpness", USUAL_SHARPNESS)
        return Fit(Weights(centre, scale, support, duals, mean, job.class_counts, sharpness))
    duals = np.hstack([solved(ridge) for ridge in RIDGES])
    together = Weights(centre, scale, support, duals, np.tile(mean, len(RIDGES)), job.class_counts)
    scores = np.hsplit(together.scores(job.view.vectors[job.valid]), len(RIDGES))
    tuned = [choose_sharpness(job, partial(read_heads, each, job.class_counts), USUAL_SHARPNESS) for each in scores]
    best, held_out = choose_stage(job, [np.asarray(honest) for _, honest in tuned])
    weights = structs.replace(together, duals=np.hsplit(duals, len(RIDGES))[best], mean=mean, sharpness=tuned[best][0])
    return Fit(weights, held_out, {"ridge": RIDGES[best], "sharpness": weights.sharpness})


def predict(weights: Weights, view: Embedding, rows: np.ndarray) -> np.ndarray:
    chunks = row_chunks(len(rows), view.vectors.shape[1] // 4 + 1)
    return weights.predictions(np.vstack([weights.scores(view.vectors[rows[chunk]]) for chunk in chunks]))


def _kernel(points: np.ndarray, support: np.ndarray) -> np.ndarray:
    exponents = points @ support.T
    exponents -= np.einsum("ij,ij->i", points, points)[:, None] / 2
    exponents -= np.einsum("ij,ij->i", support, support) / 2
    return np.exp(exponents, out=exponents)


def _affordable_rows(job: Job[Any], vectors: np.ndarray) -> int:
    if len(vectors) <= FEWEST_ROWS:
        return len(vectors)
    began, sample = job.clock.elapsed(), vectors[:TIMED_ROWS]
    _ = sample @ vectors[:FEWEST_ROWS].T
    seconds_a_product = (job.clock.elapsed() - began) / (sample.size * FEWEST_ROWS)
    counts = np.arange(FEWEST_ROWS, len(vectors) + 1.0)
    products = counts * (counts / 2 + job.rows_to_predict) * vectors.shape[1] + len(RIDGES) * counts**3 / 4
    return int(counts[(counts == FEWEST_ROWS) | (products * seconds_a_product < job.clock.left())].max())
