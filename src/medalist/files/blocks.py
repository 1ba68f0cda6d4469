"""Runs of whole rows, spread at random through a file and cut out without reading the rest."""

import re
from mmap import mmap

import numpy as np

_LOOK_AHEAD = 1 << 16
# A lone quote opens a cell if it follows a separator and none follows it, and closes one the other way round.
_TELLING_QUOTE = re.compile(rb'"(?:(?<=[,\t;|\n]")(?P<opens>)(?![,\t;|\r\n"])|(?<![,\t;|\n"]")(?=[,\t;|\r\n]))')


def spread(length: int, share: float, count: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """A run in each of `count` equal stretches, so that a sorted file is covered from end to end."""
    stretch = length / count
    starts = (np.arange(count) + (1 - share) * rng.random(count)) * stretch
    # The last rows are the latest, and show whether the file is whole.
    starts[-1] = length - share * stretch
    ends = np.minimum(starts + share * stretch, np.append(starts[1:], length))
    return list(zip(starts.round().astype(int).tolist(), ends.round().astype(int).tolist(), strict=True))


def cut(length: int, count: int, chosen: range) -> list[tuple[int, int]]:
    """The `chosen` of `count` equal stretches."""
    return [(length * at // count, length * (at + 1) // count) for at in chosen]


def row_start(content: mmap, offset: int, quoted: bool) -> int:
    """The first row that starts at or after `offset`. With `quoted`, a line end may lie inside a cell."""
    start = _next_line(content, offset - 1)
    inside = quoted and _is_inside_quotes(content, start)
    while inside and start < len(content):
        end = _next_line(content, start)
        inside, start = content[start:end].count(b'"') % 2 == 0, end
    return start


def _next_line(content: mmap, offset: int) -> int:
    return content.find(b"\n", offset) + 1 or len(content)


def _is_inside_quotes(content: mmap, line: int) -> bool:
    first = content.find(b'"', line, line + _LOOK_AHEAD)
    telling = _TELLING_QUOTE.search(content, first, line + _LOOK_AHEAD) if first >= 0 else None
    if telling is None:
        return False
    flips = content[line : telling.start()].count(b'"') % 2 == 1
    return flips != (telling["opens"] is None)
