"""Ridge or logistic regression on the scaled numbers, with a column for every level of the richer keys."""

import warnings

import numpy as np
from msgspec import Struct
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from medalist.features.table import UNSEEN, FeatureTable
from medalist.modalities.table.models.design import MOST_ONE_HOT_LEVELS, Design, FeatureChoice, learn_design
from medalist.modalities.table.models.margins import ABSENT_MARGIN, from_margins
from medalist.training.job import Fit, Job, choose_stage, row_losses

MOST_COEFFICIENTS = 2_000_000
PENALTIES = (1000, 200, 40, 10, 2.5, 0.5, 0.05, 0.005)


class Settings(FeatureChoice, frozen=True):
    skip: tuple[str, ...] = ("cross", "aggregate")
    level_scale: float = 1.0
    """The size of a level's mark against a standardised number, which sets how freely levels are fitted."""


class Weights(Struct, frozen=True):
    design: Design
    keys: np.ndarray
    level_scale: float
    coefficients: np.ndarray
    intercept: np.ndarray
    classes: int


def fit(job: Job[FeatureTable], settings: Settings) -> Fit[Weights]:
    table = job.view
    keys = np.array(
        [
            at
            for at in table.keys_outside(settings.skip)
            if table.key_origins[at].levels > MOST_ONE_HOT_LEVELS or table.key_origins[at].family == "cross"
        ],
        np.int64,
    )
    keys = keys[np.cumsum([table.key_origins[at].levels for at in keys]) * max(job.classes, 1) < MOST_COEFFICIENTS]
    # A key's target mean has seen the other parts' targets, which its own level's coefficient would then undo.
    design, dense = learn_design(job, settings, "smooth", unencoded=keys)
    matrix = _with_levels(dense, table, job.train, keys, settings.level_scale)
    valid = _with_levels(design.matrix(table, job.valid), table, job.valid, keys, settings.level_scale)
    estimator = LogisticRegression(warm_start=True, max_iter=60, tol=1e-4) if job.classes else Ridge(tol=1e-3)
    path, stages, losses = [], [], []
    penalties = PENALTIES if len(job.valid) else (job.chosen.get("penalty", 10),)
    for penalty in penalties:
        began = job.clock.elapsed()
        estimator.set_params(alpha=penalty if job.classes else 3 * penalty)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            estimator.fit(matrix, job.y[job.train], job.weight[job.train])
        path.append(Weights(design, keys, settings.level_scale, *_coefficients(estimator, job.classes), job.classes))
        if not len(job.valid):
            return Fit(path[0])
        stages.append(_apply(path[-1], valid))
        losses.append((row_losses(job, job.valid, stages[-1]) * job.weight[job.valid]).mean())
        # Columns that drift together can make the loss rise before it falls.
        has_turned = losses[-1] > 1.01 * min(losses) and not table.drifting
        if has_turned or job.clock.left() < 1.5 * (job.clock.elapsed() - began):
            break
    best, held_out = choose_stage(job, stages)
    return Fit(path[best], held_out, {"penalty": penalties[best]})


def predict(weights: Weights, view: FeatureTable, rows: np.ndarray) -> np.ndarray:
    return _apply(
        weights, _with_levels(weights.design.matrix(view, rows), view, rows, weights.keys, weights.level_scale)
    )


def _apply(weights: Weights, matrix: np.ndarray) -> np.ndarray:
    return from_margins(matrix @ weights.coefficients + weights.intercept, weights.classes)


def _with_levels(
    dense: np.ndarray, table: FeatureTable, rows: np.ndarray, keys: np.ndarray, scale: float
) -> np.ndarray:
    if not len(keys):
        return dense
    starts = np.cumsum([0, *(table.key_origins[at].levels for at in keys)])
    codes = table.codes[rows][:, keys]
    marks = (scale * (codes != UNSEEN)).astype(np.float32).ravel()
    columns, row_starts = (codes + starts[:-1]).ravel().astype(np.int32), np.arange(len(rows) + 1, dtype=np.int32)
    levels = sparse.csr_array((marks, columns, row_starts * len(keys)), shape=(len(rows), starts[-1]))
    return sparse.hstack([sparse.csr_array(dense), levels], format="csr")


def _coefficients(estimator: LogisticRegression | Ridge, classes: int) -> tuple[np.ndarray, np.ndarray]:
    slopes, intercept = np.atleast_2d(estimator.coef_).T.astype(np.float32), np.atleast_1d(estimator.intercept_)
    if classes <= 2:
        return slopes, intercept.astype(np.float32)
    # scikit-learn has columns only for the classes that it saw, and one for two.
    present = estimator.classes_.astype(np.int64)
    all_slopes, all_intercepts = (
        np.zeros((len(slopes), classes), np.float32),
        np.full(classes, ABSENT_MARGIN, np.float32),
    )
    all_intercepts[present] = 0
    all_slopes[:, present[-len(intercept) :]], all_intercepts[present[-len(intercept) :]] = slopes, intercept
    return all_slopes, all_intercepts
