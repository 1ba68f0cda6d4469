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
    cores = CORES_A_GPU * situation.gpus or situation.cpus * (1 if _has_bfloat16() else WITHOUT_BFLOAT16)
    return max(situation.seconds - STARTING_SECONDS, 0) * cores


@cache
def _has_bfloat16() -> bool:
    with suppress(OSError):
        flags = Path("/proc/cpuinfo").read_text()
        return "avx512_bf16" in flags or "amx_bf16" in flags
    return False
