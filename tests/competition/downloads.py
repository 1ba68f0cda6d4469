"""Small generated downloads."""

from pathlib import Path

import numpy as np
import polars as pl

from medalist.competition.options import Options
from medalist.competition.reading import Competition, read_competition


def read(folder: Path, files: dict | None = None, **options) -> Competition:
    """Write `files` (frames, text or bytes by name) into `folder` and read it."""
    download = folder / "download"
    for name, content in (files or {}).items():
        (path := download / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content = content.write_csv()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_competition(download, Options(**options), folder / "scratch")


def read_frames(frames: dict, **options) -> Competition:
    return read_competition(frames, Options(**options), Path("unused"))


def halves(rows: pl.DataFrame, is_test=None, target: str = "y") -> dict[str, pl.DataFrame]:
    """Train and test; by default every fourth row is test's."""
    is_test = pl.Series(np.arange(len(rows)) % 4 == 3) if is_test is None else is_test
    return {"train": rows.filter(~is_test), "test": rows.filter(is_test).drop(target)}


def plain_rows(count: int = 120, seed: int = 0, **columns) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    rows = {"id": np.arange(count), "x": rng.random(count).round(4), "y": rng.integers(0, 2, count)}
    return pl.DataFrame(rows | columns)
