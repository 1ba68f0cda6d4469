"""The units in which numbers are learned and blended, so that the training loss follows the metric."""

import numpy as np
from msgspec import Struct

from medalist.metrics.registry import find_metric
from medalist.metrics.task import Task, known_rows


class Units(Struct, frozen=True):
    """How one head's standardised numbers stand to the user's, for a model that needs their zero."""

    head: int = 0
    shift: float | None = None
    centre: float = 0.0
    relative: bool = False
    """The metric counts errors as ratios."""
    scale: float = 1.0
    offset: float = 0.0
    """A learned number is `standardised * scale + offset`."""


class Space(Struct, frozen=True):
    shifts: tuple[float | None, ...]
    """For each head: it is learned as log(target + shift), or with None as it is."""
    centres: tuple[float, ...]
    """Taken off a target that varies so little beside its size that single precision would lose the variation."""

    def learned(self, targets: np.ndarray) -> np.ndarray:
        heads = zip(targets.T, self.shifts, self.centres, strict=False)
        return np.column_stack(
            [head - centre if shift is None else np.log(head + shift) for head, shift, centre in heads]
        )

    def original(self, values: np.ndarray, head: int) -> np.ndarray:
        shift = self.shifts[head]
        return values + np.float64(self.centres[head]) if shift is None else np.exp(values.clip(max=80)) - shift


def choose_space(task: Task, targets: np.ndarray) -> Space:
    metric = find_metric(task.metric)

    def shift(values: np.ndarray) -> float | None:
        if metric.name == "rmsle":
            return 1.0
        if metric.loss != "absolute" or not values.any() or values.min() < 0:
            return None
        # Absolute error asks for the median, which a logarithm leaves in place while it tames a long tail.
        if metric.relative:
            return 0.0 if values.min() > 0 else float(np.quantile(values[values > 0], 0.05))
        return float(np.median(values[values > 0])) if values.mean() > 1.3 * np.median(values) else None

    known = [values[known_rows(values)] for values in targets.T]
    shifts = tuple(None if head.classes else shift(values) for head, values in zip(task.heads, known, strict=True))
    centres = [
        0 if head.classes or not len(values) or abs(values.mean()) < 1000 * values.std() else values.mean()
        for head, values in zip(task.heads, known, strict=True)
    ]
    return Space(shifts, tuple(map(float, centres)))
