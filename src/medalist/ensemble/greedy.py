"""Greedy blending: add, again and again, the model that most improves the mean so far."""

import numpy as np

from medalist.ensemble.evidence import Evidence

STEPS = 16
MOST_CELLS = 30_000


def greedy_weights(essentials: np.ndarray, evidence: Evidence, row_weights: np.ndarray) -> np.ndarray:
    """(selections, models): one selection for each row of `row_weights`, which is (selections, rows)."""
    rows = np.arange(0, essentials.shape[-1], 1 + essentials[0].size // MOST_CELLS)
    essentials, evidence = essentials.take(rows, -1), evidence.take(rows)
    picks = np.zeros((len(row_weights), len(essentials)))
    for counts, weight in zip(picks, row_weights[:, rows].astype(np.float32), strict=True):
        total = np.zeros_like(essentials[0])
        for step in range(1, (STEPS if len(essentials) > 1 else 1) + 1):
            best = (evidence.losses((total + essentials) / step) @ weight).argmin()
            total += essentials[best]
            counts[best] += 1
    return picks / picks.sum(1, keepdims=True)
