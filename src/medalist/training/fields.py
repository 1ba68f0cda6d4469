"""Fits and applies the families that predict regions. `medalist.metrics.regions` says what their fields are."""

from dataclasses import replace
from typing import Any

import numpy as np

from medalist.metrics.regions import Canvas, field_chunks
from medalist.storage import spilled_array
from medalist.training.family import Family
from medalist.training.job import Fit, Job
from medalist.training.pretrained.speed import CORES_A_GPU
from medalist.training.recipe import Claim, Situation

MOST_THREADS = 8
"""Beyond this, more networks gain more than faster ones."""


def whole_machine_claim(situation: Situation, core_seconds: float, most_threads: int = MOST_THREADS) -> Claim:
    """For a run's one large network, of which a fold can use `core_seconds` well. One good fold beats several poor."""
    cores = CORES_A_GPU * situation.gpus or situation.cpus
    folds = max(int(cores * situation.seconds / core_seconds), situation.gpus or situation.cpus // most_threads, 1)
    folds = min(folds, situation.fold_count)
    threads = max(situation.cpus // folds, 1)
    return Claim(folds=folds - folds % min(situation.cpus // threads, folds), threads=threads)


def fit_field(family: Family, job: Job[Any], settings: Any) -> Fit[Any]:
    fit = family.load().fit(replace(job, score=None), settings)
    return replace(fit, held_out=predict_field(family, fit.weights, job.view, job.valid))


def predict_field(family: Family, weights: Any, view: Canvas, rows: np.ndarray) -> np.ndarray:
    widths = view.widths
    field, filled = spilled_array(1, int(widths[rows].sum()), np.float16)[0], 0
    for chunk in field_chunks(rows, widths):
        values = family.load().predict(weights, view, chunk)
        field[filled : filled + len(values)] = values
        filled += len(values)
    return field
