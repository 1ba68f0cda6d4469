"""What the workers' machines offer, and recipes cut to fit them."""

from typing import NamedTuple

from msgspec import structs

from medalist.engine.plans.recipe import Recipe, Situation
from medalist.errors import InputError
from medalist.models.catalogue import find_family

LARGE_NETWORKS = ("backbone", "tuned-encoder", "cnn", "sentence", "sequence")
FEWEST_TEAM_ROWS = 100_000
LEAST_GPU_TEAM_SECONDS = 600
LEAST_CPU_TEAM_SECONDS = 3600
"""On less data or time, a fold on each machine is worth more than one network on all."""


class Machine(NamedTuple):
    cpus: int
    gpus: int
    memory: float = float("inf")

    @property
    def cores_a_gpu(self) -> int:
        """A unit on a GPU takes this many cores, so that the cores run out when the devices do."""
        return max(self.cpus // self.gpus, self.cpus // (self.gpus + 1) + 1)


def gpu_hosts(recipe: Recipe, machines: list[Machine]) -> list[Machine]:
    """The machines on whose GPUs `recipe` runs; none if it runs on cores alone."""
    uses_torch = find_family(recipe.family, recipe.view).runtime == "torch"
    return [machine for machine in machines if machine.gpus and uses_torch]


def fitted(recipe: Recipe, machines: list[Machine]) -> Recipe:
    """With no process wider than a machine, and no more ranks than run at once."""
    if hosts := gpu_hosts(recipe, machines):
        threads = min(host.cores_a_gpu for host in hosts)
        seats = sum(min(host.gpus, host.cpus // threads) for host in hosts)
    else:
        threads = min(max(recipe.threads // recipe.ranks, 1), max(machine.cpus for machine in machines))
        seats = sum(machine.cpus // threads for machine in machines)
    ranks = min(recipe.ranks, seats)
    return structs.replace(recipe, threads=threads * ranks, ranks=ranks)


def placed(plan: list[Recipe], situation: Situation, machines: list[Machine], ranks: int | None) -> list[Recipe]:
    """The plan for these machines. Its main network trains on `ranks` processes, by default as many as pay."""
    networks = [recipe for recipe in plan if recipe.family in LARGE_NETWORKS]
    if (ranks or 1) > 1 and not networks:
        raise InputError(
            f"--ranks: the plan has no large network. Name one of {', '.join(LARGE_NETWORKS)} in --models."
        )
    main = max(networks, key=lambda recipe: (not recipe.spare, recipe.share), default=None)
    if main and (count := ranks or _paying_ranks(main, situation, machines)) > 1:
        # A spare recipe would wait for ever for the whole cluster, and a reader for the folds that it never runs.
        shared = structs.replace(main, threads=situation.cpus, ranks=count, folds=1, refit="never", spare=False)
        readers = {recipe.name: structs.replace(recipe, folds=1) for recipe in plan if main.name in recipe.inputs}
        plan = [shared if recipe is main else readers.get(recipe.name, recipe) for recipe in plan]
    return [fitted(_with_gpu_batch(recipe, situation, machines), machines) for recipe in plan]


def _with_gpu_batch(recipe: Recipe, situation: Situation, machines: list[Machine]) -> Recipe:
    """The sentence model's usual batch leaves a GPU waiting. The other networks' batches grow by themselves."""
    if recipe.family != "sentence" or not gpu_hosts(recipe, machines):
        return recipe
    busy = {"batch_size": min(max(situation.train_count // 1000, 32), 256)}
    return structs.replace(recipe, settings=busy | recipe.settings)


def _paying_ranks(recipe: Recipe, situation: Situation, machines: list[Machine]) -> int:
    hosts = gpu_hosts(recipe, machines)
    least_seconds = LEAST_GPU_TEAM_SECONDS if hosts else LEAST_CPU_TEAM_SECONDS
    is_large = situation.train_count >= FEWEST_TEAM_ROWS and situation.seconds >= least_seconds
    if recipe.spare or not is_large or len(hosts or machines) < 2:
        return 1
    return sum(host.gpus for host in hosts) or len(machines)
