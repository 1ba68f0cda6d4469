"""How much encoding a budget buys, before anything is timed."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from medalist.training.recipe import Situation

STARTING_SECONDS = 6
"""For a process to import torch and transformers."""
CORES_A_GPU = 60
WITHOUT_BFLOAT16 = 0.35


def encoding_power(situation: Situation) -> float:
    """In seconds of one core that has bfloat16, as an AMD Zen 4 or an Intel Sapphire Rapids has."""
    return max(situation.seconds - STARTING_SECONDS, 0) * usual_cores(situation.cpus, situation.gpus)


def usual_cores(cpus: int, gpus: int) -> float:
    return CORES_A_GPU * gpus or cpus * (1 if _has_bfloat16() else WITHOUT_BFLOAT16)


@cache
def _has_bfloat16() -> bool:
    with suppress(OSError):
        flags = Path("/proc/cpuinfo").read_text()
        return "avx512_bf16" in flags or "amx_bf16" in flags
    return False
