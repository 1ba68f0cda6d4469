"""The arithmetic of each metric, for one head. Every function takes row weights."""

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
    return _one_against_rest("roc_auc_score", truth, probabilities, weight)


def gini(truth: np.ndarray, probabilities: np.ndarray, weight: np.ndarray) -> float:
    return 2 * auc(truth, probabilities, weight) - 1


def average_precision(truth: np.ndarray, probabilities: np.ndarray, weight: np.ndarray) -> float:
    return _one_against_rest("average_precision_score", truth, probabilities, weight)


def mean_average_precision(relevant: np.ndarray, scores: np.ndarray, weight: np.ndarray, top: int) -> float:
    """MAP@`top`, where `relevant` marks each row's true labels."""
    hits = np.take_along_axis(relevant, np.argsort(-scores, axis=1, kind="stable")[:, :top], axis=1)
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
    from scipy.stats import rankdata  # Slow to import, and `inspect` scores nothing.

    return pearson(rankdata(truth), rankdata(values), weight)


def _one_against_rest(name: str, truth: np.ndarray, probabilities: np.ndarray, weight: np.ndarray) -> float:
    from sklearn import metrics  # Slow to import, and `inspect` scores nothing.

    present = np.unique(truth).astype(np.int64)
    if len(present) < 2:
        return np.nan
    positives = [1] if probabilities.shape[1] == 2 else present
    score = getattr(metrics, name)
    return np.mean([score(truth == label, probabilities[:, label], sample_weight=weight) for label in positives])


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else 0.0
