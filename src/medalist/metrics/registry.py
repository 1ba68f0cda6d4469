"""Every metric by name: its direction, what it wants as an answer, and the loss that trains for it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from medalist.errors import InputError
from medalist.metrics import scores
from medalist.metrics.task import Answers, Task, head_slices, known_rows

Wants = Literal["label", "ordinal", "probability", "ranking", "number", "region"]
NumberLoss = Literal["squared", "absolute"]


@dataclass(frozen=True)
class Metric:
    name: str
    wants: Wants
    higher_is_better: bool
    function: Callable[..., Any]
    """Gives one head's score; for regions, the score of each answer."""
    loss: NumberLoss = "squared"
    """What numbers are trained on. Classes are always trained on cross-entropy."""
    relative: bool = False
    """Errors count as ratios, so numbers are learned as logarithms."""
    top: int = 0
    """How many ranked labels make an answer."""
    of_sets: Callable[[np.ndarray, np.ndarray, np.ndarray], float] | None = None
    """Scores each row's labels together. `function` then serves for one label alone."""

    def error(self, score: float) -> float:
        """The distance from a perfect score: lower is better for every metric."""
        return 1 - score if self.higher_is_better else score


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "label", True, scores.accuracy),
        Metric("f1", "label", True, scores.f1),
        Metric("f1-macro", "label", True, scores.f1_macro),
        Metric("f1-micro", "label", True, scores.accuracy),
        Metric("f1-samples", "label", True, scores.f1, of_sets=scores.f1_of_sets),
        Metric("subset-accuracy", "label", True, scores.accuracy, of_sets=scores.equal_sets),
        Metric("kappa", "label", True, scores.kappa),
        Metric("linear-kappa", "ordinal", True, scores.linear_kappa),
        Metric("mcc", "label", True, scores.mcc),
        Metric("qwk", "ordinal", True, scores.qwk),
        Metric("logloss", "probability", False, scores.log_loss),
        Metric("auc", "probability", True, scores.auc),
        Metric("gini", "probability", True, scores.gini),
        Metric("average-precision", "probability", True, scores.average_precision),
        Metric("map@K", "ranking", True, scores.mean_average_precision),
        Metric("rmse", "number", False, scores.rmse),
        Metric("rmsle", "number", False, scores.rmsle, relative=True),
        Metric("mae", "number", False, scores.mae, loss="absolute"),
        Metric("mape", "number", False, scores.mape, loss="absolute", relative=True),
        Metric("smape", "number", False, scores.smape, loss="absolute", relative=True),
        Metric("r2", "number", True, scores.r2),
        Metric("pearson", "number", True, scores.pearson),
        Metric("spearman", "number", True, scores.spearman),
        Metric("gini-numbers", "number", True, scores.gini_of_numbers),
        Metric("jaccard", "region", True, scores.jaccard),
        Metric("dice", "region", True, scores.dice),
        Metric("iou-precision", "region", True, scores.iou_precision),
    )
}

_ALIASES = {
    "accuracy": "acc categorizationaccuracy",
    "f1": "fscore fmeasure binaryf1",
    "f1-macro": "macrof1",
    "f1-micro": "microf1",
    "mcc": "matthews matthewscorrcoef",
    "f1-samples": "samplesf1 meanf1 meanf",
    "subset-accuracy": "exactmatch",
    "kappa": "cohenkappa cohenskappa unweightedkappa",
    "linear-kappa": "linearweightedkappa lwk",
    "qwk": "quadratickappa quadraticweightedkappa",
    "logloss": "crossentropy mlogloss multilogloss binarylogloss multiclasslogloss nll",
    "auc": "rocauc aucroc auroc",
    "gini": "normalizedgini normalisedgini",
    "average-precision": "ap prauc aucpr auprc",
    "rmse": "rootmeansquarederror mcrmse",
    "rmsle": "rootmeansquaredlogerror rootmeansquaredlogarithmicerror",
    "mae": "l1 meanabsoluteerror",
    "mape": "meanabsolutepercentageerror",
    "r2": "rsquared",
    "pearson": "pearsonr correlation",
    "spearman": "spearmanr",
    "jaccard": "wordjaccard jaccardindex iou",
    "dice": "dicecoefficient meandice",
}


def find_metric(name: str) -> Metric:
    """The metric that `name` spells, in any case and with any punctuation."""
    spelling = _squeeze(name)
    if ranking := re.fullmatch(r"map(?:at)?([1-9]\d*)", spelling):
        return replace(METRICS["map@K"], name=f"map@{ranking[1]}", top=int(ranking[1]))
    for known, metric in METRICS.items():
        spellings = {_squeeze(known), *_ALIASES.get(known, "").split()}
        if metric.wants != "ranking" and spellings & {spelling, spelling.removesuffix("score")}:
            return metric
    raise InputError(f"--metric: there is no metric {name!r}. Choose one of {', '.join(METRICS)}.")


def score(task: Task, targets: np.ndarray, answers: Answers, weights: np.ndarray) -> float:
    """The task's metric, in its own units and sign; with several heads, the mean over them. Blanks do not count."""
    metric = find_metric(task.metric)
    if task.is_multi_label and metric.wants == "ranking":
        return float(metric.function(targets > 0, answers.values[:, 1::2], weights, metric.top))
    if task.is_multi_label and metric.of_sets:
        return float(metric.of_sets(targets > 0, (answers.choices > 0) & ~np.isnan(targets), weights))
    if task.is_multi_label and metric.name == "f1-micro":
        cells = known_rows(targets.ravel())
        flat = (targets.ravel(), answers.choices.ravel(), weights.repeat(len(task.heads)))
        return float(scores.f1(scores.confusion(flat[0][cells], flat[1][cells], flat[2][cells], 2)))
    if task.is_multi_label and metric.name == "f1-macro":
        metric = METRICS["f1"]
    by_head = []
    for index, (head, columns) in enumerate(zip(task.heads, head_slices(task.class_counts), strict=True)):
        rows = known_rows(targets[:, index])
        truth, values, weight = targets[rows, index], answers.values[rows, columns], weights[rows]
        if not weight.any():
            continue
        if metric.wants in {"label", "ordinal"}:
            counts = scores.confusion(truth, answers.choices[rows, index], weight, len(head.classes))
            by_head.append(metric.function(counts))
        elif metric.wants == "ranking":
            by_head.append(metric.function(truth[:, None] == np.arange(values.shape[1]), values, weight, metric.top))
        else:
            by_head.append(metric.function(truth, values if head.classes else values[:, 0], weight))
    defined = [value for value in by_head if np.isfinite(value)]
    return float(np.mean(defined)) if defined else np.nan


def _squeeze(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
