"""The device that networks run on, and work cut to its memory.

As a program, it prints why this process's GPU cannot be used, or nothing.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache

import numpy as np
import torch
from torch import Tensor

_ONE_BATCH_AT_A_TIME = threading.RLock()
"""Otherwise a batch of any size could fail for the memory that other threads hold."""


def fault_of(device: torch.device) -> str:
    """Empty if it works. torch calls a GPU available even where it has no kernels for it."""
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return ""


@cache
def best_device() -> torch.device:
    device = torch.accelerator.current_accelerator(check_available=True)
    if device and (fault := fault_of(device)):
        print(f"medalist: using the CPU, as torch cannot use the GPU: {fault}", file=sys.stderr)
        device = None
    return device or torch.device("cpu")


def on_cpu() -> bool:
    return best_device().type == "cpu"


@cache
def has_bfloat16() -> bool:
    if best_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return on_cpu() and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def precision(half_precision: bool) -> torch.autocast:
    return torch.autocast(best_device().type, torch.bfloat16, enabled=half_precision and has_bfloat16())


def to_device(tensor: Tensor) -> Tensor:
    return tensor.to(best_device())


def within_memory[Result](work: Callable[[np.ndarray], Result], rows: np.ndarray) -> list[Result]:
    """The result for all `rows` or, if they do not fit the GPU's memory at once, for each of their parts in order."""
    with nullcontext() if on_cpu() else _ONE_BATCH_AT_A_TIME:
        results: list[Result] = []
        done, size = 0, max(len(rows), 1)
        while not results or done < len(rows):
            try:
                results.append(work(rows[done : done + size]))
                done += size
            except torch.OutOfMemoryError:
                if not (size := size // 2):
                    raise
        return results


if __name__ == "__main__":
    print(fault_of(torch.device("cuda")))
