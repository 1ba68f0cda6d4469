"""The validated rows that blends are fitted and judged on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from medalist.metrics.registry import Metric, find_metric, score
from medalist.metrics.space import Space
from medalist.metrics.task import Answers, Task, head_slices

LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class OwnMetric:
    """The user's function of the true values and the answers, as a scikit-learn metric takes them."""

    function: Callable[..., float]
    higher_is_better: bool


@dataclass(frozen=True)
class Evidence:
    task: Task
    space: Space
    targets: np.ndarray
    """In their own units."""
    weight: np.ndarray
    parts: np.ndarray
    plain: np.ndarray
    """A few features of each row, for the stacker."""
    own_metric: OwnMetric | None = None

    @cached_property
    def metric(self) -> Metric:
        return find_metric(self.task.metric)

    @cached_property
    def learned(self) -> np.ndarray:
        return self.space.learned(self.targets).astype(np.float32)

    def take(self, rows: np.ndarray) -> Evidence:
        return replace(
            self, targets=self.targets[rows], weight=self.weight[rows], parts=self.parts[rows], plain=self.plain[rows]
        )

    def score(self, answers: Answers) -> float:
        if not self.own_metric:
            return score(self.task, self.targets, answers, self.weight)
        given = answers.choices if self.metric.wants in {"label", "ordinal"} else answers.values
        if self.metric.wants == "probability" and set(self.task.class_counts) == {2}:
            given = given[:, 1::2]
        truth = self.targets.astype(np.int64) if self.task.heads[0].classes else self.targets
        pair = (each[:, 0] if each.shape[1] == 1 else each for each in (truth, given))
        return float(self.own_metric.function(*pair, **({"sample_weight": self.weight} if np.ptp(self.weight) else {})))

    def essentials(self, predictions: np.ndarray) -> np.ndarray:
        """(..., heads, rows): all that the loss needs, the true class's probability or the number.

        The essentials of a weighted mean of predictions are the weighted mean of their essentials.
        """
        rows = np.arange(len(self.targets))
        columns = [
            head.start + (self.targets[:, at].astype(np.int64) if self.task.class_counts[at] else np.zeros_like(rows))
            for at, head in enumerate(head_slices(self.task.class_counts))
        ]
        return np.ascontiguousarray(predictions[..., rows, np.array(columns)])

    def losses(self, essentials: np.ndarray) -> np.ndarray:
        """(..., rows): a smooth stand-in for the metric. Accuracy or AUC would be too noisy to choose weights by."""
        if all(self.task.class_counts):
            return -np.log(np.maximum(essentials, LEAST_PROBABILITY)).mean(-2)
        if self.metric.loss == "squared":
            return np.square(essentials - self.learned.T).mean(-2)
        if self.metric.relative:
            return np.abs(essentials - self.learned.T).mean(-2)
        heads = enumerate(self.targets.T)
        return np.mean([np.abs(self.space.original(essentials[..., at, :], at) - truth) for at, truth in heads], axis=0)

    def row_losses(self, predictions: np.ndarray) -> np.ndarray:
        return self.losses(self.essentials(predictions))

    def loss(self, predictions: np.ndarray) -> float:
        return float(np.average(self.row_losses(predictions), weights=self.weight))

    def prior(self) -> np.ndarray:
        """(total width,): the best prediction that ignores the row."""
        columns = []
        for truth, classes in zip(self.learned.T, self.task.class_counts, strict=True):
            if classes:
                counts = np.bincount(truth.astype(np.int64), self.weight / self.weight.mean(), classes) + 0.5
                columns.append(counts / counts.sum())
            else:
                centre = np.median(truth) if self.metric.loss == "absolute" else np.average(truth, weights=self.weight)
                columns.append(np.array([centre]))
        return np.concatenate(columns).astype(np.float32)

    def clearly_better(self, challenger: np.ndarray, holder: np.ndarray, errors: float = 1.0) -> bool:
        """Whether `challenger`'s loss is lower by more than `errors` standard errors of the paired difference."""
        gain, shares = self.row_losses(holder) - self.row_losses(challenger), self.weight / self.weight.sum()
        mean = shares @ gain
        return bool(mean > errors * np.linalg.norm(shares * (gain - mean)))
