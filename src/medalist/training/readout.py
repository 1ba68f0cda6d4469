"""From a model's class scores to calibrated probabilities; and numbers as classes, for models that only count."""

from collections.abc import Callable
from typing import Any

import numpy as np

from medalist.metrics.task import head_slices, softmax
from medalist.training.job import Job, choose_stage

NUMBER_BINS = 6


def as_classes(job: Job[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The training rows that have weight, their labels and, for a number, the mean of each of its bins."""
    rows = job.train[job.weight[job.train] > 0]
    targets = job.y[rows]
    if job.classes:
        return rows, targets.astype(np.int64), None
    edges = np.quantile(targets, np.arange(1, NUMBER_BINS) / NUMBER_BINS)
    # A value that lies on an edge, as a common one does, gets a bin of its own.
    bins = np.searchsorted(edges, targets) + np.searchsorted(edges, targets, "right")
    labels = np.unique(bins, return_inverse=True)[1]
    return rows, labels, np.bincount(labels, targets * job.weight[rows]) / np.bincount(labels, job.weight[rows])


def spread_targets(job: Job[Any], rows: np.ndarray) -> np.ndarray:
    """The targets laid out as predictions are, for least squares."""
    heads = zip(job.targets[rows].T[..., None], job.class_counts, strict=True)
    return np.hstack([y == np.arange(count) if count else y for y, count in heads], dtype=np.float32)


def log_prior(labels: np.ndarray, weight: np.ndarray, classes: int) -> np.ndarray:
    masses = np.bincount(labels, weight, classes) + 0.01
    return np.log(masses / masses.sum()).astype(np.float32)


def read_out(scores: np.ndarray, bin_means: np.ndarray | None) -> np.ndarray:
    """(rows, classes) logits as predictions."""
    # NumPy is slow along a short last axis.
    probabilities = softmax(np.asfortranarray(scores, np.float32))
    return np.ascontiguousarray(probabilities if bin_means is None else probabilities @ bin_means[:, None], np.float32)


def read_heads(scores: np.ndarray, class_counts: tuple[int, ...], sharpness: float = 1.0) -> np.ndarray:
    """Scores, laid out as predictions are, into predictions. Numbers pass through."""
    heads = zip(class_counts, head_slices(class_counts), strict=True)
    return np.hstack([read_out(scores[:, at] * sharpness, None) if classes else scores[:, at] for classes, at in heads])


def choose_sharpness(
    job: Job[Any], predict_valid: Callable[[float], np.ndarray], usual: float
) -> tuple[float, np.ndarray | None]:
    """The factor on the scores that calibrates them, and held-out predictions. A refit takes the folds' choice."""
    if not len(job.valid):
        return job.chosen.get("sharpness", usual), None
    best, held_out = usual, None
    # The search reaches less far upward: a few rows that are all told apart would drive it without end.
    for steps in (np.arange(-3.0, 2), np.arange(-6, 7) / 10):
        candidates = best * 2**steps
        stage, held_out = choose_stage(job, [predict_valid(float(candidate)) for candidate in candidates])
        best = float(candidates[stage])
    return best, held_out
