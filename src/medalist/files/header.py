"""Where a grid of cells begins, and whether its first row names the columns."""

import re
from collections import Counter
from collections.abc import Sequence

Grid = Sequence[Sequence[str]]

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|(?i:true|false)")
_MOST_TITLE_ROWS = 20


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def usual_width(grid: Grid) -> int:
    widths = Counter(len(row) for row in grid if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def first_table_row(grid: Grid) -> int:
    """How many titles, notes and empty rows lie above the table."""
    filled = [sum(map(bool, row)) for row in grid]
    used = [count for count in filled if count]
    if not used:
        return 0
    first = next(position for position, count in enumerate(filled) if count)
    if max(used) == 1:
        titled = len(used) > 2 and filled[first + 1] == 0 and filled[first + 2] and " " in "".join(grid[first])
        return first + 2 if titled else first
    width = sorted(used)[len(used) * 3 // 4]
    for position, row in enumerate(grid[:_MOST_TITLE_ROWS]):
        # A saved index has no name.
        named = filled[position] + (len(row) > 1 and not row[0] and bool(row[1]))
        if position + 2 < len(grid) and _spans_columns(row, grid[position + 1], grid[position + 2]):
            continue
        if filled[position] and named >= min(width, max(2, 0.7 * width)) and not row[0].startswith("# "):
            return position
        if named >= 2 and len(row) == usual_width(grid) and row[-1]:
            return position
    return first


def _spans_columns(row: Sequence[str], names: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether `row` holds merged headings above the real header."""
    gapped = "" in row[1:] and len(row) == len(names) == len(cells)
    return gapped and all(names) and not any(map(_NUMBER.fullmatch, names)) and any(map(_NUMBER.fullmatch, cells))


def has_header(grid: Grid) -> bool:
    first, below = grid[0], [row for row in grid[1:] if any(row)]
    if not below:
        return not all(_NUMBER.fullmatch(cell) for cell in first)
    if len(first) > 2 and list(first) == [str(position) for position in range(len(first))]:
        return True
    like_data = []
    for position, cell in enumerate(first[:200]):
        cells = [row[position] for row in below if position < len(row) and row[position]]
        if cell and cells and not is_number(cell) and all(map(is_number, cells)):
            return True
        like_data.append(is_number(cell) or _is_one_of(cell, cells))
    same_length = len(below) > 3 and len(first[0]) > 5 and all(len(row[0]) == len(first[0]) for row in below)
    return not ((like_data[0] or same_length) and sum(like_data) * 2 >= len(like_data))


def _is_one_of(cell: str, cells: list[str]) -> bool:
    shape = re.sub(r"\d+", "0", cell)
    if shape == cell:
        return bool(cell) and cells.count(cell) > 1
    return any(re.sub(r"\d+", "0", other) == shape for other in cells)
