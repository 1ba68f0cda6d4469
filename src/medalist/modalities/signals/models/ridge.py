"""Ridge regression on many features: one linear system serves every class and head."""

from itertools import product
from typing import Any

import numpy as np
from msgspec import Struct
from scipy.linalg import cho_factor, cho_solve

from medalist.training.job import Fit, Job, choose_stage
from medalist.training.readout import read_heads, spread_targets

PENALTIES = (0.01, 0.08, 0.6, 5.0)
SHARPNESSES = (3.0, 6.0, 12.0, 24.0)
"""Factors that turn least-squares scores of classes into log odds."""
MOST_DEVIATIONS = 5
MOST_ROWS = 25_000
"""Callers sample larger data, so that its features fit in memory."""


class Ridge(Struct, frozen=True):
    mean: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    sharpness: float
    class_counts: tuple[int, ...]

    def predict(self, features: np.ndarray) -> np.ndarray:
        scores = _standardised(features, self.mean, self.scale) @ self.coefficients + self.intercepts
        return read_heads(scores, self.class_counts, self.sharpness)


def fit_ridge(job: Job[Any], rows: np.ndarray, features: np.ndarray, valid: np.ndarray) -> Fit[Ridge]:
    """`features` are those of `rows`, and `valid` those of `job.valid`."""
    mean, spread = features.mean(0), features.std(0)
    scale = (1 / (spread + 0.01 * spread.mean() + 1e-12)).astype(np.float32)
    goals = spread_targets(job, rows)
    intercepts, roots = np.average(goals, 0, job.weight[rows]), np.sqrt(job.weight[rows])[:, None]
    matrix, goals = _standardised(features, mean, scale), (goals - intercepts) * roots
    matrix *= roots
    is_wide = len(rows) < matrix.shape[1]
    gram, right = (matrix @ matrix.T, goals) if is_wide else (matrix.T @ matrix, matrix.T @ goals)

    def coefficients(penalty: float) -> np.ndarray:
        system = gram.copy()
        # The second term outweighs rounding, which would make a large system indefinite.
        system[np.diag_indices(len(gram))] += penalty + 1e-6 * gram.trace()
        solution = cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), right, check_finite=False)
        return matrix.T @ solution if is_wide else solution

    if not len(job.valid):
        penalty, sharpness = job.chosen.get("penalty", PENALTIES[1]), job.chosen.get("sharpness", SHARPNESSES[1])
        return Fit(Ridge(mean, scale, coefficients(penalty), intercepts, sharpness, job.class_counts))
    solved = {penalty: coefficients(penalty) for penalty in PENALTIES}
    scores = {penalty: _standardised(valid, mean, scale) @ each + intercepts for penalty, each in solved.items()}
    choices = list(product(PENALTIES, SHARPNESSES if any(job.class_counts) else [1.0]))
    best, held_out = choose_stage(job, [read_heads(scores[each], job.class_counts, sharp) for each, sharp in choices])
    penalty, sharpness = choices[best]
    ridge = Ridge(mean, scale, solved[penalty], intercepts, sharpness, job.class_counts)
    return Fit(ridge, held_out, {"penalty": penalty, "sharpness": sharpness})


def _standardised(features: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Rows have a length near 1, so that a penalty means the same for any number of features."""
    matrix = features - mean
    matrix *= scale
    matrix.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=matrix)
    matrix /= np.float32(len(mean) ** 0.5)
    return matrix
