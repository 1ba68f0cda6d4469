"""The weights of a blend of fields, and the rules that turn it into answers."""

import numpy as np

from medalist.ensemble.greedy import select

LEAST_GAIN_ERRORS = 1.0
"""A rule's gain over the usual one counts for this many standard errors less, as many rules are tried on few rows."""


def field_weights(products: np.ndarray) -> np.ndarray:
    """`products` are (models, models): the inner products of the models' errors."""
    return select(np.eye(len(products), dtype=np.float32), lambda mixes: ((mixes @ products) * mixes).sum(1))


def best_rules(scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The index of each head's rule, from `scores` as (rows, heads, rules)."""
    gains, shares = scores - scores[..., :1], weight / weight.sum()
    mean = np.tensordot(shares, gains, 1)
    error = np.sqrt(np.tensordot(shares**2, np.square(gains - mean), 1))
    return (mean - LEAST_GAIN_ERRORS * error).argmax(1)


def nested_scores(scores: np.ndarray, weight: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """(rows, heads): each row's score by the rules that the other parts chose. With no other, by the usual ones."""
    nested, heads = scores[..., 0].copy(), np.arange(scores.shape[1])
    for part in np.unique(parts):
        if (outside := parts != part).any():
            nested[~outside] = scores[~outside][:, heads, best_rules(scores[outside], weight[outside])]
    return nested
