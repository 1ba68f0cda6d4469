"""Typed values on disk, in formats that execute nothing and outlive upgrades.

A value is any tree of `msgspec.Struct`, containers and scalars whose leaves may also be `np.ndarray`,
`pl.DataFrame` or `NativeFile`. It becomes a folder: `value.json` for the tree, and a file for each heavy leaf.
"""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from medalist.errors import DamagedError

# Larger arrays get a file of their own, which processes share by memory map.
MAPPED_BYTES = 1 << 20
SPILLED_BYTES = 32 << 20
CHUNK_CELLS = 2_000_000
COMPRESSED = ".zst"

Migration = Callable[[dict[str, msgspec.Raw]], dict[str, Any]]
"""From a value's fields as any format stored them to today's."""


class NativeFile:
    """A library's own format, such as LightGBM's text. It is stored compressed."""

    def __init__(self, suffix: str, content: bytes) -> None:
        self.suffix, self.content = suffix, content


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a reader or a crash never finds half of it."""
    draft = _draft_of(path)
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def spilled_array(rows: int, columns: int, kind: type[np.number] = np.float32) -> np.ndarray:
    """Zeros. If they are many they lie in a nameless file, which the system can page out."""
    if np.dtype(kind).itemsize * rows * columns < SPILLED_BYTES:
        return np.zeros((rows, columns), kind)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, kind, "w+", shape=(rows, columns)))


def row_chunks(rows: int, columns: int) -> list[slice]:
    """Runs of rows that are small enough to copy freely."""
    step = max(CHUNK_CELLS // columns, 1)
    return [slice(first, first + step) for first in range(0, max(rows, 1), step)]


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """A folder to fill, which becomes the new `folder` in one step."""
    draft = _draft_of(folder)
    draft.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def discard(folder: Path) -> None:
    """Remove `folder` in one step, if it is there."""
    if folder.exists():
        shutil.rmtree(folder.rename(_draft_of(folder)))


def save(folder: Path, value: object) -> None:
    """Store `value` as the new folder `folder`, which appears whole or not at all."""
    small_arrays: dict[str, np.ndarray] = {}
    names: list[str] = []

    def store_leaf(leaf: Any) -> Any:
        if isinstance(leaf, np.generic):
            return leaf.item()
        name = str(len(names))
        if isinstance(leaf, np.ndarray) and leaf.nbytes < MAPPED_BYTES:
            small_arrays[name] = np.asarray(leaf, order="C")
        elif isinstance(leaf, np.ndarray):
            np.save(draft / (name := f"{name}.npy"), leaf, allow_pickle=False)
        elif isinstance(leaf, NativeFile):
            (draft / (name := name + leaf.suffix + COMPRESSED)).write_bytes(zstd.compress(leaf.content, level=1))
        else:
            # Through memory, so that a full disk raises the system's error and not one of Polars'.
            leaf.write_parquet(content := io.BytesIO(), compression="lz4")
            (draft / (name := f"{name}.parquet")).write_bytes(content.getbuffer())
        names.append(name)
        return name

    with drafted(folder) as draft:
        (draft / "value.json").write_bytes(msgspec.json.encode(value, enc_hook=store_leaf))
        (draft / "arrays.safetensors").write_bytes(safetensors.numpy.save(small_arrays))


def load[T](folder: Path, kind: type[T], migrated: Migration | None = None) -> T:
    """Read what `save` stored. Large arrays are read-only memory maps."""
    try:
        return _load(folder, kind, migrated)
    except (OSError, ValueError, EOFError, msgspec.DecodeError, SafetensorError, zstd.ZstdError) as error:
        raise DamagedError(f"{folder} is damaged ({error}). Restore it, or run again into a new folder.") from error


def _load[T](folder: Path, kind: type[T], migrated: Migration | None) -> T:
    small_arrays = safetensors.numpy.load_file(folder / "arrays.safetensors")

    def load_leaf(leaf_kind: Any, name: str) -> Any:
        path = folder / Path(name).name
        if leaf_kind is np.ndarray:
            return small_arrays[name] if name in small_arrays else np.asarray(np.load(path, mmap_mode="r"))
        if leaf_kind is NativeFile:
            content = path.read_bytes()
            return NativeFile(path.suffixes[0], zstd.decompress(content) if path.suffix == COMPRESSED else content)
        import polars as pl  # Most workers never need it.

        try:
            return pl.read_parquet(path, glob=False)
        except pl.exceptions.PolarsError as error:
            raise ValueError(error) from error

    content = (folder / "value.json").read_bytes()
    if migrated:
        content = msgspec.json.encode(migrated(msgspec.json.decode(content, type=dict[str, msgspec.Raw])))
    return msgspec.json.decode(content, type=kind, dec_hook=load_leaf)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}.draft")
