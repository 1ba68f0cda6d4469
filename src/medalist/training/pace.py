"""How fast a network runs here, by the job's clock."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from medalist.training.batch_limit import batch_limit
from medalist.training.devices import best_device, on_cpu, precision
from medalist.training.job import Job
from medalist.training.pretrained.speed import usual_cores
from medalist.training.torch_loop import Batcher, infer


class Pace(NamedTuple):
    """Seconds for a row, its input included."""

    training: float
    predicting: float

    def rows_to_train(self, job: Job[Any]) -> float:
        """How many rows training can pass over in the time left, before one prediction of the job's rows."""
        return max(job.clock.left() - self.predicting * job.rows_to_predict, 0) / self.training


def core_seconds(job: Job[Any]) -> float:
    """What its time is worth, for a network that sizes itself before it starts."""
    return usual_cores(job.threads, not on_cpu()) * job.clock.seconds


def measure_pace(job: Job[Any], network: nn.Module, batch: Batcher, batch_size: int) -> Pace:
    rows, device = job.train[: batch_limit.applied_to(min(batch_size, len(job.train)))], best_device()

    def train_once() -> None:
        with precision(half_precision=True):
            outputs = network.to(device).train()(*(tensor.to(device) for tensor in batch(rows)))
        total = outputs.float().sum()
        total.backward()
        total.item()  # Waits for an accelerator.
        network.zero_grad()

    return Pace(
        seconds_for(job, train_once) / len(rows),
        seconds_for(job, lambda: infer(network, batch, rows, job.class_counts, half_precision=True)) / len(rows),
    )


def seconds_for(job: Job[Any], work: Callable[[], object]) -> float:
    """The quickest of a few calls, since the first pays for set-up."""
    readings = [job.clock.elapsed()]
    while len(readings) < 3 or (len(readings) < 5 and readings[-1] - readings[1] < job.clock.seconds / 1000):
        work()
        readings.append(job.clock.elapsed())
    return max(float(np.diff(readings).min()), 1e-6)
