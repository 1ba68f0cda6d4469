"""Finds this machine's GPUs, and which of them work, without importing torch."""

import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import wait
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from medalist.diagnostics.finding import Finding
from medalist.engine.execution.processes import worker_environment
from medalist.interrupts import in_background

TRIAL_SHARE = 0.2
"""Of the time left, the longest wait for a trial. A GPU that has not failed by then is taken to work."""


class GpuTrials:
    """One operation on each GPU, in processes that start now, so that other work can go on beside them."""

    def __init__(self) -> None:
        self._faults = {gpu: in_background(partial(_fault_of, gpu)) for gpu in find_gpus()}

    def verdict(self, seconds_left: float) -> tuple[list[str], list[Finding]]:
        """The GPUs to use, and why any other is left out."""
        ended = wait(self._faults.values(), TRIAL_SHARE * seconds_left).done
        faults = {gpu: trial.result() for gpu, trial in self._faults.items() if trial in ended and trial.result()}
        usable = [gpu for gpu in self._faults if gpu not in faults]
        subject, instead = ("A GPU", "the others") if usable else ("The GPU", "the CPU")
        advice = "Install a build of torch that suits the card and its driver; older cards need one for CUDA 12.6."
        return usable, [
            Finding("gpu", f"{subject} cannot run this torch ({fault}), so the networks use {instead}.", advice)
            for fault in dict.fromkeys(faults.values())
        ]


def find_gpus() -> list[str]:
    """The NVIDIA devices that torch may use, as `CUDA_VISIBLE_DEVICES` names them."""
    if not (tool := shutil.which("nvidia-smi")) or not _torch_has_cuda():
        return []
    try:
        command = [tool, "--query-gpu=uuid", "--format=csv,noheader"]
        present = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.split()
    except OSError, subprocess.SubprocessError:
        return []
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present

    def exists(name: str) -> bool:
        return int(name) < len(present) if name.isdecimal() else name.startswith(("GPU-", "MIG-"))

    # As in CUDA, the list ends at its first entry that names no device.
    return list(itertools.takewhile(exists, (name.strip() for name in allowed.split(","))))


def _torch_has_cuda() -> bool:
    spec = find_spec("torch")
    folders = (spec and spec.submodule_search_locations) or []
    return any(any(Path(folder).glob("lib/*torch_cuda*")) for folder in folders)


def _fault_of(gpu: str) -> str:
    command = [sys.executable, "-P", "-m", "medalist.training.devices"]
    # A session of its own keeps Ctrl-C from passing for a fault.
    trial = subprocess.run(
        command, capture_output=True, text=True, env=worker_environment(gpu), start_new_session=True, check=False
    )
    return f"trying it ended with status {trial.returncode}" if trial.returncode else trial.stdout.strip()
