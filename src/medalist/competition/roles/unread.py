"""What a download holds that no model will see, and the columns that only name it."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from medalist.competition.schema import Column
from medalist.decision import Decision
from medalist.files.names import listing

_SUFFIXES = {
    "sound files": "m4a aac wma",
    "videos": "mp4 avi mov mkv webm mpg mpeg wmv",
    "medical scans": "dcm dicom nii mha mhd nrrd svs",
    "array files": "npz h5 hdf5 mat nc tfrec tfrecord tfrecords edf fits bson feather",
}
_SORTS = {f".{suffix}": sort for sort, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
MANY_FILES = 20
"""Fewer may be a diagram, or the side tables."""
_LEAST_BYTES = 100_000
"""Less is a description or a dictionary, even beside a smaller table."""
_MEASURED_FILES, _COMPARED_CELLS = 200, 200


class Unread(NamedTuple):
    what: str
    paths: list[str]
    own_rows: bool = True
    """Its files may each belong to one row."""

    @property
    def size(self) -> float:
        return estimated_size(self.paths)


def estimated_size(paths: list[str]) -> float:
    measured = paths[:: 1 + len(paths) // _MEASURED_FILES]
    sizes = [Path(path).stat().st_size for path in measured if Path(path).exists()]
    return sum(sizes) * len(paths) / max(len(measured), 1)


def unreadable_files(folders: list[Path]) -> list[Unread]:
    """Those that hold data in a format that medalist does not read."""
    found = defaultdict(list)
    for folder, inner, names in (step for root in folders for step in os.walk(root)):
        if "run.json" in names and Path(folder) not in folders:
            inner.clear()
            continue
        inner[:] = [name for name in inner if not name.startswith((".", "__"))]
        for name in names:
            if not name.startswith(".") and (sort := _SORTS.get(name[name.rfind(".") :].lower())):
                found[sort].append(f"{folder}/{name}")
    return [Unread(f"{len(paths):,} {sort}", paths) for sort, paths in sorted(found.items())]


def without_file_names(
    columns: list[Column], frame: pl.DataFrame, unread: list[Unread], kept: Collection[str]
) -> Iterator[Column]:
    """Names of files say nothing of what the files hold. `kept` are the columns whose kind must stay."""
    paths = [path for each in unread if each.own_rows for path in each.paths]
    known = pl.Series(list({name for path in paths for name in names_of(Path(path))}), dtype=pl.String).implode()
    for column in columns:
        if paths and column.kind in {"category", "text", "id"} and column.name not in kept:
            cells = frame[column.name].cast(pl.String).drop_nulls().unique(maintain_order=True)
            found = stems_of(cells.head(_COMPARED_CELLS)).is_in(known)
            if len(cells) >= 0.25 * min(len(paths), len(frame)) and found.sum() > 0.5 * len(found):
                column = replace(column, kind="ignored", reason="names files that are not read")
        yield column


def unread_decisions(unread: list[Unread], used_bytes: float, rows: int) -> list[Decision]:
    """One if they are most of the download, or if most rows have a file among them."""
    size = sum(each.size for each in unread)
    files = sum(len(each.paths) for each in unread if each.own_rows)
    if size <= max(used_bytes, _LEAST_BYTES) and files < max(0.5 * rows, MANY_FILES):
        return []
    value = f"{describe(unread)}, {size / max(size + used_bytes, 1):.0%} of its bytes"
    subject = "MOST OF THE DOWNLOAD IS NOT USED" if size > used_bytes else "MUCH OF THE DOWNLOAD IS NOT USED"
    return [Decision(subject, value, "no model sees them, so expect a score far below what they would allow")]


def describe(unread: list[Unread]) -> str:
    return listing(each.what for each in unread)


def names_of(path: PurePosixPath | Path) -> set[str]:
    """A row may name its file, or the folder of its files, which may be spelt as id=17."""
    return {path.stem, path.name.partition(".")[0], path.parent.name.rpartition("=")[2]}


def stems_of(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.replace(r"^.*[/\\]", "").str.replace(r"(?:\.[A-Za-z][A-Za-z0-9]*)+$", "")
