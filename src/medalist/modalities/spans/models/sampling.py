"""Which training rows are worth a model's time."""

import numpy as np

from medalist.modalities.spans.view import View

OBVIOUS_SHARE = 0.85
"""Where this share of a category's answers are the whole text, its rows teach little."""
KEPT_SHARE, FEWEST_KEPT = 0.08, 300


def worthwhile(view: View, rows: np.ndarray, spans: np.ndarray, seed: int) -> np.ndarray:
    """Marks all of `rows`, whose true tokens are `spans`, but most of those in categories with an obvious answer."""
    _, group, sizes = np.unique(view.groups[rows], return_inverse=True, return_counts=True)
    whole = (spans[:, 0] == 1) & (spans[:, 1] == view.counts[rows] - 1)
    obvious = np.bincount(group, whole) > OBVIOUS_SHARE * sizes
    # With nothing else to learn, the rare answers among them are all that there is.
    rates = np.where(obvious & ~obvious.all(), np.maximum(KEPT_SHARE, FEWEST_KEPT / sizes), 1)
    return np.random.default_rng(seed).random(len(rows)) < rates[group]
