"""From blended predictions to answers: thresholds, cut points and bounds, fitted for the metric."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from medalist.ensemble.calibration import DOUBT
from medalist.ensemble.evidence import Evidence
from medalist.metrics import scores
from medalist.metrics.space import Space
from medalist.metrics.task import Answers, Task, head_slices

FEWEST_ROWS_FOR_FREE_CUTS = 3000
MOST_CELLS = 400_000
LEAST_PROBABILITY = 1e-9
ODDS = np.geomspace(1 / 8, 64, 55)
"""How far the second of two classes may be favoured."""


class Rule(Struct, frozen=True):
    """For one head."""

    favour: tuple[float, ...] = ()
    """Multiplies each class's probability before the likeliest is chosen."""
    cuts: tuple[float, ...] = ()
    """Between the classes of an ordinal head."""
    nudge: float = 0.0
    """Added to a number in the units in which it was learned."""
    floor: float | None = None
    whole: bool = False
    """Numbers are rounded, since the median of a count is a whole number."""
    fills_empty: bool = False
    """Of a label in a set: it is given where it is the likeliest and no label would be."""
    doubt: float = 0.0
    """The part of each row's probability that is spread over all classes."""


def answer(predictions: np.ndarray, task: Task, space: Space, rules: list[Rule]) -> Answers:
    values, choices = predictions.astype(np.float64), np.zeros((len(predictions), len(task.heads)), np.int64)
    for at, (columns, rule) in enumerate(zip(head_slices(task.class_counts), rules, strict=True)):
        head = values[:, columns]
        if task.class_counts[at]:
            head += LEAST_PROBABILITY + rule.doubt / head.shape[1]
            head /= head.sum(1, keepdims=True)
            choices[:, at] = (head * (rule.favour or 1)).argmax(1)
        elif task.heads[at].ordinal:
            choices[:, at] = np.searchsorted(rule.cuts, head[:, 0])
        else:
            head[:] = space.original(head + rule.nudge, at).clip(-np.inf if rule.floor is None else rule.floor)
            head[:] = head.round() if rule.whole else head
    if rules[0].fills_empty:
        choices[np.arange(len(choices)), values[:, 1::2].argmax(1)] = 1
    return Answers(values, choices)


