"""What the time and the memory can carry: how much is read, and which models would not fit."""

import math
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from medalist.decision import Decision
from medalist.metrics.task import total_width
from medalist.training.family import family_of
from medalist.training.recipe import LARGE_ROWS, Recipe, Situation

COST_A_SECOND = 1.15e6
"""What one core may read for each second of the budget, in the units of `Extent.cost`."""
BYTES_FOR_A_COST = 14
"""The peak memory of a run, for each unit of cost that it reads."""
BLENDED_CELLS_A_SECOND = 3_000_000
BLENDED_ROWS_A_SECOND = 150_000
SMALL_BLEND_SECONDS = 2.0
MOST_BLENDING_SHARE = 0.25
"""Of the budget. Keeping more for the blend would leave it nothing to blend."""
SCHEDULER_BYTES = 400e6
LEAST_MEMORY = 500e6
PROCESS_BYTES = {"trees": 200e6, "torch": 600e6}
"""What a worker holds before any data."""


def memory_limit(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or the least limit on this process, its control group and that one's parents."""
    groups = ["/"]
    with suppress(OSError):
        groups += [line.split(":", 2)[-1] for line in (root / "proc/self/cgroup").read_text().splitlines()]
    # Libraries and threads take addresses that they never fill.
    held = psutil.Process().memory_info()
    limits = [psutil.virtual_memory().total, max(address_limit() - (held.vms - held.rss), LEAST_MEMORY)]
    for group in {parent for name in groups for parent in (Path(name.lstrip("/")), *Path(name.lstrip("/")).parents)}:
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return int(min(limits))


def address_limit() -> float:
    """What `ulimit -v` or `ulimit -d` allows each process, in bytes."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=math.inf)


def reading_allowance(seconds: float, cpus: int) -> float:
    """Preparation gains less from more cores than training does."""
    return min(COST_A_SECOND * seconds * math.sqrt(cpus), memory_limit() / BYTES_FOR_A_COST)


def within_capacity(plan: list[Recipe], situation: Situation, memory: float) -> tuple[list[Recipe], list[Decision]]:
    """Each recipe claims its memory. One whose units would not fit side by side takes the cores that it would leave
    idle, and one that cannot fit is left out."""
    room = memory - SCHEDULER_BYTES
    needs = {recipe.name: _unit_bytes(recipe, situation) for recipe in plan}
    # Trying the lightest is better than giving up on an estimate.
    most = max(room, min(needs.values()))
    kept = [_on_its_readers_folds(recipe, plan, situation) for recipe in plan if needs[recipe.name] <= most]
    at_once = {name: max(np.floor(room / need), 1) for name, need in needs.items()}
    fitted = [
        each.claiming(
            memory=needs[each.name], threads=max(each.claim.threads, math.ceil(situation.cpus / at_once[each.name]))
        )
        for each in kept
    ]
    return fitted, [
        Decision("model left out", name, f"it needs about {need / 1e9:.1f} GB, and the limit is {memory / 1e9:.1f} GB")
        for name, need in needs.items()
        if need > most
    ]


def _unit_bytes(recipe: Recipe, situation: Situation) -> float:
    family = family_of(recipe)
    return PROCESS_BYTES[family.runtime] + family.memory(situation, recipe.view)


def blend_seconds(plan: list[Recipe], situation: Situation) -> float:
    """A first guess at what one blend and its submission take."""
    width, rows = total_width(situation.task.class_counts), situation.train_count
    small = 0.15 + (rows + situation.test_count) * width / BLENDED_CELLS_A_SECOND
    validated = rows * max(recipe.claim.folds or situation.fold_count for recipe in plan) / situation.fold_count
    # A test row is only averaged and written, where a validated one is gone over many times.
    large = (validated + situation.test_count / 5) * (width / BLENDED_CELLS_A_SECOND + 1 / BLENDED_ROWS_A_SECOND)
    if form := situation.schema.regions:
        # Each model is judged alone, and then in the blend.
        large = (validated * (len(plan) + 1) + situation.test_count) * form.seconds_a_row
    return min(max(min(small, SMALL_BLEND_SECONDS), large), MOST_BLENDING_SHARE * situation.seconds)


def _on_its_readers_folds(recipe: Recipe, plan: list[Recipe], situation: Situation) -> Recipe:
    """Of many rows, a recipe that is there to be read runs only the folds of those that may read it."""
    readers = [other for other in plan if family_of(other).reads_other_kinds]
    if situation.train_count <= LARGE_ROWS or not (recipe.nested and readers):
        return recipe
    return recipe.claiming(folds=max(reader.claim.folds or situation.fold_count for reader in readers))
