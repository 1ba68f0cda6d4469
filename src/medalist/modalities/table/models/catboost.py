"""CatBoost, on the same target encodings as the other models: its own are several times slower on one thread."""

from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from catboost import CatBoost, Pool
from msgspec import Struct

from medalist.features.table import FeatureTable
from medalist.modalities.table.models import boosting
from medalist.modalities.table.models.arithmetic import BoosterChoice, learn_booster_design
from medalist.modalities.table.models.design import Design
from medalist.modalities.table.models.margins import ABSENT_MARGIN, from_margins
from medalist.modalities.table.models.snapshots import fit_resumably, model_file
from medalist.storage import NativeFile
from medalist.training.bounds import Count, Positive, Share
from medalist.training.job import CurvePoint, Fit, Job


class Settings(BoosterChoice, frozen=True):
    learning_rate: Positive = 0.04
    depth: Count = 6
    l2: float = 3.0
    feature_fraction: Share = 0.3
    bins: Count = 64
    follow_metric: bool = True
    """Train on absolute error where the metric counts it. Otherwise always on squared error."""


class Weights(Struct, frozen=True, dict=True):
    design: Design
    model: NativeFile
    classes: int
    present: np.ndarray
    """The classes that the training rows had, which are all that CatBoost gives columns for."""

    @cached_property
    def booster(self) -> CatBoost:
        return CatBoost().load_model(blob=self.model.content)


def fit(job: Job[FeatureTable], settings: Settings) -> Fit[Weights]:
    design, matrix = learn_booster_design(job, settings)
    present = np.unique(job.y[job.train]).astype(np.int64) if job.classes > 2 else np.arange(0)
    train = Pool(np.asfortranarray(matrix), job.y[job.train], weight=job.weight[job.train], thread_count=job.threads)
    parameters = _parameters(job, settings, matrix.shape[1])
    pacer = _Pacer(job)
    CatBoost(parameters | {"iterations": boosting.TIMED_ROUNDS}).fit(train, callbacks=[pacer])
    rate, rounds = boosting.pace(job, settings.learning_rate, boosting.affordable_rounds(job, pacer.seconds_a_round()))
    parameters |= {"iterations": rounds, "learning_rate": rate}
    valid = design.matrix(job.view, job.valid)
    seen = np.isin(job.y[job.valid], present) | (job.classes <= 2)
    watched = Pool(valid[seen], job.y[job.valid][seen], thread_count=job.threads) if seen.any() else None
    stopping = {"eval_set": watched, "early_stopping_rounds": round(1.5 * boosting.patience(rate))}
    model = fit_resumably(job.checkpoints, parameters, pacer.seconds_a_round(), train, **stopping)
    rounds, held_out, curve = model.tree_count_, None, list[CurvePoint]()
    if len(valid):
        stops = boosting.stops(rounds)
        stages = [
            [_predictions(margins, job.classes, present) for margins in _staged_margins(model, rows, stops)]
            for rows in (valid, matrix[boosting.curve_rows(job)])
        ]
        rounds, held_out, curve = boosting.choose_stop(job, stops, stages[0], stages[1])
        model.shrink(rounds)
    return Fit(Weights(design, model_file(model), job.classes, present), held_out, {"length": rate * rounds}, curve)


def predict(weights: Weights, view: FeatureTable, rows: np.ndarray) -> np.ndarray:
    matrix = np.asfortranarray(weights.design.matrix(view, rows))
    margins = weights.booster.predict(matrix, "RawFormulaVal", thread_count=1)
    return _predictions(margins, weights.classes, weights.present)


class _Pacer:
    """Times the rounds of a short trial, apart from the set-up before them."""

    def __init__(self, job: Job[FeatureTable]) -> None:
        self._clock, self._times = job.clock, list[float]()

    def after_iteration(self, _: object) -> bool:
        self._times.append(self._clock.elapsed())
        return True

    def seconds_a_round(self) -> float:
        return float(np.diff(self._times).mean())


def _parameters(job: Job[FeatureTable], settings: Settings, columns: int) -> dict[str, Any]:
    absolute = job.loss == "absolute" and settings.follow_metric
    return {
        "loss_function": {0: "MAE" if absolute else "RMSE", 2: "Logloss"}.get(job.classes, "MultiClass"),
        "depth": settings.depth,
        "l2_leaf_reg": settings.l2,
        "rsm": max(settings.feature_fraction * min(1, 100 / columns), min(1, 2.5 / np.sqrt(columns))),
        "border_count": settings.bins,
        "boosting_type": "Plain",
        "bootstrap_type": "Bernoulli",
        "subsample": 0.8,
        "leaf_estimation_iterations": 1,
        "use_best_model": False,
        "allow_const_label": True,
        "random_seed": job.seed,
        "thread_count": job.threads,
        "logging_level": "Silent",
        "allow_writing_files": False,
    }


def _staged_margins(model: CatBoost, matrix: np.ndarray, stops: list[int]) -> list[np.ndarray]:
    pool = Pool(matrix, thread_count=1)
    steps = (model.predict(pool, "RawFormulaVal", first, last, thread_count=1) for first, last in pairwise([0, *stops]))
    return list(accumulate(steps))


def _predictions(margins: np.ndarray, classes: int, present: np.ndarray) -> np.ndarray:
    if classes > 2:
        margins, of_present = np.full((len(margins), classes), ABSENT_MARGIN), margins
        margins[:, present] = of_present
    return from_margins(margins, classes)
