"""The largest input that is read. Each limit is far above what contests bring."""

from pathlib import Path

from medalist.errors import InputError

COLUMNS = 100_000
CLASSES = 20_000
CELL_BYTES = 16 << 20
JSON_NESTING = 64
ARCHIVE_FILES = 5_000_000
ARCHIVE_NESTING = 3
ARCHIVE_EXPANSION = 500
"""Times its own size, beyond `ARCHIVE_ALLOWANCE` bytes."""
ARCHIVE_ALLOWANCE = 256 << 20


def unpacked_room(archive: Path) -> int:
    return ARCHIVE_ALLOWANCE + ARCHIVE_EXPANSION * archive.stat().st_size


def require_within(limit: int, amount: int, file: str, what: str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{file}: {amount:,} {what} is past the limit of {limit:,}. {remedy}")
