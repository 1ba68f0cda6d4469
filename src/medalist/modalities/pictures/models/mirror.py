"""Whether a picture's mirror image has the same targets: so for clothes and doodles, not for digits or arrows."""

from dataclasses import replace
from typing import Any

import numpy as np

from medalist.modalities.pictures.models.gradients import histograms
from medalist.training.job import Job

SAMPLED_ROWS = 1000
SAMPLED_CLASSES = 30
NEIGHBOURS = 3
LEAST_SKILL = 0.6
"""How much of the pictures' skill their mirror images must have."""


def mirroring_keeps_targets(job: Job[Any]) -> bool:
    """Judge by nearest neighbours: mirror images must guide to the targets alone, and not mislead among the rest."""
    if (blank := np.isnan(job.targets[job.train])).any():
        # Neighbours must have the same targets to compare, so the commonest target decides alone.
        head = int(blank.sum(0).argmin())
        train, counts = job.train[~blank[:, head]], job.class_counts[head : head + 1]
        job = replace(job, train=train, targets=job.targets[:, [head]], class_counts=counts)
    if len(job.train) <= 2 * NEIGHBOURS:
        return False
    plain, mirrored, both = _neighbour_skills(job)
    noise = (both - plain).std(0) / len(plain) ** 0.5
    return bool(mirrored.mean() > LEAST_SKILL * plain.mean() and ((both - plain).mean(0) >= -3 * noise).all())


def _neighbour_skills(job: Job[Any]) -> list[np.ndarray]:
    """(rows, heads): how much nearer a row's targets are to its neighbours' than to any row's.

    The neighbours are sought among the pictures, among their mirror images, and among both.
    """
    random = np.random.default_rng(0)
    rows = random.permutation(job.train)
    if job.class_counts[0] > SAMPLED_CLASSES:
        # Neighbours need several rows of their class.
        rows = rows[np.isin(job.y[rows], job.y[rows[:SAMPLED_CLASSES]])]
    rows = rows[:SAMPLED_ROWS]
    features, targets = histograms(job.view, rows), job.targets[rows]
    plain = (features @ features.T).fill_diagonal_(-1)
    mirrored = (features @ histograms(job.view, rows, mirrored=True).T).fill_diagonal_(-1)

    def gaps(others: np.ndarray) -> np.ndarray:
        gap = np.abs(targets[others] - targets[:, None])
        return np.where(np.array(job.class_counts) > 0, gap > 0, gap).mean(1)

    chance = gaps(random.integers(len(rows), size=(len(rows), 16)))
    nearest = (
        likeness.topk(min(NEIGHBOURS, len(rows))).indices for likeness in (plain, mirrored, plain.maximum(mirrored))
    )
    return [chance - gaps(others.numpy()) for others in nearest]
