"""A Gaussian around each class's centre, with one covariance for all. It has no loop over classes, however many.

The centres are themselves taken as draws from a Gaussian, so a class of few rows is pulled toward the middle and
given a wider spread. A number is cut into bands, which stand in for classes.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from msgspec import Struct, structs

from medalist.features.table import FeatureTable
from medalist.modalities.table.models.design import Design, FeatureChoice, learn_design
from medalist.modalities.table.models.margins import from_margins
from medalist.storage import row_chunks, spilled_array
from medalist.training.job import Fit, Job, choose_stage
from medalist.training.readout import as_classes

SHRINKAGES = (0.003, 0.05, 0.3)
"""How far the covariance is drawn toward a sphere."""
SHARPNESSES = (1.0, 0.5, 0.25, 0.1, 0.04)
"""Features are never quite Gaussian, so the odds may need flattening."""
TRIAL_CELLS, FEWEST_TRIAL_ROWS = 400_000, 100
"""The two are chosen on about this many of the validation rows' probabilities."""
LOWEST_MARGIN = -60.0
"""Below the best class's. It keeps probabilities clear of subnormal numbers, on which arithmetic crawls."""
ABSENT = -1e30
LEAST_VARIANCE = 1e-4
"""Of a standardised feature inside a class, for features that the class settles exactly."""


class Settings(FeatureChoice, frozen=True):
    skip: tuple[str, ...] = ("cross", "aggregate", "level", "count")


class Weights(Struct, frozen=True):
    design: Design
    middle: np.ndarray
    axes: np.ndarray
    """(features, axes): along these, rows vary by 1 inside a class."""
    coefficients: np.ndarray
    """(2 * axes, classes): of a row's place along the axes, then of its squares."""
    intercept: np.ndarray
    band_means: np.ndarray | None
    sharpness: float = 1.0


def fit(job: Job[FeatureTable], settings: Settings) -> Fit[Weights]:
    rows, labels, band_means = as_classes(job)
    design, matrix = learn_design(replace(job, train=rows), settings, "smooth")
    classes = job.classes or int(labels.max()) + 1
    sizes, middle = np.bincount(labels, minlength=classes), matrix.mean(0)
    matrix -= middle
    centres = np.column_stack([np.bincount(labels, column, classes) for column in matrix.T]) / sizes.clip(1)[:, None]
    matrix -= centres.astype(np.float32)[labels]
    within = (matrix.T @ matrix).astype(np.float64) / max(len(rows) - np.count_nonzero(sizes), 1)
    priors = np.where(sizes > 0, np.log(np.bincount(labels, job.weight[rows], classes).clip(1e-30)), ABSENT)

    def shrunk(shrinkage: float) -> Weights:
        axes, coefficients, intercept = _gaussians(centres, sizes, within, shrinkage)
        return Weights(design, middle, axes, coefficients, (intercept + priors).astype(np.float32), band_means)

    if not len(job.valid):
        weights = shrunk(job.chosen.get("shrinkage", SHRINKAGES[1]))
        return Fit(structs.replace(weights, sharpness=job.chosen.get("sharpness", SHARPNESSES[1])))
    tried = slice(None, None, 1 + len(job.valid) // max(TRIAL_CELLS // classes, FEWEST_TRIAL_ROWS))
    trial = design.matrix(job.view, job.valid[tried])
    options = [structs.replace(each, sharpness=value) for each in map(shrunk, SHRINKAGES) for value in SHARPNESSES]
    best, honest = choose_stage(replace(job, valid=job.valid[tried]), [_apply(each, trial) for each in options])
    held_out = predict(options[best], job.view, job.valid)
    held_out[tried] = honest
    shrinkage, sharpness = list(product(SHRINKAGES, SHARPNESSES))[best]
    return Fit(options[best], held_out, {"shrinkage": shrinkage, "sharpness": sharpness})


def predict(weights: Weights, view: FeatureTable, rows: np.ndarray) -> np.ndarray:
    classes = len(weights.intercept)
    predictions = spilled_array(len(rows), classes if weights.band_means is None else 1)
    for chunk in row_chunks(len(rows), classes + len(weights.middle)):
        predictions[chunk] = _apply(weights, weights.design.matrix(view, rows[chunk]))
    return predictions


def _gaussians(
    centres: np.ndarray, sizes: np.ndarray, within: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The axes, and each class's log density along them as coefficients and an intercept."""
    variances, directions = np.linalg.eigh(within)
    whitening = directions / np.sqrt(
        (1 - shrinkage) * variances.clip(0) + shrinkage * variances.mean() + LEAST_VARIANCE
    )
    seen = centres[sizes > 0] @ whitening
    between, turn = np.linalg.eigh(seen.T @ seen / len(seen))
    # The centres span no more axes than there are classes. Part of their spread is the noise of their few rows.
    axes, between = whitening @ turn[:, -len(seen) :], between[-len(seen) :].clip(0)
    between = np.maximum(between - np.mean(1 / sizes[sizes > 0]), between / 10)
    doubt = between / (sizes[:, None] * between + 1)
    means, spread = sizes[:, None] * doubt * (centres @ axes), 1 + doubt
    coefficients = np.hstack([means / spread, -0.5 / spread]).T
    intercept = -0.5 * (means**2 / spread + np.log(spread)).sum(1)
    return axes.astype(np.float32), coefficients.astype(np.float32), intercept


def _apply(weights: Weights, matrix: np.ndarray) -> np.ndarray:
    places = (matrix - weights.middle) @ weights.axes
    margins = np.hstack([places, places**2]) @ weights.coefficients + weights.intercept
    margins -= margins.max(1, keepdims=True)
    margins *= weights.sharpness
    probabilities = from_margins(np.maximum(margins, LOWEST_MARGIN, out=margins), len(weights.intercept))
    return probabilities if weights.band_means is None else (probabilities @ weights.band_means)[:, None]
