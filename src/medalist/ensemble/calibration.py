"""Temperatures: one exponent that makes a model's probabilities as sure as it has earned."""

import numpy as np

from medalist.metrics.task import head_slices, known_rows, softmax

LEAST_PROBABILITY = 1e-30
MOST_CELLS = 300_000
LIMITS = (0.02, 6.0)
DOUBT = 1.0
"""This many rows are counted as mistakes, so that a flawless validation is not taken as certainty."""


def sharpen(predictions: np.ndarray, exponent: float, class_counts: tuple[int, ...]) -> np.ndarray:
    if exponent == 1:
        return predictions
    logs = exponent * np.log(np.maximum(predictions, LEAST_PROBABILITY))
    return np.hstack([softmax(logs[:, columns]) for columns in head_slices(class_counts)])


def fit_exponent(
    predictions: np.ndarray, targets: np.ndarray, weight: np.ndarray, class_counts: tuple[int, ...]
) -> float:
    """Newton's method on the log loss, which is convex in the exponent. 1 for numbers."""
    if not all(class_counts):
        return 1.0
    rows = slice(None, None, 1 + predictions.size // MOST_CELLS)
    weight = weight[rows] / weight[rows].mean()
    heads = []
    for head, columns in enumerate(head_slices(class_counts)):
        known = known_rows(targets[rows, head])
        logs = np.log(np.maximum(predictions[rows, columns][known], LEAST_PROBABILITY))
        right = logs[np.arange(len(logs)), targets[rows, head][known].astype(np.int64)]
        runner_up = np.partition(logs, -2, axis=1)[:, -2]
        heads.append((np.asfortranarray(logs), right + (runner_up - right) * DOUBT / max(len(logs), 1), weight[known]))
    exponent = 1.0
    for _ in range(12):
        slope, curvature = 0.0, 1e-9
        for logs, right, own_weight in heads:
            probabilities = softmax(exponent * logs)
            mean = (probabilities * logs).sum(1)
            slope += own_weight @ (mean - right)
            curvature += own_weight @ (probabilities * (logs - mean[:, None]) ** 2).sum(1)
        before, exponent = exponent, np.clip(exponent - slope / curvature, exponent / 2, exponent * 2).clip(*LIMITS)
        if abs(exponent / before - 1) < 0.01:
            break
    return float(exponent)
