"""What the time and the memory can carry: how much is read, and which models would not fit."""

import math
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from msgspec import structs

from medalist.competition.schema import Decision
from medalist.engine.plans.recipe import Recipe, Situation
from medalist.metrics.task import total_width
from medalist.models.catalogue import find_family

COST_A_SECOND = 1.15e6
"""What one core may read for each second of the budget, in the units of `Extent.cost`."""
BYTES_FOR_A_COST = 14
"""The peak memory of a run, for each unit of cost that it reads."""
LARGE_ROWS = 100_000
"""Past this many training rows, one fold scores a model well and a refit adds little."""
BLENDED_CELLS_A_SECOND = 3_000_000
BLENDED_ROWS_A_SECOND = 150_000
SMALL_BLEND_SECONDS = 2.0
MOST_BLENDING_SHARE = 0.25
"""Of the budget. Keeping more for the blend would leave it nothing to blend."""
SCHEDULER_BYTES = 400e6
LEAST_MEMORY = 500e6
PROCESS_BYTES = {"trees": 200e6, "torch": 600e6}
TABLE_COPIES = {"lightgbm": 4, "catboost": 5}
USUAL_TABLE_COPIES = 7
"""How many times over a unit holds its rows of the table view."""
BYTES_A_CHARACTER = {"characters": 15, "skeletons": 15, "skips": 15, "words": 6, "content-words": 6, "stems": 6}
"""What building each n-gram view takes."""
CHARACTERS_A_SECOND = 80_000
"""With more text than this for each core-second, the n-gram models cannot all run every fold."""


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
    """A recipe whose units would not fit side by side claims more cores each; one that cannot fit is left out."""
    room = memory - SCHEDULER_BYTES
    needs = {recipe.name: unit_bytes(recipe, situation) for recipe in plan}
    # Trying the lightest is better than giving up on an estimate.
    most = max(room, min(needs.values()))
    kept = {recipe.name: _on_few_folds(recipe, plan, situation) for recipe in plan if needs[recipe.name] <= most}
    fitted = [
        structs.replace(
            recipe,
            threads=max(recipe.threads, math.ceil(situation.cpus / max(np.floor(room / needs[name]), 1))),
            inputs=tuple(source for source in recipe.inputs if source in kept),
        )
        for name, recipe in kept.items()
    ]
    return fitted, [
        Decision("model left out", name, f"it needs about {need / 1e9:.1f} GB, and the limit is {memory / 1e9:.1f} GB")
        for name, need in needs.items()
        if name not in kept
    ]


def unit_bytes(recipe: Recipe, situation: Situation) -> float:
    """Roughly the most that a worker holds for one unit or its view, apart from mapped files."""
    schema, rows = situation.schema, situation.train_count
    held = BYTES_A_CHARACTER.get(recipe.view, 0) * situation.text_bytes
    if recipe.view == "table":
        features = 3 * len(schema.columns) + 10 * sum(map(len, schema.side_columns.values()))
        held = 4 * rows * features * TABLE_COPIES.get(recipe.family, USUAL_TABLE_COPIES)
    return PROCESS_BYTES[find_family(recipe.family, recipe.view).runtime] + held


def blend_seconds(plan: list[Recipe], situation: Situation) -> float:
    """A first guess at what one blend and its submission take."""
    width, rows = total_width(situation.task.class_counts), situation.train_count
    small = 0.15 + (rows + situation.test_count) * width / BLENDED_CELLS_A_SECOND
    validated = rows * max(recipe.folds or situation.fold_count for recipe in plan) / situation.fold_count
    # A test row is only averaged and written, where a validated one is gone over many times.
    large = (validated + situation.test_count / 5) * (width / BLENDED_CELLS_A_SECOND + 1 / BLENDED_ROWS_A_SECOND)
    return min(max(min(small, SMALL_BLEND_SECONDS), large), MOST_BLENDING_SHARE * situation.seconds)


def _on_few_folds(recipe: Recipe, plan: list[Recipe], situation: Situation) -> Recipe:
    """Of many rows, a recipe that others read runs only their folds, and an n-gram model no more than time allows."""
    if situation.train_count <= LARGE_ROWS:
        return recipe
    if readers := [other for other in plan if recipe.name in other.inputs]:
        return structs.replace(recipe, folds=max(reader.folds or situation.fold_count for reader in readers))
    crowded = situation.text_bytes > CHARACTERS_A_SECOND * situation.seconds * situation.cpus
    if recipe.view not in BYTES_A_CHARACTER or not crowded:
        return recipe
    return structs.replace(recipe, folds=min(situation.cpus, situation.fold_count))
