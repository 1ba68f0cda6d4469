"""As `kernel_algebra`, on a GPU."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from medalist.training.devices import best_device, within_memory


def duals(support: np.ndarray, goal: np.ndarray, penalties: list[np.ndarray]) -> Iterator[np.ndarray]:
    points = _sent(support)
    system = _kernel(points, points)
    for penalty in penalties:
        system.diagonal().copy_(1 + _sent(penalty))
        yield torch.cholesky_solve(_sent(goal), torch.linalg.cholesky(system)).cpu().numpy()


def scorer(support: np.ndarray, duals: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    points, weights = _sent(support), _sent(duals)

    def scores(given: np.ndarray) -> np.ndarray:
        return (_kernel(_sent(given), points) @ weights).cpu().numpy()

    return lambda given: np.vstack(within_memory(scores, given))


def _sent(values: np.ndarray) -> Tensor:
    return torch.tensor(values, device=best_device()).float()


def _kernel(points: Tensor, support: Tensor) -> Tensor:
    # Duals are large and cancel, which TensorFloat-32 is too coarse for.
    torch.set_float32_matmul_precision("highest")
    exponents = (points @ support.T).sub_(points.square().sum(1, keepdim=True) / 2)
    return exponents.sub_(support.square().sum(1) / 2).exp_()
