"""The validated rows that blends are fitted and judged on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from medalist.metrics.registry import Metric, find_metric, score
from medalist.metrics.space import Space
from medalist.metrics.task import Answers, Task, head_slices, known_rows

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
    """In their own units; NaN where blank."""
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

    @cached_property
    def known(self) -> np.ndarray:
        """(heads, rows): whether the row has the target."""
        return ~np.isnan(self.targets.T)

    @cached_property
    def _cell_weights(self) -> np.ndarray | None:
        """(heads, rows): makes each head count alike, however many rows have it. None where there is no blank."""
        if self.known.all():
            return None
        return (self.known / self.known.mean(1, keepdims=True).clip(1e-12)).astype(np.float32)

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
        if self.known.all():
            return self._own_score(self.targets, given, self.weight)
        # The user's function knows nothing of blanks, so it scores each target on that target's rows.
        widths = self.task.class_counts if given.shape[1] > len(self.known) else [1] * len(self.known)
        by_head = [
            self._own_score(self.targets[rows, at : at + 1], given[rows, columns], self.weight[rows])
            for at, (rows, columns) in enumerate(zip(self.known, head_slices(widths), strict=True))
            if rows.any()
        ]
        return float(np.mean(by_head))

    def _own_score(self, targets: np.ndarray, given: np.ndarray, weight: np.ndarray) -> float:
        assert self.own_metric
        truth = targets.astype(np.int64) if self.task.heads[0].classes else targets
        pair = (each[:, 0] if each.shape[1] == 1 else each for each in (truth, given))
        return float(self.own_metric.function(*pair, **({"sample_weight": weight} if np.ptp(weight) else {})))

    def essentials(self, predictions: np.ndarray) -> np.ndarray:
        """(..., heads, rows): all that the loss needs, the true class's probability or the number.

        The essentials of a weighted mean of predictions are the weighted mean of their essentials.
        """
        rows, targets = np.arange(len(self.targets)), np.nan_to_num(self.targets)
        columns = [
            head.start + (targets[:, at].astype(np.int64) if self.task.class_counts[at] else np.zeros_like(rows))
            for at, head in enumerate(head_slices(self.task.class_counts))
        ]
        return np.ascontiguousarray(predictions[..., rows, np.array(columns)])

    def losses(self, essentials: np.ndarray) -> np.ndarray:
        """(..., rows): a smooth stand-in for the metric. Accuracy or AUC would be too noisy to choose weights by."""
        losses = self._head_losses(essentials)
        return (losses if self._cell_weights is None else np.where(self.known, losses, 0) * self._cell_weights).mean(-2)

    def _head_losses(self, essentials: np.ndarray) -> np.ndarray:
        if all(self.task.class_counts):
            return -np.log(np.maximum(essentials, LEAST_PROBABILITY))
        if self.metric.loss == "squared":
            return np.square(essentials - self.learned.T)
        if self.metric.relative:
            return np.abs(essentials - self.learned.T)
        heads = enumerate(self.targets.T)
        return np.stack([np.abs(self.space.original(essentials[..., at, :], at) - truth) for at, truth in heads], -2)

    def row_losses(self, predictions: np.ndarray) -> np.ndarray:
        return self.losses(self.essentials(predictions))

    def loss(self, predictions: np.ndarray) -> float:
        return float(np.average(self.row_losses(predictions), weights=self.weight))

    def prior(self) -> np.ndarray:
        """(total width,): the best prediction that ignores the row."""
        columns = []
        for values, classes in zip(self.learned.T, self.task.class_counts, strict=True):
            rows = known_rows(values)
            truth, weight = values[rows], self.weight[rows]
            if not weight.any():
                columns.append(np.full(classes, 1 / classes) if classes else np.zeros(1))
            elif classes:
                counts = np.bincount(truth.astype(np.int64), weight / weight.mean(), classes) + 0.5
                columns.append(counts / counts.sum())
            else:
                centre = np.median(truth) if self.metric.loss == "absolute" else np.average(truth, weights=weight)
                columns.append(np.array([centre]))
        return np.concatenate(columns).astype(np.float32)

    def clearly_better(self, challenger: np.ndarray, holder: np.ndarray, errors: float = 1.0) -> bool:
        """Whether `challenger`'s loss is lower by more than `errors` standard errors of the paired difference."""
        gain, shares = self.row_losses(holder) - self.row_losses(challenger), self.weight / self.weight.sum()
        mean = shares @ gain
        return bool(mean > errors * np.linalg.norm(shares * (gain - mean)))
