"""Tables whose cells are separated by spaces: one each time, or as many as align the columns."""

import csv
import re

from medalist.files.header import is_number

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 30
_FEWEST_WORDY_ROWS = 10


def single_spaced(content: bytes, label: str) -> bytes | None:
    """`content` with one space between cells, or None if it is not such a table."""
    lines = content[:_HEAD_BYTES].split(b"\n", _HEAD_ROWS)
    head = b"\n".join(lines[:-1] if len(lines) > 1 and len(content) > sum(map(len, lines)) + len(lines) else lines)
    if b" " not in head.lstrip().partition(b"\n")[0]:
        return None
    named_otherwise = label.lower().endswith((".csv", ".tsv"))
    exact = _grid(head)
    # Two spaces in a row are a blank cell only if that keeps every row as long as the first.
    if exact and all(exact[0][1:]) and any(row[0] for row in exact) and _is_table(exact, head, named_otherwise):
        return content
    grid = _grid(_squeezed(head))
    if _is_table(grid, head, named_otherwise):
        return _squeezed(content)
    # R writes no name above its row names.
    if (
        len(grid) > 2
        and len(grid[0]) > 1
        and head.startswith(b'"')
        and _is_table([["", *grid[0]], *grid[1:]], head, True)
    ):
        return b'"" ' + _squeezed(content)
    return None


def _grid(head: bytes) -> list[list[str]]:
    try:
        return [row for row in csv.reader(head.decode(errors="replace").splitlines(True), delimiter=" ") if any(row)]
    except csv.Error:
        return []


def _squeezed(content: bytes) -> bytes:
    parts = content.split(b'"')
    bare = re.sub(rb"  +", b" ", b'"'.join(parts[::2])).strip(b" ")
    parts[::2] = bare.replace(b"\n ", b"\n").replace(b" \n", b"\n").replace(b" \r", b"\r").split(b'"')
    return b'"'.join(parts)


def _is_table(grid: list[list[str]], head: bytes, named_otherwise: bool) -> bool:
    """Sentences may have as many words as each other, so some column must also look like data."""
    if len(grid) < 2 or len(grid[0]) < 2 or any(len(row) != len(grid[0]) for row in grid):
        return False
    first_line, _, body = b"".join(head.lstrip().split(b'"')[::2]).partition(b"\n")
    if re.search(rb"[,;|\t]", first_line):
        return False
    columns = [(name, [cell for cell in cells if cell]) for name, *cells in zip(*grid, strict=True)]
    numeric = [name for name, cells in columns if cells and all(map(is_number, cells))]
    if any(not is_number(name) for name in numeric):
        return True
    if re.search(rb"[,;|\t]", body):
        return False
    if named_otherwise:
        return 2 * len(numeric) > len(columns)
    numbered = any(cells and all(re.search(r"\d", cell) for cell in cells) for _, cells in columns)
    letters = len(grid) >= _FEWEST_WORDY_ROWS and all(len(cell) == 1 for cell in grid[-1])
    return numbered or letters
