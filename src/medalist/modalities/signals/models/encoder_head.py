"""A ridge on a pretrained encoder's embeddings."""

import numpy as np
from msgspec import Struct

from medalist.features.view import Embedding
from medalist.modalities.signals.models.ridge import MOST_ROWS, Ridge, fit_ridge
from medalist.training.job import Fit, Job

Weights = Ridge


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pass


def fit(job: Job[Embedding], settings: Settings) -> Fit[Weights]:
    rows = np.sort(np.random.default_rng(job.seed).permutation(job.train)[:MOST_ROWS])
    return fit_ridge(job, rows, job.view.vectors[rows], job.view.vectors[job.valid])


def predict(weights: Weights, view: Embedding, rows: np.ndarray) -> np.ndarray:
    return weights.predict(view.vectors[rows])
