"""The arithmetic of each metric, for one head. Every function takes row weights.

These agree with scikit-learn's, whose import alone would take a second from the process that keeps the deadline.
"""

from collections.abc import Callable

import numpy as np

SMALLEST_PROBABILITY = 1e-15


def confusion(truth: np.ndarray, choices: np.ndarray, weight: np.ndarray, classes: int) -> np.ndarray:
    """Weighted counts with a row for each true class. Threshold searches score thousands of these."""
    cells = truth.astype(np.int64) * classes + choices
    return np.bincount(cells, weight, classes * classes).reshape(classes, classes)


def accuracy(counts: np.ndarray) -> float:
    return np.trace(counts) / counts.sum()


def f1_macro(counts: np.ndarray) -> float:
    sizes = counts.sum(0) + counts.sum(1)
    return (2 * np.diag(counts)[sizes > 0] / sizes[sizes > 0]).mean()


def f1(counts: np.ndarray) -> float:
    if len(counts) > 2:
        return f1_macro(counts)
    return _ratio(2 * counts[1, 1], counts[1].sum() + counts[:, 1].sum())


def mcc(counts: np.ndarray) -> float:
    true, chosen, total = counts.sum(1), counts.sum(0), counts.sum()
    spread = np.sqrt(max((total**2 - chosen @ chosen) * (total**2 - true @ true), 0))
    return _ratio(np.trace(counts) * total - true @ chosen, spread)


def qwk(counts: np.ndarray) -> float:
    ranks = np.arange(len(counts))
    penalty = (ranks[:, None] - ranks) ** 2
    by_chance = (penalty * np.outer(counts.sum(1), counts.sum(0))).sum() / counts.sum()
    return _ratio(by_chance - (penalty * counts).sum(), by_chance)


def log_loss(truth: np.ndarray, probabilities: np.ndarray, weight: np.ndarray) -> float:
    right = probabilities[np.arange(len(truth)), truth.astype(np.int64)]
    return np.average(-np.log(np.maximum(right, SMALLEST_PROBABILITY)), weights=weight)


def auc(truth: np.ndarray, probabilities: np.ndarray, weight: np.ndarray) -> float:
    return _one_against_rest(_area_under_roc, truth, probabilities, weight)


def gini(truth: np.ndarray, probabilities: np.ndarray, weight: np.ndarray) -> float:
    return 2 * auc(truth, probabilities, weight) - 1


def average_precision(truth: np.ndarray, probabilities: np.ndarray, weight: np.ndarray) -> float:
    return _one_against_rest(_area_under_precision, truth, probabilities, weight)


def best_columns(scores: np.ndarray, top: int) -> np.ndarray:
    """Each row's `top` highest, the earlier first where they tie. Far quicker than sorting many classes."""
    left, best = scores.astype(np.float64), []
    for _ in range(min(top, scores.shape[1])):
        best.append(left.argmax(1))
        left[np.arange(len(left)), best[-1]] = -np.inf
    return np.column_stack(best)


def mean_average_precision(relevant: np.ndarray, scores: np.ndarray, weight: np.ndarray, top: int) -> float:
    """MAP@`top`, where `relevant` marks each row's true labels."""
    hits = np.take_along_axis(relevant, best_columns(scores, top), axis=1)
    precision = hits * hits.cumsum(1) / np.arange(1, hits.shape[1] + 1)
    return np.average(precision.sum(1) / relevant.sum(1).clip(1, top), weights=weight)


def rmse(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    return np.sqrt(np.average((truth - values) ** 2, weights=weight))


def rmsle(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    return rmse(np.log1p(truth), np.log1p(values), weight)


def mae(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    return np.average(np.abs(truth - values), weights=weight)


def mape(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    """As a fraction. Rows whose truth is 0 have no percentage error and are left out."""
    defined = truth != 0
    return _ratio(weight[defined] @ np.abs(1 - values[defined] / truth[defined]), weight[defined].sum())


def smape(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    size = np.abs(truth) + np.abs(values)
    return np.average(2 * np.abs(truth - values) / np.where(size > 0, size, 1), weights=weight)


def r2(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    variance = np.average((truth - np.average(truth, weights=weight)) ** 2, weights=weight)
    return _ratio(variance - rmse(truth, values, weight) ** 2, variance)


def pearson(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    covariance = np.cov(truth, values, aweights=weight, ddof=0)
    return _ratio(covariance[0, 1], np.sqrt(covariance[0, 0] * covariance[1, 1]))


def spearman(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    return pearson(_ranks(truth), _ranks(values), weight)


def _ranks(values: np.ndarray) -> np.ndarray:
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[level]


def _one_against_rest(
    area: Callable[[np.ndarray, np.ndarray], float], truth: np.ndarray, probabilities: np.ndarray, weight: np.ndarray
) -> float:
    """The mean `area` over classes, given the weight of hits and of misses at each distinct score, highest first."""
    present = np.unique(truth[weight > 0]).astype(np.int64)
    if len(present) < 2:
        return np.nan
    areas = []
    for label in [1] if probabilities.shape[1] == 2 else present:
        _, level = np.unique(-probabilities[:, label], return_inverse=True)
        areas.append(area(np.bincount(level, weight * (truth == label)), np.bincount(level, weight * (truth != label))))
    return float(np.mean(areas))


def _area_under_roc(hits: np.ndarray, misses: np.ndarray) -> float:
    return misses @ (hits.cumsum() - hits / 2) / (hits.sum() * misses.sum())


def _area_under_precision(hits: np.ndarray, misses: np.ndarray) -> float:
    return hits @ (hits.cumsum() / (hits + misses).cumsum().clip(1e-12)) / hits.sum()


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0
