"""Cores, GPUs and memory, counted apart, so that boosters run while a network has the GPU."""

from dataclasses import dataclass

from medalist.engine.execution.orders import Order, Train
from medalist.planning.machines import Machine
from medalist.training.recipe import Recipe


@dataclass(frozen=True)
class Lanes:
    """The cores that feed the GPUs are one lane and the rest another. Each lane's time is divided among its recipes."""

    machines: list[Machine]
    has_gpu_work: bool

    def width(self, gpu: bool) -> int:
        """In cores."""
        feeding = sum(min(each.gpus * each.cores_a_gpu, each.cpus) for each in self.machines if each.gpus)
        return feeding if gpu else max(sum(each.cpus for each in self.machines) - feeding * self.has_gpu_work, 1)

    def has_room(self, gpu: bool, cores: int, running: list[Order]) -> bool:
        """An idle lane takes a unit of any width."""
        beside = [order for order in running if order.cores and order.recipe.claim.gpu == gpu]
        # Whatever holds a GPU holds its cores too.
        taken = sum(order.recipe.claim.threads if gpu else order.cores for order in beside)
        return not beside or taken + cores <= self.width(gpu)

    def has_memory(self, recipe: Recipe, running: list[Order]) -> bool:
        held = sum(order.recipe.claim.memory for order in running if isinstance(order, Train))
        return not held or held + recipe.claim.memory <= sum(machine.memory for machine in self.machines)
