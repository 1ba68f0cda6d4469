"""LightGBM."""

from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import lightgbm
import numpy as np
from msgspec import Struct

from medalist.features.table import FeatureTable
from medalist.modalities.table.models import boosting
from medalist.modalities.table.models.arithmetic import BoosterChoice, learn_booster_design
from medalist.modalities.table.models.design import Design
from medalist.modalities.table.models.margins import from_margins
from medalist.storage import NativeFile
from medalist.training.bounds import Count, Positive, Share
from medalist.training.job import CurvePoint, Fit, Job
from medalist.training.lightgbm_checkpoints import Grown

if TYPE_CHECKING:
    from medalist.modalities.table.models.trees import Trees

CHECK_EVERY = 10
FEW_VALUES = 32
FEWEST_COLUMN_WISE_ROWS, LEAST_DENSITY = 12_000, 0.15
MANY_STEPS = 1e10
"""Rows times the bytes of the model. LightGBM takes about half a second for so many."""


class Settings(BoosterChoice, frozen=True):
    learning_rate: Positive = 0.03
    leaves: Count = 31
    leaf_rows: Count = 20
    feature_fraction: Share = 0.4
    row_fraction: Share = 0.8
    l2: float = 1.0
    bins: Count = 127
    extra_trees: bool = False
    follow_metric: bool = True
    """Train on absolute error where the metric counts it. Otherwise always on squared error."""


class Weights(Struct, frozen=True, dict=True):
    design: Design
    offsets: np.ndarray
    """Taken from each column of the design's matrix."""
    model: NativeFile
    classes: int

    @cached_property
    def booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.model.content.decode())

    @cached_property
    def trees(self) -> Trees | None:
        from medalist.modalities.table.models.trees import read_trees  # Numba is slow to start.

        return read_trees(self.model.content.decode())


def fit(job: Job[FeatureTable], settings: Settings) -> Fit[Weights]:
    design, matrix = learn_booster_design(job, settings)
    offsets = _offsets(matrix) if settings.extra_trees else np.zeros(matrix.shape[1], np.float32)
    matrix -= offsets
    parameters = _parameters(job, settings, matrix.shape[1]) | _layout(matrix)
    train = lightgbm.Dataset(matrix, job.y[job.train], weight=job.weight[job.train], params=parameters)
    booster = lightgbm.Booster(parameters, train)
    valid = design.matrix(job.view, job.valid) - offsets
    if len(valid):
        booster.add_valid(
            train.create_valid(valid, job.y[job.valid], job.weight[job.valid], params=parameters), "valid"
        )
    booster, rate = _boost(booster, job, settings.learning_rate, (matrix, valid))
    rounds, held_out, curve = max(booster.current_iteration(), 1), None, list[CurvePoint]()
    if len(valid):
        stops = boosting.stops(rounds)
        stages = [_stages(booster, rows, stops, job.classes) for rows in (valid, matrix[boosting.curve_rows(job)])]
        rounds, held_out, curve = boosting.choose_stop(job, stops, stages[0], stages[1])
    model = NativeFile(".txt", booster.model_to_string(num_iteration=rounds).encode())
    importance = design.importance(job.view, booster.feature_importance("gain", rounds))
    return Fit(Weights(design, offsets, model, job.classes), held_out, {"length": rate * rounds}, curve, importance)


def predict(weights: Weights, view: FeatureTable, rows: np.ndarray) -> np.ndarray:
    matrix = weights.design.matrix(view, rows) - weights.offsets
    if len(rows) * len(weights.model.content) > MANY_STEPS and weights.trees:
        return from_margins(weights.trees.margins(matrix), weights.classes)
    margins = weights.booster.predict(matrix, raw_score=True, num_threads=1)
    return from_margins(np.asarray(margins), weights.classes)


def _offsets(matrix: np.ndarray) -> np.ndarray:
    """Extra trees never draw a column's highest threshold, which for a column of two values is the only one.

    LightGBM always keeps a bin for zero, so moving a column of few values below zero spends that threshold there.
    """
    columns = [np.unique(column[~np.isnan(column)]) for column in matrix[:: 1 + len(matrix) // 5000].T]
    offsets = np.zeros(len(columns), np.float32)
    for at, values in enumerate(columns):
        # Beside a huge placeholder, the move would round the other values together.
        if 1 < len(values) <= FEW_VALUES and np.diff(values).min() > 1e-5 * np.ptp(values):
            offsets[at] = values[-1] + np.ptp(values)
    return offsets


def _parameters(job: Job[FeatureTable], settings: Settings, columns: int) -> dict[str, Any]:
    absolute = job.loss == "absolute" and settings.follow_metric
    return boosting.lightgbm_basics(job, absolute) | {
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "min_data_in_leaf": int(np.clip(len(job.train) // 20, 1, settings.leaf_rows)),
        "feature_fraction": max(settings.feature_fraction, min(1, 2.5 / np.sqrt(columns))),
        "bagging_fraction": settings.row_fraction,
        "bagging_freq": 1,
        "lambda_l2": settings.l2,
        "max_bin": settings.bins,
        "extra_trees": settings.extra_trees,
    }


def _layout(matrix: np.ndarray) -> dict[str, bool]:
    """On many rows, each tree's few columns are read quickest one by one, unless they are nearly all zeros."""
    if len(matrix) < FEWEST_COLUMN_WISE_ROWS or (matrix[:: len(matrix) // 1000] != 0).mean() < LEAST_DENSITY:
        return {}
    return {"force_row_wise": False, "force_col_wise": True, "is_enable_sparse": False}


def _boost(
    booster: lightgbm.Booster, job: Job[FeatureTable], rate: float, matrices: tuple[np.ndarray, ...]
) -> tuple[lightgbm.Booster, float]:
    """Add rounds until the validation loss stalls or the time is spent. Also returns the rate that was used."""
    began = job.clock.elapsed()
    for _ in range(boosting.TIMED_ROUNDS):
        booster.update()
    affordable = boosting.affordable_rounds(job, (job.clock.elapsed() - began) / boosting.TIMED_ROUNDS)
    rate, most_rounds = boosting.pace(job, rate, affordable)
    booster.reset_parameter({"learning_rate": rate})
    best_loss, best_round, first = np.inf, 0, boosting.TIMED_ROUNDS
    if resumed := job.checkpoints.begin(Grown):
        booster, (best_loss, best_round) = (
            resumed.state.booster(booster, matrices, resumed.finished),
            resumed.state.figures,
        )
        first = most_rounds if resumed.finished else booster.current_iteration()

    def state() -> Grown:
        return Grown.of(booster, best_loss, best_round)

    for done in range(first + 1, most_rounds + 1):
        job.checkpoints.offer(state)
        booster.update()
        if done % CHECK_EVERY:
            continue
        for _, _, loss, *_ in booster.eval_valid():
            best_loss, best_round = min((best_loss, best_round), (loss, done))
        stalled = len(job.valid) and done > 1.2 * best_round + boosting.patience(rate)
        if stalled or job.clock.left() < 0.05 * job.clock.seconds:
            break
    job.checkpoints.end(state)
    return booster, rate


def _stages(booster: lightgbm.Booster, matrix: np.ndarray, stops: list[int], classes: int) -> list[np.ndarray]:
    steps = (
        np.asarray(booster.predict(matrix, first, last - first, raw_score=True, num_threads=1))
        for first, last in pairwise([0, *stops])
    )
    return [from_margins(margins, classes) for margins in accumulate(steps)]
