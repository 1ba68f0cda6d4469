"""Greedy blending: add, again and again, the model that most improves the mean so far."""

from collections.abc import Callable

import numpy as np

from medalist.ensemble.evidence import Evidence
from medalist.ensemble.rules import answer, fit_rules

STEPS = 16
MOST_CELLS = 25_000
HEDGE_ROWS = 1200
"""On this many rows, half of the weight is hedged."""
HEDGE_TOLERANCE = 0.03
"""A model's part of the hedge falls by a factor of e for each such share that its loss is above the best."""


def greedy_weights(predictions: np.ndarray, evidence: Evidence, rows: np.ndarray) -> np.ndarray:
    """The weight of each model, chosen on `rows`."""
    count, rows = len(rows), rows[:: 1 + len(rows) * len(evidence.task.heads) // MOST_CELLS]
    predictions, evidence = predictions[:, rows], evidence.take(rows)
    if not (own := evidence.own_metric):
        weight = evidence.weight.astype(np.float32)
        essentials = evidence.essentials(predictions)
        weights = select(essentials, lambda means: evidence.losses(means) @ weight)
        return _hedged(weights, evidence.losses(essentials) @ weight, count)
    rules, sign = fit_rules(predictions.mean(0), evidence), -1 if own.higher_is_better else 1
    return select(
        predictions,
        lambda means: (
            sign * np.array([evidence.score(answer(mean, evidence.task, evidence.space, rules)) for mean in means])
        ),
    )


def _hedged(weights: np.ndarray, losses: np.ndarray, rows: int) -> np.ndarray:
    """On few rows the selection fits noise, so some of the weight is shared among the models that are good alone."""
    merits = np.exp((1 - (losses + 1e-30) / (losses.min() + 1e-30)) / HEDGE_TOLERANCE)
    return weights + HEDGE_ROWS / (HEDGE_ROWS + rows) * (merits / merits.sum() - weights)


def select(candidates: np.ndarray, costs: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    counts, total = np.zeros(len(candidates), np.float32), np.zeros_like(candidates[0])
    for step in range(1, (STEPS if len(candidates) > 1 else 1) + 1):
        best = costs((total + candidates) / step).argmin()
        total += candidates[best]
        counts[best] += 1
    return counts / counts.sum()