def fit_rules(predictions: np.ndarray, evidence: Evidence) -> list[Rule]:
    heads = len(evidence.task.heads)
    if evidence.task.is_multi_label and evidence.metric.of_sets:
        return [_set_rule(predictions[:, 1::2], evidence)] * heads
    rules = []
    for at, (columns, known) in enumerate(zip(head_slices(evidence.task.class_counts), evidence.known, strict=True)):
        rows = np.flatnonzero(known)
        rows = rows[:: 1 + len(rows) * predictions.shape[1] // (MOST_CELLS * heads)]
        rules.append(_fit_rule(predictions[rows, columns], evidence, rows, at))
    return rules


def quick_score(predictions: np.ndarray, evidence: Evidence) -> float | None:
    """With rules fitted on the same rows: good enough for progress and curves, never for `cv`."""
    if not evidence.weight.any():
        return None
    score = evidence.score(answer(predictions, evidence.task, evidence.space, fit_rules(predictions, evidence)))
    return score if np.isfinite(score) else None


def _set_rule(chances: np.ndarray, evidence: Evidence) -> Rule:
    """One threshold for all labels, since a row's score depends on them together."""
    assert evidence.metric.of_sets
    never_empty = bool((evidence.targets != 0).any(1).all())
    rows = slice(None, None, 1 + chances.size // MOST_CELLS)
    chances, truth, known = chances[rows], evidence.targets[rows] > 0, evidence.known.T[rows]
    likeliest = never_empty & (chances.argmax(1)[:, None] == np.arange(chances.shape[1]))
    merits = [
        evidence.metric.of_sets(truth, ((chances > 1 / (1 + odds)) | likeliest) & known, evidence.weight[rows])
        for odds in ODDS
    ]
    return Rule(favour=(1.0, float(ODDS[_smoothed_best(merits)])), fills_empty=never_empty)


def _fit_rule(values: np.ndarray, evidence: Evidence, rows: np.ndarray, at: int) -> Rule:
    head, metric = evidence.task.heads[at], evidence.metric
    truth, weight = evidence.targets[rows, at], evidence.weight[rows]
    if not weight.any():
        return Rule(cuts=tuple(place + 0.5 for place in range(len(head.classes) - 1)) if head.ordinal else ())
    several_labels = len(evidence.task.heads) > 1 and len(head.classes) == 2
    function = scores.f1 if several_labels and metric.name.startswith("f1") else metric.function

    def merit(choices: np.ndarray) -> float:
        return function(scores.confusion(truth, choices, weight, len(head.classes)))

    if head.ordinal:
        return Rule(cuts=_cut_points(values[:, 0], truth, len(head.classes), merit))
    if head.classes:
        tuned = metric.wants == "label" and function is not scores.accuracy
        # So many rows cannot show that a mistake, or a wrong label, is rarer than one in so many.
        doubt = DOUBT / (len(evidence.targets) + 2) if metric.name == "logloss" else 0.0
        return Rule(favour=_favour(values, truth, merit) if tuned else (), doubt=doubt)
    nudge = 0.0
    if metric.name == "mape" and evidence.space.shifts[at] is not None:
        # Percentage error punishes guessing high more than guessing low.
        nudges = np.linspace(-0.3, 0.02, 33)
        errors = [scores.mape(truth, evidence.space.original(values[:, 0] + nudge, at), weight) for nudge in nudges]
        nudge = float(nudges[np.argmin(errors)])
    # Where only the order counts, a floor would tie rows that the models tell apart.
    floored = truth.min() >= 0 and metric.name != "gini-numbers"
    whole = False
    if metric.loss == "absolute" and (truth % 1 == 0).all():
        numbers = evidence.space.original(values[:, 0].astype(np.float64) + nudge, at)
        whole = bool(metric.function(truth, numbers.round(), weight) < metric.function(truth, numbers, weight))
    return Rule(nudge=nudge, floor=0.0 if floored else None, whole=whole)


def _favour(probabilities: np.ndarray, truth: np.ndarray, merit: Callable[[np.ndarray], float]) -> tuple[float, ...]:
    """One figure only, how far rare classes are favoured: a threshold for each would be fitted to noise."""
    if probabilities.shape[1] == 2:
        candidates = [np.array([1, odds]) for odds in ODDS]
    else:
        counts = np.bincount(truth.astype(np.int64), minlength=probabilities.shape[1]) + 1.0
        candidates = [counts**-power for power in np.linspace(-0.2, 1.2, 15)]
    merits = [merit((probabilities * favour).argmax(1)) for favour in candidates]
    return tuple(candidates[_smoothed_best(merits)].tolist())


def _smoothed_best(merits: list[float]) -> int:
    return int(np.convolve(np.pad(merits, 1, mode="edge"), [1, 2, 1], "valid").argmax())


def _cut_points(
    values: np.ndarray, truth: np.ndarray, classes: int, merit: Callable[[np.ndarray], float]
) -> tuple[float, ...]:
    # Kappa is highest when the halfway points close in on the mean by kappa itself, over the predictions' slope.
    # Giving the answers the truth's spread comes near that, and supplies the kappa.
    halfway, squeeze = np.arange(classes - 1) + 0.5 - truth.mean(), 1.0
    if values.std() > 1e-6 and truth.std() > 0:
        squeeze = values.std() / truth.std()
        kappa = merit(np.searchsorted(values.mean() + halfway * squeeze, values))
        squeeze *= np.clip(kappa / max(np.corrcoef(values, truth)[0, 1], 1e-9), 0.85, 1)
    cuts = values.mean() + halfway * squeeze
    if len(values) >= FEWEST_ROWS_FOR_FREE_CUTS:
        for at in range(min(classes - 1, 20)):
            trials = [cuts + squeeze * move * (np.arange(len(cuts)) == at) for move in (0, -0.1, 0.1, -0.25, 0.25)]
            cuts = max(trials, key=lambda trial: merit(np.searchsorted(trial, values)))
    return tuple(cuts.tolist())
