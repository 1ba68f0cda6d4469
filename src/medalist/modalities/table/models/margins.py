"""Raw scores as predictions."""

import numpy as np

from medalist.metrics.task import softmax

ABSENT_MARGIN = -30.0
"""The score of a class that the training rows lacked."""


def from_margins(margins: np.ndarray, classes: int) -> np.ndarray:
    """Numbers as they are; log odds, in one column for two classes or a column each, as probabilities."""
    margins = margins[:, None] if margins.ndim == 1 else margins
    if classes == 0:
        return margins.astype(np.float32)
    if margins.shape[1] == 1:
        margins = np.hstack([np.zeros_like(margins), margins])
    return softmax(margins).astype(np.float32)
