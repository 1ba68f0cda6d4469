"""What the workers' machines offer, and recipes cut to fit them."""

from typing import NamedTuple

from msgspec import structs

from medalist.errors import InputError
from medalist.registry import offered
from medalist.training.family import Family, family_of
from medalist.training.recipe import Recipe, Situation

FEWEST_TEAM_ROWS = 100_000
LEAST_GPU_TEAM_SECONDS = 600
LEAST_CPU_TEAM_SECONDS = 3600
"""On less data or time, a fold on each machine is worth more than one network on all."""
MOST_CORES_A_GPU = 4
"""More do not make batches any sooner."""


class Machine(NamedTuple):
    cpus: int
    gpus: int
    memory: float = float("inf")

    @property
    def cores_a_gpu(self) -> int:
        """The cores that feed a unit on a GPU. Half of the machine's, at least, are left for other models."""
        return min(max(self.cpus // (2 * self.gpus), 1), MOST_CORES_A_GPU)


def gpu_hosts(recipe: Recipe, machines: list[Machine]) -> list[Machine]:
    """The machines on whose GPUs `recipe` runs; none if it runs on cores alone."""
    return [machine for machine in machines if machine.gpus and family_of(recipe).gpu]


def fitted(recipe: Recipe, machines: list[Machine]) -> Recipe:
    """With no process wider than a machine, and no more ranks than run at once."""
    claim = recipe.claim
    if hosts := gpu_hosts(recipe, machines):
        threads = min(host.cores_a_gpu for host in hosts)
        at_once = sum(min(host.gpus, host.cpus // threads) for host in hosts)
    else:
        threads = min(max(claim.threads // claim.ranks, 1), max(machine.cpus for machine in machines))
        at_once = sum(machine.cpus // threads for machine in machines)
    ranks = min(claim.ranks, at_once)
    return recipe.claiming(threads=threads * ranks, ranks=ranks, gpu=bool(hosts))


def placed(plan: list[Recipe], situation: Situation, machines: list[Machine], ranks: int | None) -> list[Recipe]:
    """The plan for these machines. Its main network trains on `ranks` processes, by default as many as pay."""
    networks = [recipe for recipe in plan if family_of(recipe).trains_as_team]
    if (ranks or 1) > 1 and not networks:
        names = dict.fromkeys(family.name for family in offered(Family) if family.trains_as_team)
        raise InputError(f"--ranks: the plan has no large network. Name one of {', '.join(names)} in --models.")
    main = max(networks, key=lambda recipe: (not recipe.claim.spare, recipe.claim.weight), default=None)
    if main and (count := ranks or _paying_ranks(main, situation, machines)) > 1:
        # A spare recipe would wait for ever for the whole cluster, and a reader for the folds that it never runs.
        team = structs.replace(main, refit="never").claiming(threads=situation.cpus, ranks=count, folds=1, spare=False)
        plan = [team if each is main else each.claiming(folds=1) if main.name in each.inputs else each for each in plan]
    return [fitted(_with_gpu_settings(recipe, situation, machines), machines) for recipe in plan]


def _with_gpu_settings(recipe: Recipe, situation: Situation, machines: list[Machine]) -> Recipe:
    settings = family_of(recipe).gpu_settings(situation) if gpu_hosts(recipe, machines) else {}
    return structs.replace(recipe, settings=settings | recipe.settings)


def _paying_ranks(recipe: Recipe, situation: Situation, machines: list[Machine]) -> int:
    hosts = gpu_hosts(recipe, machines)
    least_seconds = LEAST_GPU_TEAM_SECONDS if hosts else LEAST_CPU_TEAM_SECONDS
    is_large = situation.train_count >= FEWEST_TEAM_ROWS and situation.seconds >= least_seconds
    if recipe.claim.spare or not is_large or len(hosts or machines) < 2:
        return 1
    return sum(host.gpus for host in hosts) or len(machines)
