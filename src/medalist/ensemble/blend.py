"""A blend of models, and an estimate of its score that its own fitting cannot flatter.

Every choice (weights, temperature, stacker, thresholds) is made again without each part of the rows, and that part is
predicted by the result.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from medalist.ensemble.calibration import fit_exponent, sharpen
from medalist.ensemble.evidence import Evidence
from medalist.ensemble.greedy import greedy_weights
from medalist.ensemble.rules import Rule, answer, fit_rules
from medalist.ensemble.stacker import Stacker, fit_stacker
from medalist.metrics.task import Answers

FEWEST_STACKED_ROWS = 300
LEAST_WEIGHT = 0.015
"""Below this, a model does not repay its time in every later prediction."""


class Blend(Struct, frozen=True):
    weights: list[float]
    """The greedy weight of each model, which also stands for its worth where the stacker is used."""
    exponent: float
    stacker: Stacker | None
    rules: list[Rule]
    base: Blend | None = None
    """The blend of its first models, which ran more folds than the others. It counts here as one model."""

    @property
    def is_stacked(self) -> bool:
        return self.stacker is not None or bool(self.base and self.reads_base and self.base.is_stacked)

    @property
    def reads_base(self) -> bool:
        return self.stacker is not None or self._own_weights[0] > 0

    def reads(self, model: int) -> bool:
        if self.base and model < len(self.base.weights):
            return self.reads_base and self.base.reads(model)
        return self.stacker is not None or self.weights[model] > 0

    def combine(self, predictions: list[np.ndarray], plain: np.ndarray, class_counts: tuple[int, ...]) -> np.ndarray:
        """`predictions` are of the models that it `reads`."""
        if self.base and (count := sum(map(self.reads, range(len(self.base.weights))))):
            predictions = [self.base.combine(predictions[:count], plain, class_counts), *predictions[count:]]
        if self.stacker:
            return self.stacker.apply(np.stack(predictions), plain)
        weights = [weight for weight in self._own_weights if weight > 0]
        mean = sum(weight * values for weight, values in zip(weights, predictions, strict=True))
        return sharpen(np.asarray(mean), self.exponent, class_counts)

    def on_top_of(self, base: Blend) -> Blend:
        """Given that its first model is `base`."""
        first, *others = self.weights
        return structs.replace(self, weights=[*(first * weight for weight in base.weights), *others], base=base)

    @property
    def _own_weights(self) -> list[float]:
        count = len(self.base.weights) if self.base else 1
        return [sum(self.weights[:count]), *self.weights[count:]]


class Judged(NamedTuple):
    blend: Blend
    nested: np.ndarray
    """Each row's blended prediction, by a blend that never saw its part."""


def own_exponent(predictions: np.ndarray, evidence: Evidence) -> float:
    """A temperature. Near chance it would sharpen lucky models and flatten unlucky ones, so it is 1 there."""
    exponent = fit_exponent(predictions, evidence.targets, evidence.weight, evidence.task.class_counts)
    sharpened = sharpen(predictions, exponent, evidence.task.class_counts)
    prior = np.broadcast_to(evidence.prior(), predictions.shape)
    return exponent if evidence.clearly_better(sharpened, prior, errors=3) else 1.0


def fit_blend(predictions: np.ndarray, evidence: Evidence) -> Judged:
    """`predictions` are (models, rows, total width), out of fold."""
    counts, parts = evidence.task.class_counts, _parts(evidence)
    selections = np.array([greedy_weights(predictions, evidence, np.flatnonzero(rows)) for rows in _outside(parts)])
    nested = np.empty_like(predictions[0])
    for inside, outside, weights in zip(parts, _outside(parts), selections, strict=True):
        mean = np.tensordot(weights, predictions, 1)
        nested[inside] = sharpen(mean[inside], own_exponent(mean[outside], evidence.take(outside)), counts)
    # The mean of the selections is steadier than one more selection on all rows.
    weights = selections.mean(0)
    weights[weights < min(LEAST_WEIGHT, weights.max())] = 0
    weights /= weights.sum()
    mean = np.tensordot(weights, predictions, 1)
    stacker = None
    # The stacker fits log loss or squared error, which says too little about other losses.
    suits_metric = evidence.metric.loss == "squared" and not evidence.own_metric
    has_rows = evidence.known.sum(1).min() >= FEWEST_STACKED_ROWS
    if suits_metric and len(predictions) > 1 and has_rows and len(parts) > 1:
        challenger, stacked = fit_stacker(
            predictions, evidence.plain, evidence.learned, evidence.weight, counts, evidence.parts
        )
        if evidence.clearly_better(stacked, nested, errors=1.5):
            stacker, nested = challenger, stacked
    return Judged(Blend(weights.tolist(), own_exponent(mean, evidence), stacker, fit_rules(nested, evidence)), nested)


def nested_answers(predictions: np.ndarray, evidence: Evidence) -> Answers:
    """Each row's answer, by rules that never saw its part."""
    values, choices = np.empty(predictions.shape), np.empty(evidence.targets.shape, np.int64)
    parts = _parts(evidence)
    for inside, outside in zip(parts, _outside(parts), strict=True):
        rules = fit_rules(predictions[outside], evidence.take(outside))
        answers = answer(predictions[inside], evidence.task, evidence.space, rules)
        values[inside], choices[inside] = answers.values, answers.choices
    return Answers(values, choices)


def _parts(evidence: Evidence) -> np.ndarray:
    return evidence.parts == np.unique(evidence.parts)[:, None]


def _outside(parts: np.ndarray) -> np.ndarray:
    # Rows that are all one part (a single group) leave nothing else to fit on.
    return ~parts if len(parts) > 1 else parts
