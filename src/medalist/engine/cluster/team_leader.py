"""The actor that leads one data-parallel unit. Ray Train imports torch, which must stay out of the scheduler."""

import os
import tempfile
import time
from functools import partial
from importlib import import_module
from typing import Any

import ray
from msgspec import structs

from medalist.engine.cluster.node_agent import Delivery, Supplies
from medalist.engine.cluster.nodes import among
from medalist.engine.execution.orders import Train
from medalist.engine.execution.processes import ONE_THREAD

DISBANDING_SECONDS = 3.0
"""Ray Train hands over a result only after it has stopped its workers."""
TRAIN_SETTINGS = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}


class TeamLeader:
    """Killing it ends the whole team."""

    def lead(self, order: Train, supplies: Supplies, resources: dict[str, float], agents: dict[str, Any]) -> Delivery:
        self._received = time.perf_counter()
        os.environ.update(TRAIN_SETTINGS)
        # Ray Train chooses its classes on import, so their declared types are those of its older interface.
        train: Any = import_module("ray.train")
        train_torch: Any = import_module("ray.train.torch")
        from medalist.engine.cluster.ranks import train_rank

        recipe, on_gpus = order.recipe, "GPU" in resources
        order = structs.replace(order, recipe=recipe.claiming(threads=recipe.claim.threads // recipe.claim.ranks))
        leader = ray.get_runtime_context().current_actor
        # No checkpoint is reported, so only this node ever opens Ray Train's storage.
        with tempfile.TemporaryDirectory(prefix="medalist-train-") as storage:
            trainer = train_torch.TorchTrainer(
                partial(train_rank, order.delayed(DISBANDING_SECONDS), supplies, agents, leader),
                # Readings of the clock travel by Gloo, so that they never wait for a GPU's queue.
                torch_config=train_torch.TorchConfig(backend="cpu:gloo,cuda:nccl" if on_gpus else "gloo"),
                scaling_config=train.ScalingConfig(
                    num_workers=recipe.claim.ranks,
                    use_gpu=on_gpus,
                    resources_per_worker=resources,
                    label_selector=among(agents),
                ),
                run_config=train.RunConfig(
                    storage_path=storage,
                    failure_config=train.FailureConfig(controller_failure_limit=0),
                    worker_runtime_env={"env_vars": ONE_THREAD},
                ),
            )
            return trainer.fit().return_value

    def elapsed(self) -> float:
        """Since the order came. The nodes' clocks need not agree with each other."""
        return time.perf_counter() - self._received
