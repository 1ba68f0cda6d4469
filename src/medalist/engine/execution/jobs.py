"""The rows, targets and weights that one unit trains on."""

import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from medalist.engine.execution.orders import Train
from medalist.engine.folder.record import REFIT, Problem
from medalist.engine.folder.store import RunFolder
from medalist.ensemble.evidence import Evidence
from medalist.ensemble.rules import quick_score
from medalist.metrics.registry import find_metric
from medalist.metrics.space import Units
from medalist.metrics.task import head_slices, total_width
from medalist.training.checkpoints import Checkpoints
from medalist.training.clock import Clock
from medalist.training.job import Job
from medalist.training.recipe import Claim, Recipe
from medalist.validation.folds import PARTS

CONFIDENT_SHARE = 0.7
PSEUDO_WEIGHT = 0.5


def job_for(
    problem: Problem, recipe: Recipe, fold: int, view: Any, broken: np.ndarray | None, clock: Clock
) -> Job[Any]:
    folds, padding, metric = problem.folds, (0, problem.test_count), find_metric(problem.task.metric)
    trains = (problem.weight > 0) & (True if fold == REFIT else folds.trains[fold])
    if broken is not None:
        trains &= ~broken[: len(trains)]
    return Job(
        view=view,
        train=np.flatnonzero(trains),
        valid=np.flatnonzero((folds.fold == fold) & (fold != REFIT)),
        targets=np.pad(problem.space.learned(problem.targets), (padding, (0, 0))),
        weight=np.pad(problem.weight / problem.weight[trains].mean(), padding, constant_values=1).astype(np.float32),
        parts=np.concatenate([folds.parts, np.arange(problem.test_count) % PARTS]).astype(np.int64),
        class_counts=problem.task.class_counts,
        loss=metric.loss,
        clock=clock,
        rows_to_predict=0,
        seed=int(np.random.SeedSequence([abs(problem.seed), recipe.seed, fold - REFIT]).generate_state(1)[0] >> 1),
        threads=recipe.claim.threads,
        score=partial(_first_head_score, problem) if fold == 0 else None,
        units=tuple(
            Units(head, shift, centre, metric.relative)
            for head, (shift, centre) in enumerate(zip(problem.space.shifts, problem.space.centres, strict=True))
        ),
        regions=problem.regions,
    )


def checkpoints_for(order: Train, job: Job[Any]) -> Checkpoints:
    """A replay repeats its unit whole, and the processes of a team would each have a state of their own."""
    recipe, claim = order.recipe, order.recipe.claim
    if order.replay_from or claim.ranks > 1:
        return Checkpoints()
    asked = (structs.replace(recipe, claim=Claim(threads=claim.threads, gpu=claim.gpu)), order.chosen, job.seed)
    rows = (zlib.crc32(each.data) for each in (job.train, job.valid))
    identity = msgspec.json.encode([*asked, *rows, order.predicts_test, job.stream is None], order="sorted").decode()
    folder = RunFolder(Path(order.folder)).checkpoints(recipe.name, order.fold)
    return Checkpoints(job.clock, folder, identity, order.checkpoint_seconds)


def _first_head_score(problem: Problem, rows: np.ndarray, predictions: np.ndarray) -> float | None:
    """Learning curves follow the first head, the one thing that every family learns first."""
    task, known = structs.replace(problem.task, heads=problem.task.heads[:1]), rows < len(problem.targets)
    evidence = Evidence(
        task, problem.space, problem.targets[:, :1], problem.weight, problem.folds.parts, problem.targets[:, :0]
    )
    return quick_score(predictions[known, : total_width(task.class_counts)], evidence.take(rows[known]))


def with_pseudo_labels(job: Job[Any], predictions: np.ndarray) -> Job[Any]:
    """Add the test rows, labelled by `predictions`: all of them for numbers, the surest of each class for classes."""
    first = len(job.targets) - len(predictions)
    targets, weight, sure = job.targets.copy(), job.weight.copy(), np.ones(len(predictions), bool)
    for head, columns in enumerate(head_slices(job.class_counts)):
        values = predictions[:, columns]
        targets[first:, head] = values.argmax(1) if job.class_counts[head] else values[:, 0]
    if len(job.class_counts) == 1 and job.classes:
        confidence, labels = predictions.max(1), predictions.argmax(1)
        for label in np.unique(labels):
            rows = labels == label
            sure[rows] = confidence[rows] >= np.quantile(confidence[rows], 1 - CONFIDENT_SHARE)
    weight[first:] = PSEUDO_WEIGHT
    return replace(job, train=np.concatenate([job.train, first + np.flatnonzero(sure)]), targets=targets, weight=weight)
