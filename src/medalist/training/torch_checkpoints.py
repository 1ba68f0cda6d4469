"""What the torch loop saves of a network in training."""

from dataclasses import dataclass, field

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from medalist.training.coverage import Tally
from medalist.training.job import CurvePoint


class Stage(Struct, frozen=True):
    """A network as it was at one step, kept in case it validates best."""

    step: int
    tensors: dict[str, np.ndarray]
    predictions: np.ndarray
    loss: float
    point: CurvePoint | None = None


class Training(Struct, frozen=True):
    steps: int
    progress: float
    curve: list[CurvePoint]
    arrays: list[np.ndarray]
    stages: list[Stage]
    tally: Tally | None = None


@dataclass
class Memory:
    """All that training changes in place."""

    tensors: list[Tensor] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    steps: int = 0
    tally: Tally | None = None

    def saved(self, progress: float, curve: list[CurvePoint]) -> Training:
        arrays = [tensor.detach().cpu().numpy() for tensor in self.tensors]
        return Training(self.steps, progress, curve, arrays, self.stages, self.tally)

    @torch.no_grad()
    def restore(self, training: Training) -> tuple[int, float, list[CurvePoint]]:
        for tensor, array in zip(self.tensors, training.arrays, strict=True):
            tensor.copy_(torch.tensor(array).view(tensor.shape))
        self.steps, self.stages[:] = training.steps, training.stages
        if self.tally and training.tally:
            self.tally.restore(training.tally)
        return training.steps, training.progress, training.curve
