"""A least-squares SVM with a Gaussian kernel on HOG features: one linear system serves every class and head.

The algebra is NumPy's and SciPy's, whose BLAS is about three times as fast as torch's on AMD processors.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from scipy.linalg import cholesky, solve_triangular

from medalist.metrics.task import head_slices, softmax, total_width
from medalist.modalities.pictures.models.gradients import BATCH_ROWS, histograms
from medalist.modalities.pictures.models.mirror import mirroring_keeps_targets
from medalist.modalities.pictures.picture_view import PictureView
from medalist.training.bounds import Count, Positive
from medalist.training.job import Fit, Job, row_losses
from medalist.training.pace import seconds_for
from medalist.training.readout import spread_targets
from medalist.training.torch_loop import start

SHARPNESSES = np.geomspace(2, 200, 30, dtype=np.float32)
MOST_CALIBRATING_ROWS = 1000
FEWEST_ROWS = 1000
"""They take a tenth of a second, and fewer would teach it little."""
LEAST_CLOCK_SHARE = 0.6
"""It plans with this much of its time, even where a first run has spent more on compiling."""
CANDIDATES_PER_ROW = 6
RANDOM_SHARE = 0.4
KERNEL_ROWS = 512


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    gamma: Positive = 1.0
    """Of the kernel, in units of the mean squared distance between rows."""
    penalty: Annotated[float, Meta(ge=0.01)] = 0.02
    most_rows: Count = 10_000
    """Memory grows with the square of this."""
    mirror: bool | None = None


class Weights(Struct, frozen=True):
    support: np.ndarray
    gamma: float
    mirror: bool
    coefficients: np.ndarray
    intercepts: np.ndarray
    class_counts: tuple[int, ...]


def fit(job: Job[PictureView], settings: Settings) -> Fit[Weights]:
    start(job)
    mirror = mirroring_keeps_targets(job) if settings.mirror is None else settings.mirror
    count = _affordable_rows(job, settings, 1 + mirror)
    rows = np.random.default_rng(job.seed).permutation(job.train)[: CANDIDATES_PER_ROW * count]
    if len(rows) > count:
        rows = _telling_rows(job, rows, count, settings, mirror)
    return Fit(_solve(job, rows, settings, mirror))


def predict(weights: Weights, view: PictureView, rows: np.ndarray) -> np.ndarray:
    scores = np.tile(weights.intercepts, (len(rows), 1))
    for first in range(0, len(rows), KERNEL_ROWS):
        chunk = slice(first, first + KERNEL_ROWS)
        # A kernel summed over a picture and its mirror image is as good as training on both, at half the size.
        for mirrored in (False, True)[: 1 + weights.mirror]:
            features = histograms(view, rows[chunk], mirrored).numpy()
            scores[chunk] += _kernel(features, weights.support, weights.gamma) @ weights.coefficients
    for count, columns in zip(weights.class_counts, head_slices(weights.class_counts), strict=True):
        if count:
            scores[:, columns] = softmax(scores[:, columns])
    return scores


def _telling_rows(
    job: Job[PictureView], shuffled: np.ndarray, count: int, settings: Settings, mirror: bool
) -> np.ndarray:
    """As in any SVM, the rows near a border matter most. A pilot on a random part finds them."""
    random, others = np.split(shuffled, [max(int(count * RANDOM_SHARE), 1)])
    losses = row_losses(job, others, predict(_solve(job, random, settings, mirror), job.view, others))
    places = count - len(random)
    if (losses > np.log(2)).sum() > places / 2:
        # Where mistakes are many, the worst of them are noise rather than borders.
        return shuffled[:count]
    return np.concatenate([others[np.argsort(-losses, kind="stable")[:places]], random])


def _solve(job: Job[PictureView], rows: np.ndarray, settings: Settings, mirror: bool) -> Weights:
    """The last of `rows` must be a random sample, since they calibrate."""
    support = histograms(job.view, rows).numpy()
    gamma = settings.gamma / max(2 * float(support.var(0).sum()), 0.05)
    system = np.zeros((len(rows), len(rows)), np.float32)
    for features in (support, histograms(job.view, rows, mirrored=True).numpy()) if mirror else (support,):
        for first in range(0, len(rows), KERNEL_ROWS):
            # The system is symmetric, so only its lower half is filled.
            last = first + KERNEL_ROWS
            system[first:last, :last] += _kernel(features[first:last], support[:last], gamma)
    system[np.diag_indices(len(rows))] += settings.penalty / job.weight[rows].clip(1e-3, 3)
    # The transpose is in LAPACK's order, so the factor takes its place in memory.
    factor = cholesky(system.T, overwrite_a=True, check_finite=False).T
    targets = spread_targets(job, rows)
    intercepts = targets.mean(0)
    whitened = solve_triangular(factor, targets - intercepts, lower=True, check_finite=False)
    # The factor's lower left block predicts the last rows from the others, which calibrates for free.
    seen = len(rows) - min(max(len(rows) // 5, 1), MOST_CALIBRATING_ROWS)
    scales = _sharpness(job, factor[seen:, :seen] @ whitened[:seen] + intercepts, targets[seen:])
    coefficients = solve_triangular(factor.T, whitened, check_finite=False) * scales
    return Weights(support, gamma, mirror, coefficients, intercepts * scales, job.class_counts)


def _kernel(features: np.ndarray, support: np.ndarray, gamma: float) -> np.ndarray:
    """Rows have length 1, so their squared distance is 2 less twice their product."""
    exponents = (features * (2 * gamma)) @ support.T
    exponents -= 2 * gamma
    return np.exp(exponents, out=exponents)


def _affordable_rows(job: Job[PictureView], settings: Settings, passes: int) -> int:
    sample = np.resize(job.train, BATCH_ROWS)
    features = histograms(job.view, sample).numpy().repeat(4, 0)
    describing = seconds_for(job, lambda: histograms(job.view, sample)) / BATCH_ROWS
    pairing = seconds_for(job, lambda: _kernel(features, features, 1.0)) / len(features) ** 2
    counts = np.arange(1.0, min(len(job.train), settings.most_rows) + 1)
    candidates = np.minimum(CANDIDATES_PER_ROW * counts, len(job.train)) * (counts < len(job.train))
    pairs = passes * counts * (counts / 2 + job.rows_to_predict + RANDOM_SHARE * candidates)
    products = counts**3 / 4 + (counts**2 + pairs) * total_width(job.class_counts)
    seconds = passes * describing * (counts + candidates + job.rows_to_predict)
    seconds += pairing * (pairs + products / features.shape[1])
    left = max(job.clock.left(), LEAST_CLOCK_SHARE * job.clock.seconds)
    return int(counts[(counts <= FEWEST_ROWS) | (seconds * 1.4 < left)].max())


def _sharpness(job: Job[PictureView], scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each column, the factor that turns its head's scores into the best logits."""
    scales = np.ones(scores.shape[1], np.float32)
    for count, columns in zip(job.class_counts, head_slices(job.class_counts), strict=True):
        if count:
            # Smoothing keeps a few rows without an error from asking for certainty.
            truth = targets[:, columns] + 1 / (count * len(scores))
            logits = scores[:, columns].astype(np.float64)
            fits = [(truth * np.log(softmax(logits * scale) + 1e-300)).sum() for scale in SHARPNESSES]
            scales[columns] = SHARPNESSES[np.argmax(fits)]
    return scales
