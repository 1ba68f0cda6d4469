"""The arithmetic of each metric, for one head. Every function takes row weights.

These agree with scikit-learn's, whose import alone would take a second from the process that keeps the deadline.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SMALLEST_PROBABILITY = 1e-15
IOU_THRESHOLDS = np.arange(50, 100, 5) / 100


class Confusion(NamedTuple):
    """Pairs of a true and a chosen class, with their weights. A full matrix of many classes would not fit in memory."""

    truth: np.ndarray
    choices: np.ndarray
    weight: np.ndarray
    classes: int

    def totals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each class: the weight that is rightly given it, that has it, and that is given it."""
        right = np.bincount(self.truth, self.weight * (self.truth == self.choices), self.classes)
        true, chosen = (np.bincount(labels, self.weight, self.classes) for labels in (self.truth, self.choices))
        return right, true, chosen


def confusion(truth: np.ndarray, choices: np.ndarray, weight: np.ndarray, classes: int) -> Confusion:
    """Threshold searches score thousands of these, so rows of the same pair are summed where the pairs are fewer."""
    if classes**2 > len(truth):
        return Confusion(truth.astype(np.int64), choices.astype(np.int64), weight, classes)
    cells = np.bincount(truth.astype(np.int64) * classes + choices, weight, classes**2)
    pairs = np.arange(classes**2)
    return Confusion(pairs // classes, pairs % classes, cells, classes)


def accuracy(counts: Confusion) -> float:
    return counts.weight[counts.truth == counts.choices].sum() / counts.weight.sum()


def f1_macro(counts: Confusion) -> float:
    right, true, chosen = counts.totals()
    sizes = true + chosen
    return (2 * right[sizes > 0] / sizes[sizes > 0]).mean()


def f1(counts: Confusion) -> float:
    if counts.classes > 2:
        return f1_macro(counts)
    right, true, chosen = counts.totals()
    return _ratio(2 * right[1], true[1] + chosen[1])


def mcc(counts: Confusion) -> float:
    (right, true, chosen), total = counts.totals(), counts.weight.sum()
    spread = np.sqrt(max((total**2 - chosen @ chosen) * (total**2 - true @ true), 0))
    return _ratio(right.sum() * total - true @ chosen, spread)


def kappa(counts: Confusion) -> float:
    (right, true, chosen), total = counts.totals(), counts.weight.sum()
    return _ratio(right.sum() * total - true @ chosen, total**2 - true @ chosen)


def linear_kappa(counts: Confusion) -> float:
    return _weighted_kappa(counts, power=1)


def qwk(counts: Confusion) -> float:
    return _weighted_kappa(counts, power=2)


def _weighted_kappa(counts: Confusion, power: int) -> float:
    _, true, chosen = counts.totals()
    distances = np.abs(np.arange(1 - counts.classes, counts.classes))
    by_chance = np.convolve(true, chosen[::-1]) @ distances**power / true.sum()
    return _ratio(by_chance - counts.weight @ np.abs(counts.truth - counts.choices) ** power, by_chance)


def f1_of_sets(truth: np.ndarray, given: np.ndarray, weight: np.ndarray) -> float:
    """The mean over rows, from (rows, labels) marks. Two empty sets agree."""
    sizes = truth.sum(1) + given.sum(1)
    return np.average(np.where(sizes > 0, 2 * (truth & given).sum(1) / sizes.clip(1), 1), weights=weight)


def equal_sets(truth: np.ndarray, given: np.ndarray, weight: np.ndarray) -> float:
    return np.average((truth == given).all(1), weights=weight)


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
    return pearson(_ranks(truth, weight), _ranks(values, weight), weight)


def gini_of_numbers(truth: np.ndarray, values: np.ndarray, weight: np.ndarray) -> float:
    """The area between the Lorenz curve and the diagonal, as a part of that of the perfect order."""
    gaps = weight * (truth - np.average(truth, weights=weight))
    return _ratio(gaps @ _ranks(values, weight), gaps @ _ranks(truth, weight))


def jaccard(shared: np.ndarray, true: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Of each answer, from the sizes of what it shares with the truth, of that and of itself. Two empty ones agree."""
    return np.where(true + given > 0, shared / np.maximum(true + given - shared, 1), 1)


def dice(shared: np.ndarray, true: np.ndarray, given: np.ndarray) -> np.ndarray:
    return np.where(true + given > 0, 2 * shared / np.maximum(true + given, 1), 1)


def iou_precision(shared: np.ndarray, true: np.ndarray, given: np.ndarray) -> np.ndarray:
    return np.searchsorted(IOU_THRESHOLDS, jaccard(shared, true, given)) / len(IOU_THRESHOLDS)


def _ranks(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    level = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(level, weight)
    return (sizes.cumsum() - sizes / 2)[level]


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
