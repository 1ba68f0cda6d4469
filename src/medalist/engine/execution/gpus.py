"""Finds this machine's GPUs without importing torch."""

import itertools
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path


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
