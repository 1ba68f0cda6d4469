"""Which models can predict with one unit in place of all their folds, at no cost to the blend."""

from collections.abc import Callable

import numpy as np

from medalist.ensemble.evidence import LEAST_PROBABILITY, Evidence

MOST_COST = 2e-4
"""Of the blend's loss, for each model: far below what any validation or leaderboard could tell."""


def can_thin(
    whole: list[np.ndarray],
    thin: list[np.ndarray],
    combine: Callable[[list[np.ndarray]], np.ndarray],
    nested: np.ndarray,
    evidence: Evidence,
) -> list[bool]:
    """`whole` and `thin` are each model's predictions for some new rows, and `nested` the blend's for `evidence`.

    No target of those rows is needed: what a change adds to the expected loss is its distance from the blend.
    """
    blended = combine(whole)
    changed = (combine([*whole[:at], own, *whole[at + 1 :]]) for at, own in enumerate(thin))
    if all(evidence.task.class_counts):
        logs, most = np.log(blended.clip(LEAST_PROBABILITY)), MOST_COST * evidence.loss(nested) * len(evidence.known)
        return [(blended * (logs - np.log(each.clip(LEAST_PROBABILITY)))).sum(1).mean() <= most for each in changed]
    errors = np.ma.masked_invalid(nested - evidence.learned)
    # An absolute error is not ruled by the outliers, as the mean square is.
    usual = np.square(errors).mean(0) if evidence.metric.loss == "squared" else np.square(np.abs(errors).mean(0))
    return [(np.square(each - blended).mean(0) / (usual + 1e-30)).mean() <= MOST_COST for each in changed]
