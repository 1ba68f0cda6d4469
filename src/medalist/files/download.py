"""The files of a download, with its archives unpacked into a scratch folder."""

import bz2
import errno
import gzip
import lzma
import os
import re
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from io import BufferedIOBase
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from medalist.errors import InputError
from medalist.files import limits
from medalist.files.archive_names import ZIP_DEFAULT, names_encoding
from medalist.files.formats import DATA_SUFFIXES, TABLE_SUFFIXES
from medalist.files.kinds import attachment_suffixes, lighter_name

_STREAMS: dict[str, Callable[[Path], BufferedIOBase]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, OSError, EOFError, RuntimeError)
_UTF8_FLAG = 0x800

IsWanted = Callable[[PurePosixPath, set[PurePosixPath]], bool]
"""Whether to unpack a file, given the names beside it."""


@dataclass(frozen=True)
class File:
    name: PurePosixPath
    """Inside the download, as if every archive were unpacked where it lies."""
    path: Path
    origin: Path
    """The user's own file: `path`, or the archive that it came from."""


@dataclass
class Download:
    tables: list[File] = field(default_factory=list)
    attachments: list[File] = field(default_factory=list)
    left_packed: list[str] = field(default_factory=list)
    """Files that were not unpacked, as their lighter version is there too."""


def list_download(source: Path, scratch: Path, with_bulky: bool = False) -> Download:
    if not source.exists():
        raise InputError(f"{source}: there is no such file or folder. Give the competition's folder or zip.")
    source = source.absolute()
    if source.is_dir():
        files = [File(name, path, path) for name, path in _walk(source)]
    else:
        files = [File(PurePosixPath(source.name), source, source)]
    # An archive that lies beside its own unpacked copy adds nothing.
    loose = [file.name for file in files if _unpacked_name(file.name) is None]
    present = {*loose, *(folder for parent in {name.parent for name in loose} for folder in (parent, *parent.parents))}
    present |= {name.with_suffix("") for name in loose if name.suffix.lower() in TABLE_SUFFIXES}
    files = [file for file in files if _unpacked_name(file.name) not in present]
    download = Download()

    def is_wanted(name: PurePosixPath, others: set[PurePosixPath]) -> bool:
        twin = lighter_name(name)
        if with_bulky or twin == name or not {twin, _unpacked_name(twin)} & others:
            return True
        download.left_packed.append(str(name))
        return False

    present |= {file.name for file in files}
    files = [file for file in files if _unpacked_name(file.name) is None or is_wanted(file.name, present)]
    found = {file.name: file for outer in files for file in _unpacked(outer, scratch, source.is_file(), 0, is_wanted)}
    suffixes = attachment_suffixes()
    for name, file in sorted(found.items(), key=lambda item: str(item[0])):
        if name.suffix.lower() in suffixes:
            download.attachments.append(file)
        elif file.path == source or _is_table(file):
            download.tables.append(file)
    return download


def _is_table(file: File) -> bool:
    if (suffix := file.name.suffix.lower()) not in DATA_SUFFIXES:
        return suffix in TABLE_SUFFIXES
    with suppress(OSError), file.path.open("rb") as content:
        return not re.search(rb"[\x00-\x08]", content.read(4096))
    return False


def attachments_under(folder: Path, with_tables: bool = False) -> list[File]:
    suffixes = attachment_suffixes().keys() | (TABLE_SUFFIXES if with_tables else set())
    return [File(name, path, path) for name, path in _walk(folder.absolute()) if name.suffix.lower() in suffixes]


def _walk(root: Path) -> Iterator[tuple[PurePosixPath, Path]]:
    visited = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        # Earlier runs may have been written inside the download.
        if (real := here.resolve()) in visited or (here != root and "run.json" in names):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        inside = PurePosixPath(here.relative_to(root).as_posix())
        yield from ((inside / name, here / name) for name in sorted(names) if not _is_clutter(name))


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in {"__MACOSX", "__pycache__"}


def _unpacked_name(name: PurePosixPath) -> PurePosixPath | None:
    for ending in (*_TAR_ENDINGS, ".zip", *_STREAMS):
        if name.name.lower().endswith(ending) and len(name.name) > len(ending):
            return name.with_name(name.name[: -len(ending)])
    return None


def _unpacked(file: File, scratch: Path, is_root: bool, depth: int, is_wanted: IsWanted) -> Iterator[File]:
    stem = _unpacked_name(file.name)
    if stem is None:
        yield file
        return
    label, remedy = str(file.name), "Unpack it yourself and give the folder."
    limits.require_within(limits.ARCHIVE_NESTING, depth + 1, label, "archives inside one another", remedy)
    scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=scratch)).absolute()
    room = limits.unpacked_room(file.origin)
    written = 0
    try:
        for count, (member, stream) in enumerate(_members(file.path, stem.name, is_wanted), 1):
            limits.require_within(limits.ARCHIVE_FILES, count, label, "files", remedy)
            parts = PureWindowsPath(unicodedata.normalize("NFC", member))
            if parts.anchor or ".." in parts.parts:
                raise InputError(f"{label}: its entry {member!r} points outside the archive. Pack it again without.")
            path = folder.joinpath(*parts.parts)
            path.parent.mkdir(parents=True, exist_ok=True)
            with stream, path.open("wb") as copy:
                while block := stream.read(1 << 20):
                    written += copy.write(block)
                    limits.require_within(room, written, label, "bytes when unpacked", remedy)
    except _DAMAGE as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise InputError(f"{label}: cannot be unpacked ({error}). Download it again, or unpack it yourself.") from error
    inner = list(_walk(folder))
    names_itself = all(name.parts[0] == stem.name for name, _ in inner)
    base = stem.parent if is_root or names_itself or len(inner) == 1 else stem
    for name, path in inner:
        yield from _unpacked(File(base / name, path, file.origin), scratch, False, depth + 1, is_wanted)


def _members(path: Path, stem: str, is_wanted: IsWanted) -> Iterator[tuple[str, IO[bytes] | BufferedIOBase]]:
    """An archive's regular files. Links are never made."""
    if path.name.lower().endswith(_TAR_ENDINGS):
        with tarfile.open(path, encoding="ascii") as tar:
            encoding = cache(lambda: names_encoding(filter(None, map(_tar_name, tar.getmembers()))))
            for entry in tar:
                if entry.isfile() and (stream := tar.extractfile(entry)):
                    raw = _tar_name(entry)
                    yield raw.decode(encoding()) if raw else entry.name, stream
    elif path.suffix.lower() == ".zip":
        with _open_zip(path) as archive:
            names = set(map(PurePosixPath, archive.namelist()))
            for info in archive.infolist():
                if not info.is_dir() and is_wanted(PurePosixPath(info.filename), names):
                    yield info.filename, archive.open(info)
    else:
        yield stem, _STREAMS[path.suffix.lower()](path)


def _tar_name(entry: tarfile.TarInfo) -> bytes | None:
    """The bytes of a name that could not be decoded."""
    return entry.name.encode(errors="surrogateescape") if re.search("[\udc80-\udcff]", entry.name) else None


def _open_zip(path: Path) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(path)
    # A name that is also given in Unicode, in an extra field, is taken from there whatever is found here.
    unstated = [info.orig_filename for info in archive.infolist() if not info.flag_bits & _UTF8_FLAG]
    if all(name.isascii() for name in unstated):
        return archive
    archive.close()
    return zipfile.ZipFile(path, metadata_encoding=names_encoding(name.encode(ZIP_DEFAULT) for name in unstated))
