"""How much more alike the rows of a group are than any two rows."""

import numpy as np
import polars as pl

_FEWEST_PAIRS = 30
_STANDARD_ERRORS = 4


def likeness(groups: np.ndarray, columns: list[pl.Series]) -> np.ndarray:
    """For each column that varies: 1 if a group's rows all agree in it, and 0 if they do no more than chance."""
    rng = np.random.default_rng(0)
    # Shuffled first, as neighbours in a file may be alike for other reasons.
    order = rng.permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    together = groups[order[1:]] == groups[order[:-1]]
    left, right = order[1:][together], order[:-1][together]
    if len(left) < _FEWEST_PAIRS:
        return np.zeros(0)
    stranger, found = rng.permutation(right), []
    for cells in columns:
        ranks = cells.rank("dense").cast(pl.Float64).to_numpy()
        gaps = [np.abs(ranks[left] - ranks[other]) for other in (right, stranger)]
        within, between = (np.sign(gap) if cells.dtype == pl.String else gap**2 for gap in gaps)
        within, between = within[~np.isnan(within)], between[~np.isnan(between)]
        if min(len(within), len(between)) >= _FEWEST_PAIRS and between.any():
            error = np.sqrt(within.var() / len(within) + between.var() / len(between))
            gain = between.mean() - within.mean()
            found.append(gain / between.mean() if gain > _STANDARD_ERRORS * error else 0)
    return np.array(found)
