"""Which training rows are worth a model's time."""

import numpy as np

from medalist.modalities.spans.view import View

OBVIOUS_SHARE, FEWEST_ROWS = 0.85, 300
"""Where this share of a large category's answers are the whole text, its rows teach little."""
KEPT_SHARE = 0.08


def obvious_groups(view: View, rows: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The categories whose answer is nearly always the whole text. `spans` are the true tokens of `rows`."""
    groups, places, sizes = np.unique(view.groups[rows], return_inverse=True, return_counts=True)
    whole = (spans[:, 0] == 1) & (spans[:, 1] == view.counts[rows] - 1)
    obvious = (np.bincount(places, whole) > OBVIOUS_SHARE * sizes) & (sizes >= FEWEST_ROWS)
    # With nothing else to learn, the rare answers among them are all that there is.
    return groups[obvious & ~obvious.all()]


def worthwhile(view: View, rows: np.ndarray, spans: np.ndarray, seed: int) -> np.ndarray:
    """Marks all of `rows` but most of those in obvious categories."""
    obvious = np.isin(view.groups[rows], obvious_groups(view, rows, spans))
    return ~obvious | (np.random.default_rng(seed).random(len(rows)) < KEPT_SHARE)
