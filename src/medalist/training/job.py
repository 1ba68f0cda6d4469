"""What every model family's module offers: `fit` turns a job into weights; `predict` applies them to rows.

Weights are values that `medalist.storage` can keep. `fit` is a pure function of its job and settings: chance comes
from `job.seed` and time from `job.clock`. Predictions are float32 matrices laid out as `medalist.metrics.task` says.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from medalist.metrics.regions import Regions
from medalist.metrics.registry import NumberLoss
from medalist.metrics.space import Units
from medalist.metrics.task import head_slices
from medalist.training.checkpoints import Checkpoints
from medalist.training.clock import Clock
from medalist.training.fold_targets import FoldTargets
from medalist.training.stream import Stream
from medalist.validation.folds import PARTS


class NothingToLearn(Exception):
    """The training rows are all alike, so the best model is a constant."""


@dataclass(frozen=True)
class Job[ViewT]:
    view: ViewT
    train: np.ndarray
    """The rows of the view to learn from. A class may be missing from them."""
    valid: np.ndarray
    """The rows that will score the model; none in a refit. Choose by them only through `choose_stage`."""
    targets: np.ndarray
    """(rows of the view, heads), float32: a class's index, or a number standardised over `train`."""
    weight: np.ndarray
    """One for each row of the view, with a mean near 1."""
    parts: np.ndarray
    """For each row of the view, its part in a split that keeps related rows together."""
    class_counts: tuple[int, ...]
    """For each head; 0 for a number. A family that is not `joint` gets one head at a time."""
    loss: NumberLoss
    clock: Clock
    """Covers `fit` and the prediction of `rows_to_predict` rows after it. A model finishes early if it can."""
    rows_to_predict: int
    seed: int
    threads: int = 1
    chosen: dict[str, float] = field(default_factory=dict)
    """In a refit, the geometric mean of what the folds chose; empty if it runs beside them."""
    score: Callable[[np.ndarray, np.ndarray], float | None] | None = None
    """The metric, from rows and their predictions, where a learning curve is wanted."""
    units: tuple[Units, ...] = ()
    """For each head."""
    regions: Regions | None = None
    """Where the answers are regions: those of the training rows. Predictions are then fields."""
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    """Where a loop that may run for minutes saves its state, and finds it again after an interruption."""
    stream: Stream[ViewT] | None = None
    """Where `train` is of a share: all of train's rows that give none of the share's others away."""

    @property
    def known(self) -> FoldTargets:
        """All that a feature may see of the targets."""
        rows = self.train
        return FoldTargets(rows, self.targets[rows], self.weight[rows], self.parts[rows], self.class_counts)

    @property
    def classes(self) -> int:
        """The class count of the only head."""
        return self.class_counts[0]

    @property
    def y(self) -> np.ndarray:
        """The targets of the only head."""
        return self.targets[:, 0]


class CurvePoint(Struct, frozen=True):
    step: int
    train_loss: float | None
    valid_loss: float | None
    train_score: float | None = None
    valid_score: float | None = None


@dataclass(frozen=True)
class Fit[WeightsT]:
    weights: WeightsT
    held_out: np.ndarray | None = None
    """Predictions for `job.valid`, where the weights' own would be flattered by a choice made on those rows."""
    chosen: dict[str, float] = field(default_factory=dict)
    """Positive figures, such as a stopping round, that a refit should reuse."""
    curve: list[CurvePoint] = field(default_factory=list)
    importance: dict[str, float] = field(default_factory=dict)
    """By the user's own column names."""


class FamilyModule(Protocol):
    Settings: type[Any]
    Weights: type[Any]

    def fit(self, job: Job[Any], settings: Any) -> Fit[Any]: ...

    def predict(self, weights: Any, view: Any, rows: np.ndarray) -> np.ndarray: ...


def row_losses(job: Job[Any], rows: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """The training loss of each of `rows`, as the mean over heads."""
    total = np.zeros(len(rows))
    for head, columns in enumerate(head_slices(job.class_counts)):
        blank, values = np.isnan(job.targets[rows, head]), predictions[:, columns]
        truth = np.where(blank, 0, job.targets[rows, head])
        if job.class_counts[head]:
            losses = -np.log(np.maximum(values[np.arange(len(rows)), truth.astype(np.int64)], 1e-7))
        else:
            losses = np.abs(truth - values[:, 0]) ** (2 if job.loss == "squared" else 1)
        total += np.where(blank, 0, losses)
    return total / len(job.class_counts)


def curve_point(job: Job[Any], step: int, *samples: tuple[np.ndarray, np.ndarray]) -> CurvePoint:
    """From some training rows and their predictions, then the same of validation rows."""
    losses = [float(row_losses(job, *sample).mean()) for sample in samples]
    scores = [job.score(*sample) if job.score else None for sample in samples]
    return CurvePoint(step, losses[0], losses[1], scores[0], scores[1])


def choose_stage(job: Job[Any], stages: list[np.ndarray]) -> tuple[int, np.ndarray]:
    """Pick among predictions for `job.valid` (stopping rounds, strengths of a penalty) without flattering the score.

    Returns the index of the best, and held-out predictions in which each part of the rows takes the stage that the
    other parts prefer.
    """
    losses = np.stack([row_losses(job, job.valid, stage) for stage in stages]) * job.weight[job.valid]
    parts, held_out = job.parts[job.valid], np.empty_like(stages[0])
    if len(np.unique(parts)) == 1:
        # A fold that is a single group can only be split within itself.
        parts = np.arange(len(parts)) * PARTS // len(parts)
    for part in np.unique(parts):
        inside = parts == part
        stage = losses[:, ~inside].sum(1).argmin() if not inside.all() else len(stages) // 2
        held_out[inside] = stages[stage][inside]
    return int(losses.sum(1).argmin()), held_out
