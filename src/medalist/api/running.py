"""`run`: from a download to a run folder, inside a deadline."""

import contextlib
import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any

from medalist.api.inspection import Download, PathLike, understood
from medalist.api.stored import Run, usable_cpus
from medalist.engine.store import RunFolder
from medalist.engine.training import Request, train
from medalist.errors import InputError, MedalistError

UNIT_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hr": 3600}
REPORT_SECONDS = 0.5


def run(
    download: Download,
    *,
    time: str | float = "10m",
    out: PathLike | None = None,
    models: str | Sequence[str] = (),
    cpus: int | None = None,
    pretrained: str | bool | None = None,
    config: PathLike | None = None,
    quiet: bool = False,
    began: float | None = None,
    **options: Any,
) -> Run:
    """Train, blend and write a submission within `time`, which is seconds or a text such as "45s", "10m" or "2h".

    `options` are the keys of `medalist.toml`, such as `metric`, `target`, `folds` and `seed`. The time counts from
    `began` on the monotonic clock, by default this call. An interrupted run keeps its best submission, and the same
    call resumes it.
    """
    began = monotonic() if began is None else began
    names = models.split(",") if isinstance(models, str) else models
    request = Request(
        began=began,
        deadline=began + parse_duration(time) - REPORT_SECONDS,
        cpus=usable_cpus(cpus),
        models=tuple(name.strip().lower() for name in names if name.strip()),
        pretrained=pretrained if isinstance(pretrained, str) else "" if pretrained else None,
        quiet=quiet,
    )
    home = None if isinstance(download, Mapping) else Path(download).resolve()
    if out is not None and home and Path(out).resolve().is_relative_to(home):
        raise InputError(
            f"--out: {out} is inside the download, which medalist never writes to. Name a folder outside it."
        )
    with understood(download, config, options) as read:
        folds, decisions = read.folds_and_decisions()
        folder = train(
            read.competition,
            folds,
            decisions,
            read.options,
            request,
            lambda fingerprint: _default_folder(home, fingerprint) if out is None else Path(out),
        )
    result = Run(folder.path, request.cpus)
    if not result.record.models:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in result.record.failures.items())
        raise MedalistError(
            f"No model finished, so {folder.path} holds only a constant guess. "
            + (f"Failures: {reasons}. See workers.log there." if reasons else "Run again with a larger --time.")
        )
    return result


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


def _default_folder(home: Path | None, fingerprint: str) -> Path:
    """The unfinished folder of the same run under `runs/`, or a new one. From inside the download, beside it."""
    runs = home.parent / "runs" if home and Path("runs").resolve().is_relative_to(home) else Path("runs")
    for path in sorted(runs.glob("*/run.json"), reverse=True):
        with contextlib.suppress(InputError):
            record = RunFolder(path.parent).load_record()
            if record.fingerprint == fingerprint and not record.finished:
                return path.parent
    stem = f"{home.name.split('.')[0] if home else 'frames'}-{datetime.now():%Y%m%d-%H%M%S}"
    return next(path for number in count(1) if not (path := runs / (stem + f"-{number}" * (number > 1))).exists())
