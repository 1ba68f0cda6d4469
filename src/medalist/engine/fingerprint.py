"""What makes two calls the same run: their input files, task, folds and seed."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np

from medalist.competition.files import images_under
from medalist.competition.reading import Competition
from medalist.engine.record import Problem

MOST_HASHED_BYTES = 256_000_000


def fingerprint(competition: Competition, problem: Problem, own: bytes) -> str:
    """`own` stands for the user's features and metric."""
    digest = hashlib.sha256(own)
    columns = [(column.name, column.kind) for column in competition.schema.columns]
    links = [(link.table, link.columns, link.to_table) for link in competition.schema.links]
    digest.update(msgspec.json.encode([columns, links, problem], enc_hook=_array_digest, order="sorted"))
    most_bytes = MOST_HASHED_BYTES // max(len(competition.inputs) // 4, 1)
    for part in sorted(_path_digest(path, most_bytes) for path in competition.inputs):
        digest.update(part)
    if not competition.inputs:
        for frame in (competition.rows.main, *competition.rows.sides.values()):
            digest.update(frame.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()


def _array_digest(array: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _path_digest(path: Path, most_bytes: int) -> bytes:
    """Of the content, so that a moved download is the same.

    To save time, a folder counts by its images' names and sizes, and a large file by its start, size and date.
    """
    if path.is_dir():
        listing = sorted((str(image.name), image.path.stat().st_size) for image in images_under(path))
        return hashlib.sha256(msgspec.json.encode(listing)).digest()
    with path.open("rb") as file:
        if (status := path.stat()).st_size > most_bytes:
            return hashlib.sha256(file.read(1 << 20) + f"{status.st_size} {status.st_mtime_ns}".encode()).digest()
        return hashlib.file_digest(file, "sha256").digest()
