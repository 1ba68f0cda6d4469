"""Training that can end at any step: the rate stays level, and a running mean of the weights does the settling."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from medalist.training import torch_loop
from medalist.training.batch_limit import batch_limit
from medalist.training.devices import best_device
from medalist.training.job import Fit, Job, choose_stage, curve_point, row_losses
from medalist.training.torch_checkpoints import Memory, Stage

MEMORY = 6
"""The mean is over about the last sixth of the steps."""
STAGE_GROWTH = 1.32
FIRST_STAGE_EPOCHS, FIRST_STAGE_STEPS = 2.5, 400
PATIENCE = 2
"""In stages."""


def train_averaged(
    network: nn.Module, batch: torch_loop.Batcher, job: Job[Any], schedule: torch_loop.Schedule
) -> Fit[dict[str, np.ndarray]]:
    """The tensors of the stage that validates best. A refit trains for as long as the folds chose."""
    size = batch_limit.applied_to(schedule.batch_size * torch_loop.team.size)
    stages = _Stages(network, batch, job, max(len(job.train) // size, 1))
    schedule = replace(schedule, epochs=job.chosen.get("epochs", schedule.epochs), decays=False)
    torch_loop.train(network, batch, replace(job, score=None), schedule, stop=stages.after_step, memory=stages.memory)
    return stages.best()


class _Stages:
    def __init__(self, network: nn.Module, batch: torch_loop.Batcher, job: Job[Any], epoch_steps: int) -> None:
        self._mean = copy.deepcopy(network.to(best_device()))
        self._pairs = list(zip(self._mean.parameters(), network.parameters(), strict=True))
        self._batch, self._job, self._epoch_steps = batch, job, epoch_steps
        self._kept: list[Stage] = []
        self.memory = Memory(list(self._mean.parameters()), self._kept)

    @torch.no_grad()
    def after_step(self, step: int) -> bool:
        """Whether the validation loss has stalled."""
        kept = self._kept
        for mean, current in self._pairs:
            mean.lerp_(current, min(MEMORY / step, 1))
        due = kept[-1].step * STAGE_GROWTH if kept else min(FIRST_STAGE_EPOCHS * self._epoch_steps, FIRST_STAGE_STEPS)
        if step < due or not len(self._job.valid):
            return False
        self._keep(step)
        return int(np.argmin([stage.loss for stage in kept])) < len(kept) - PATIENCE

    def best(self) -> Fit[dict[str, np.ndarray]]:
        if not len(self._job.valid):
            return Fit(torch_loop.export_tensors(self._mean))
        if not self._kept or self._kept[-1].step != self.memory.steps:
            self._keep(self.memory.steps)
        at, held_out = choose_stage(self._job, [stage.predictions for stage in self._kept])
        best, curve = self._kept[at], [stage.point for stage in self._kept if stage.point]
        return Fit(best.tensors, held_out, {"epochs": best.step / self._epoch_steps}, curve)

    def _keep(self, step: int) -> None:
        job, point = self._job, None
        predictions = self._infer(job.valid)
        if job.score:
            seen = job.train[:: 1 + len(job.train) // torch_loop.CURVE_ROWS]
            point = curve_point(job, step, (seen, self._infer(seen)), (job.valid, predictions))
        loss = float(row_losses(job, job.valid, predictions) @ job.weight[job.valid])
        self._kept.append(Stage(step, copy.deepcopy(torch_loop.export_tensors(self._mean)), predictions, loss, point))

    def _infer(self, rows: np.ndarray) -> np.ndarray:
        return torch_loop.infer(self._mean, self._batch, rows, self._job.class_counts)
