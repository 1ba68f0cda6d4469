"""What the time and the memory can carry: how much is read, and which models would not fit."""

import math
from contextlib import suppress
from pathlib import Path

import psutil

COST_A_SECOND = 1.15e6
"""What one core may read for each second of the budget, in the units of `Extent.cost`."""
BYTES_FOR_A_COST = 14
"""The peak memory of a run, for each unit of cost that it reads."""


def memory_limit(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or the least limit on this process's control group and its parents."""
    groups = ["/"]
    with suppress(OSError):
        groups += [line.split(":", 2)[-1] for line in (root / "proc/self/cgroup").read_text().splitlines()]
    limits = [psutil.virtual_memory().total]
    for group in {parent for name in groups for parent in (Path(name.lstrip("/")), *Path(name.lstrip("/")).parents)}:
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return int(min(limits))


def reading_allowance(seconds: float, cpus: int) -> float:
    """Preparation gains less from more cores than training does."""
    return min(COST_A_SECOND * seconds * math.sqrt(cpus), memory_limit() / BYTES_FOR_A_COST)
