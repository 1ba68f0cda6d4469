"""The daily loop over finished runs: comparing, blending and replaying them."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from medalist.api.arguments import Download, PathLike, as_paths
from medalist.api.inspection import understood
from medalist.api.places import RUNS, choose_folder, path_of
from medalist.api.stored import Run, load
from medalist.competition.options import with_paths
from medalist.engine import replay as replaying
from medalist.engine.blending import merging
from medalist.engine.folder.own_code import load_own_code
from medalist.engine.folder.store import RunFolder
from medalist.engine.session import Session
from medalist.errors import InputError


def runs(folders: PathLike | Sequence[PathLike] = RUNS) -> pl.DataFrame:
    """A row for each of `folders` that is a run, and for each run directly inside the others."""
    paths = as_paths(folders)
    found = [path for folder in paths for name in ("run.json", "*/run.json") for path in sorted(folder.glob(name))]
    if not found:
        raise InputError(f"There is no run in {', '.join(map(str, paths))}. Name the folders that hold your runs.")
    records = {str(path.parent): RunFolder(path.parent).load_record() for path in found}
    rows = [
        {
            "run": name,
            "metric": record.metric,
            "cv": record.cv,
            "spread": record.cv_spread,
            "leaderboard": record.leaderboard,
            "models": len(record.models),
            "seconds": record.seconds,
            "finished": record.finished,
        }
        for name, record in records.items()
    ]
    return pl.DataFrame(rows, schema_overrides=dict.fromkeys(("cv", "spread", "leaderboard", "seconds"), pl.Float64))


def tracking(table: pl.DataFrame) -> list[str]:
    """For each metric of `runs`, how well `cv` has followed the recorded leaderboard scores."""
    lines = []
    for (metric,), scored in table.drop_nulls(["cv", "leaderboard"]).group_by("metric", maintain_order=True):
        cv, board = scored["cv"].to_numpy(), scored["leaderboard"].to_numpy()
        line = f"{metric}: the leaderboard is {(board - cv).mean():+.4g} from cv on average ({len(cv)} scored)"
        agreement = (cv[:, None] - cv) * (board[:, None] - board)
        if pairs := (agreement != 0).sum() // 2:
            line += f"; cv puts {(agreement > 0).sum() // 2} of {pairs} pairs in the leaderboard's order"
        lines.append(line)
    return lines


def blend(folders: Sequence[PathLike], *, out: PathLike | None = None) -> Run:
    """Blend runs, and folders of teammates' predictions, on their out-of-fold predictions."""
    folder = choose_folder(out, None, "blend")
    merging.merge([path.absolute() for path in as_paths(folders)], folder)
    result = load(folder.path)
    result.write_report()
    return result


def replay(run: PathLike, download: Download | None = None, *, out: PathLike | None = None, trust: bool = False) -> Run:
    """Train a run's recorded plan again with no clock. On the same machine it gives the same submission."""
    original = RunFolder(Path(run).absolute())
    record, own = original.load_record(), load_own_code(original, trust)
    if not record.origin.options or not record.roster:
        raise InputError(f"{run} trained no model of its own, so there is nothing to replay. Name another run.")
    if download is None:
        download = original.path / (record.origin.download or "")
        if not record.origin.download or not download.exists():
            raise InputError(f"Cannot find the download that {run} was trained on. Name it after the run.")
    folder = choose_folder(out, path_of(download), f"{original.path.name}-replay")
    if (folder.path / "run.json").exists():
        raise InputError(f"--out: {folder.path} already holds a run. Name a new folder.")
    flags = with_paths(record.origin.options, original.path.joinpath)
    with understood(download, None, flags | {"share": None}, earlier_share=flags.get("share")) as read:
        session = Session(path_of(download), read.options, *read.split(), own)
        replaying.replay(session, original, folder)
    result = load(folder.path, trust=trust)
    result.write_report()
    return result
