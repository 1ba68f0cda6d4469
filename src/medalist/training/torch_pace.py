"""How much training a job's time is worth, for a network that sizes itself before it starts."""

from typing import Any

from medalist.training import torch_loop
from medalist.training.fields import GPU_CORES
from medalist.training.job import Job

FLOAT32_SPEED = 0.5


def core_seconds(job: Job[Any]) -> float:
    """On a core that has bfloat16."""
    cores = job.threads if torch_loop.best_device().type == "cpu" else GPU_CORES
    return cores * (1 if torch_loop.has_bfloat16() else FLOAT32_SPEED) * job.clock.seconds
