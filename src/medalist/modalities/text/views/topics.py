"""A small SVD of one column's words and word pairs."""

import numpy as np
from msgspec import Struct
from scipy import sparse

from medalist.modalities.text.views.hashed import rarity

TOPIC_COUNT = 12
MOST_TERMS = 20_000
MOST_FITTED_ROWS = 20_000
LEAST_HOLDERS = 3
POWER_STEPS = 3


class Topics(Struct, frozen=True):
    terms: np.ndarray
    rarity: np.ndarray
    axes: np.ndarray
    """(terms, topics)"""

    def project(self, present: sparse.csr_array) -> np.ndarray:
        return _unit_rows(present[:, self.terms], self.rarity) @ self.axes


def fit_topics(present: sparse.csr_array, seed: int) -> Topics:
    present = present[:: 1 + present.shape[0] // MOST_FITTED_ROWS]
    holders = present.sum(axis=0)
    common = np.flatnonzero(holders >= LEAST_HOLDERS)
    terms = np.sort(common[np.argsort(-holders[common], kind="stable")[:MOST_TERMS]])
    weights = rarity(holders[terms], present.shape[0])
    matrix = _unit_rows(present[:, terms], weights)
    axes = np.random.default_rng(seed).standard_normal((len(terms), 2 * TOPIC_COUNT))
    for _ in range(POWER_STEPS):
        axes = matrix.T @ (matrix @ axes)
        strengths, turn = np.linalg.eigh(axes.T @ axes)
        real = strengths > 1e-10 * strengths.max()
        if not real.any():
            return Topics(terms, weights, np.empty((len(terms), 0), np.float32))
        axes = axes @ (turn[:, real] / np.sqrt(strengths[real]))
    projected = matrix @ axes
    strongest = np.linalg.eigh(projected.T @ projected)[1][:, ::-1][:, :TOPIC_COUNT]
    return Topics(terms, weights, (axes @ strongest).astype(np.float32))


def _unit_rows(present: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    lengths = np.sqrt(present @ weights**2)
    values = weights[present.indices] / np.repeat(lengths, np.diff(present.indptr))
    return sparse.csr_array((values, present.indices, present.indptr), shape=present.shape)
