"""A least-squares SVM with a Gaussian kernel on HOG features: one linear system serves every class and head."""

from typing import Annotated

import numpy as np
import torch
from msgspec import Meta, Struct
from torch import Tensor
from torch.nn import functional

from medalist.metrics.task import head_slices, total_width
from medalist.models.job import Fit, Job
from medalist.models.pictures.augmented import Count, Positive
from medalist.models.pictures.gradients import BATCH_ROWS, histograms
from medalist.models.pictures.mirror import mirroring_keeps_targets
from medalist.models.pictures.pace import seconds_for
from medalist.models.pictures.planes import AnyView
from medalist.models.torch_loop import start

SHARPNESSES = np.geomspace(2, 200, 30)
MOST_CALIBRATING_ROWS = 1000


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    gamma: Positive = 0.5
    """Of the kernel, in units of the mean squared distance between rows."""
    penalty: Annotated[float, Meta(ge=1e-3)] = 0.03
    most_rows: Count = 9000
    """Memory grows with the square of this."""
    mirror: bool | None = None


class Weights(Struct, frozen=True):
    support: np.ndarray
    gamma: float
    mirror: bool
    coefficients: np.ndarray
    intercepts: np.ndarray
    class_counts: tuple[int, ...]


def fit(job: Job[AnyView], settings: Settings) -> Fit[Weights]:
    start(job)
    mirror = mirroring_keeps_targets(job) if settings.mirror is None else settings.mirror
    rows = np.random.default_rng(job.seed).permutation(job.train)[: _affordable_rows(job, settings, 1 + mirror)]
    support = histograms(job.view, rows).half().float()
    gamma = settings.gamma / max(2 * support.var(0, correction=0).sum().item(), 1e-3)
    system = _kernel(job.view, rows, support, gamma, mirror)
    system.diagonal().add_(settings.penalty / torch.tensor(job.weight[rows]).float().clamp(1e-3, 10))
    # The transpose is in LAPACK's order, so the factor can take its place in memory.
    factor = torch.linalg.cholesky(system.T, out=system.T)
    targets = _spread_targets(job, rows)
    intercepts = targets.mean(0)
    whitened = torch.linalg.solve_triangular(factor, targets - intercepts, upper=False)
    # The factor's lower left block predicts the last rows from the others, which calibrates for free.
    seen = len(rows) - min(max(len(rows) // 5, 1), MOST_CALIBRATING_ROWS)
    scales = _sharpness(job, factor[seen:, :seen] @ whitened[:seen] + intercepts, targets[seen:])
    coefficients = torch.linalg.solve_triangular(factor.T, whitened, upper=True) * scales
    return Fit(
        Weights(
            support.half().numpy(), gamma, mirror, coefficients.numpy(), (intercepts * scales).numpy(), job.class_counts
        )
    )


def predict(weights: Weights, view: AnyView, rows: np.ndarray) -> np.ndarray:
    support, coefficients = torch.tensor(weights.support).float(), torch.tensor(weights.coefficients)
    scores = torch.tensor(weights.intercepts).repeat(len(rows), 1)
    for first in range(0, len(rows), 4 * BATCH_ROWS):
        chunk = slice(first, first + 4 * BATCH_ROWS)
        scores[chunk] += _kernel(view, rows[chunk], support, weights.gamma, weights.mirror) @ coefficients
    for count, columns in zip(weights.class_counts, head_slices(weights.class_counts), strict=True):
        if count:
            scores[:, columns] = scores[:, columns].softmax(1)
    return scores.numpy()


def _kernel(view: AnyView, rows: np.ndarray, support: Tensor, gamma: float, mirror: bool) -> Tensor:
    """With `mirror`, the sum over a picture and its mirror image: as good as training on both, at half the size."""
    kernel, lengths = torch.zeros(len(rows), len(support)), support.square().sum(1)
    for first in range(0, len(rows), BATCH_ROWS):
        for mirrored in (False, True)[: 1 + mirror]:
            features = histograms(view, rows[first : first + BATCH_ROWS], mirrored).half().float()
            distances = torch.addmm(lengths, features, support.T, alpha=-2).add_(features.square().sum(1, keepdim=True))
            kernel[first : first + BATCH_ROWS] += distances.mul_(-gamma).exp_()
    return kernel


def _affordable_rows(job: Job[AnyView], settings: Settings, passes: int) -> int:
    sample = np.resize(job.train, BATCH_ROWS)
    features = histograms(job.view, sample).repeat(4, 1)
    describing = seconds_for(job, lambda: histograms(job.view, sample)) / BATCH_ROWS
    pairing = seconds_for(job, lambda: (features @ features.T).exp_()) / len(features) ** 2
    counts = np.arange(min(len(job.train), 20), min(len(job.train), settings.most_rows) + 1.0)
    pairs = counts * (counts + job.rows_to_predict)
    solving = (counts**3 / 3 + 2 * pairs * total_width(job.class_counts)) * pairing / features.shape[1]
    seconds = passes * (describing * (2 * counts + job.rows_to_predict) + pairing * pairs) + solving
    return int(counts[seconds * 1.4 < job.clock.left()].max(initial=min(20, settings.most_rows)))


def _spread_targets(job: Job[AnyView], rows: np.ndarray) -> Tensor:
    heads = zip(torch.tensor(job.targets[rows]).T, job.class_counts, strict=True)
    return torch.cat([functional.one_hot(y.long(), count) if count else y[:, None] for y, count in heads], 1).float()


def _sharpness(job: Job[AnyView], scores: Tensor, targets: Tensor) -> Tensor:
    """For each column, the factor that turns its head's scores into the best logits."""
    scales = torch.ones(scores.shape[1])
    for count, columns in zip(job.class_counts, head_slices(job.class_counts), strict=True):
        if count:
            # Smoothing keeps a few rows without an error from asking for certainty.
            smoothing = 1 / (len(scores) + 2)
            losses = [
                functional.cross_entropy(scores[:, columns] * scale, targets[:, columns], label_smoothing=smoothing)
                for scale in SHARPNESSES
            ]
            scales[columns] = SHARPNESSES[torch.stack(losses).argmin()]
    return scales
