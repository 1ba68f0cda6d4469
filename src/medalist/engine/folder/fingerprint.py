"""What makes two calls the same run: their input files, task, folds and seed."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from medalist.competition.reading import Competition
from medalist.engine.folder.record import Problem
from medalist.files.download import attachments_under

MOST_HASHED_BYTES = 256_000_000
BLOCK_BYTES, BYTES_A_BLOCK = 1 << 16, 1_000_000
"""Of a larger file, a block is hashed in place of each so many bytes that a smaller one may have."""
JOINED_CELLS = 20_000


def fingerprint(competition: Competition, problem: Problem, own: bytes) -> str:
    """`own` stands for the user's features and metric."""
    digest = hashlib.sha256(own)
    columns = [(column.name, column.kind) for column in competition.schema.columns]
    links = [(link.table, link.columns, link.to_table) for link in competition.schema.links]
    digest.update(msgspec.json.encode([columns, links, problem], enc_hook=_array_digest, order="sorted"))
    most_bytes = MOST_HASHED_BYTES // max(len(competition.inputs) // 4, 1)
    for part in sorted(_path_digest(path, most_bytes) for path in competition.inputs):
        digest.update(part)
    frames = (competition.rows.main.drop(competition.schema.attached), *competition.rows.sides.values())
    if not competition.inputs:
        for frame in (competition.rows.main, *frames[1:]):
            digest.update(frame.hash_rows().to_numpy().tobytes())
    elif any(path.is_file() and path.stat().st_size > most_bytes for path in competition.inputs):
        # Such a file was only sampled, so the rows that were read from it vouch for the rest.
        for column in (column for frame in frames for column in frame):
            for part in _column_bytes(column):
                digest.update(part)
    return digest.hexdigest()


def _column_bytes(column: pl.Series) -> Iterator[bytes]:
    """The same under any release of Polars, as its own hashes are not."""
    while column.dtype == pl.List:
        column = column.explode()
    if column.dtype == pl.String:
        for first in range(0, len(column), JOINED_CELLS):
            yield b"\x1f" * bool(first)
            yield column.slice(first, JOINED_CELLS).fill_null("").str.join("\x1f").cast(pl.Binary).item()
    else:
        yield (column.to_physical().fill_null(0) if column.has_nulls() else column).to_numpy().tobytes()


def _array_digest(array: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _path_digest(path: Path, most_bytes: int) -> bytes:
    """Of the content, so that a moved, copied or touched download is the same.

    To save time, a folder counts by its files' names and sizes, and a large file by its size and some blocks.
    """
    if path.is_dir():
        files = attachments_under(path) or attachments_under(path, with_tables=True)
        listing = sorted((str(file.name), file.path.stat().st_size) for file in files)
        return hashlib.sha256(msgspec.json.encode(listing)).digest()
    with path.open("rb") as file:
        if (size := path.stat().st_size) <= most_bytes:
            return hashlib.file_digest(file, "sha256").digest()
        digest = hashlib.sha256(str(size).encode())
        for start in np.linspace(0, max(size - BLOCK_BYTES, 0), max(most_bytes // BYTES_A_BLOCK, 2), dtype=np.int64):
            file.seek(int(start))
            digest.update(file.read(BLOCK_BYTES))
        return digest.digest()
