"""Where a new run goes."""

import contextlib
from datetime import datetime
from itertools import count
from pathlib import Path

from medalist.api.arguments import Download, PathLike, as_source
from medalist.engine.folder.store import RunFolder
from medalist.errors import InputError

RUNS = Path("runs")


def path_of(download: Download) -> Path | None:
    return source.resolve() if isinstance(source := as_source(download), Path) else None


def share_read_by(out: PathLike | None) -> float | None:
    """The share of train that the run in `out` holds, which it keeps whatever time a later call has."""
    with contextlib.suppress(InputError):
        return None if out is None else RunFolder(Path(out)).load_record().origin.options.get("share")
    return None


def choose_folder(out: PathLike | None, home: Path | None, title: str, fingerprint: str = "") -> RunFolder:
    """`out`, or under `runs/` the same run's unfinished folder or a new one. Never inside the download, `home`."""
    if out is not None:
        if home and Path(out).resolve().is_relative_to(home):
            raise InputError(
                f"--out: {out} is inside the download, which medalist never writes to. Name another folder."
            )
        return RunFolder(Path(out).absolute())
    runs = home.parent / RUNS if home and RUNS.resolve().is_relative_to(home) else RUNS.absolute()
    for path in sorted(runs.glob("*/run.json"), reverse=True):
        with contextlib.suppress(InputError):
            record = (folder := RunFolder(path.parent)).load_record()
            if record.fingerprint == fingerprint and not record.finished:
                return folder
    stem = f"{title}-{datetime.now():%Y%m%d-%H%M%S}"
    return RunFolder(next(path for n in count(1) if not (path := runs / (stem + f"-{n}" * (n > 1))).exists()))
