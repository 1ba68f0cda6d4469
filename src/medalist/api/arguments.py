"""The arguments that the interface's functions share, and their checks."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from medalist.errors import InputError

PathLike = str | os.PathLike[str]
Download = PathLike | Mapping[str, Any]
"""A folder, zip or labelled file; or pandas or Polars frames by name, such as `train` and `test`."""

UNIT_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hr": 3600}


def as_source(download: Download) -> Path | Mapping[str, Any]:
    if isinstance(download, Mapping):
        return download
    if not isinstance(download, str | os.PathLike):
        raise InputError(f'The download is a {type(download).__name__}. Give a path, or frames as {{"train": ...}}.')
    return Path(download)


def as_paths(folders: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(folders)] if isinstance(folders, str | os.PathLike) else list(map(Path, folders))


def usable_cpus(wanted: int | None) -> int:
    if wanted is None:
        from joblib import cpu_count  # It knows a container's quota and the process's affinity.

        return cpu_count()
    if wanted < 1:
        raise InputError(f"--cpus: {wanted} is too few. Give 1 or more.")
    return wanted


def parse_duration(time: str | float) -> float:
    seconds = float(time) if not isinstance(time, str) else 0.0
    part = r"(\d++(?:\.\d++)?)\s*+([a-z]*+)\s*+"
    if isinstance(time, str) and re.fullmatch(f"(?:{part})+", time.strip().lower()):
        seconds = sum(
            float(amount) * UNIT_SECONDS.get(unit, math.nan) for amount, unit in re.findall(part, time.lower())
        )
    if not 0 < seconds < math.inf:
        raise InputError(f"--time: {time!r} is not a length of time. Write it as 45s, 10m or 2h.")
    return seconds
