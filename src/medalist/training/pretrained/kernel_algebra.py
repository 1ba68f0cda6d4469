"""The products and solves of a Gaussian kernel, on the CPU. `support` is float16, and all else float32."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve


def duals(support: np.ndarray, goal: np.ndarray, penalties: list[np.ndarray]) -> Iterator[np.ndarray]:
    """For each of `penalties`, which has a value for each point."""
    points = support.astype(np.float32)
    gram = _kernel(points, points)
    for penalty in penalties:
        system = gram.copy()
        system[np.diag_indices(len(gram))] += penalty
        yield cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), goal, check_finite=False)
        del system


def scorer(support: np.ndarray, duals: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    points = support.astype(np.float32)
    return lambda given: _kernel(given, points) @ duals


def _kernel(points: np.ndarray, support: np.ndarray) -> np.ndarray:
    exponents = points @ support.T
    exponents -= np.einsum("ij,ij->i", points, points)[:, None] / 2
    exponents -= np.einsum("ij,ij->i", support, support) / 2
    return np.exp(exponents, out=exponents)
