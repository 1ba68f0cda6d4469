"""A blend's score, and how far it can be trusted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from medalist.engine.folder.record import FEWEST_SPREAD_FOLDS


class Estimate(NamedTuple):
    cv: float | None = None
    cv_plain: float | None = None
    cv_spread: float | None = None
    cv_error: float | None = None
    cv_rows: int = 0
    cv_folds: int = 0
    baseline: float | None = None


def spread_of(
    scored: Callable[[np.ndarray], float], folds: np.ndarray, parts: np.ndarray
) -> tuple[float | None, float | None]:
    """The standard deviation of a score over the folds, or over the parts of a few folds, and its mean's error."""
    split = folds if len(np.unique(folds)) >= FEWEST_SPREAD_FOLDS else parts
    scores = [value for part in np.unique(split) if np.isfinite(value := scored(split == part))]
    if len(scores) < 2:
        return None, None
    spread = float(np.std(scores, ddof=1))
    return spread, spread / len(scores) ** 0.5
