"""Tables with a line for each n-gram, and their sums over rows."""

import numpy as np

from medalist.modalities.text.models import kernels
from medalist.modalities.text.views.ngrams import Ngrams

MOST_CELLS = 5_000_000
"""The bound on a stored table, which keeps the commonest n-grams when there are many classes."""

SUMMED_CELLS = 1 << 20


def most_lines(width: int) -> int:
    return max(MOST_CELLS // width, 2)


def lanes_for(width: int) -> int:
    return -(-width // kernels.LANES) * kernels.LANES


def in_lanes(table: np.ndarray) -> np.ndarray:
    """`table` as the kernels need it: float32, and padded with zeros."""
    if table.dtype == np.float32 and table.shape[1] % kernels.LANES == 0 and table.flags.carray:
        return table
    padded = np.zeros((len(table), lanes_for(table.shape[1])), np.float32)
    padded[:, : table.shape[1]] = table
    return padded


def entries(offsets: np.ndarray, ngrams: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """The first three arguments of a kernel."""
    return offsets, ngrams, rows.astype(np.int64)


def row_sums(offsets: np.ndarray, ngrams: np.ndarray, rows: np.ndarray, table: np.ndarray) -> np.ndarray:
    """(rows, width): the sum of the lines of each row's n-grams."""
    padded, sums = in_lanes(table), np.empty((len(rows), table.shape[1]), np.float32)
    size = SUMMED_CELLS // padded.shape[1]
    for first in range(0, len(rows), size):
        chunk = rows[first : first + size]
        partial = np.zeros((len(chunk), 4, padded.shape[1]), np.float32)
        kernels.gather(*entries(offsets, ngrams, chunk), padded, np.empty(0, np.uint8), partial)
        sums[first : first + size] = partial.sum(1)[:, : table.shape[1]]
    return sums


def class_counts(
    offsets: np.ndarray, ngrams: np.ndarray, rows: np.ndarray, labels: np.ndarray, classes: int, size: int
) -> np.ndarray:
    """(classes, size): how many entries each class's rows have of each of the first n-grams."""
    counts, by_class = np.zeros((classes, size), np.float32), np.argsort(labels, kind="stable")
    kernels.count_by_class(*entries(offsets, ngrams, rows[by_class]), labels[by_class].astype(np.int64), counts)
    return counts


def in_use(view: Ngrams, size: int, longest: int = 255) -> np.ndarray:
    """Those of the first `size` n-grams that rows list, up to a length of `longest`; and line 0."""
    return np.flatnonzero(view.order[:size] <= min(longest, view.longest_listed))


def spread(lines: np.ndarray, compact: np.ndarray) -> np.ndarray:
    """A table for the kernels from one that has only `lines`, as is stored."""
    table = np.zeros((lines[-1] + 1, lanes_for(compact.shape[1])), np.float32)
    table[lines, : compact.shape[1]] = compact
    return table


def listed_sums(view: Ngrams, rows: np.ndarray, lines: np.ndarray, compact: np.ndarray) -> np.ndarray:
    return row_sums(view.offsets, view.listed, rows, spread(lines, compact))[:, : compact.shape[1]]


def rarity(view: Ngrams, lines: np.ndarray) -> np.ndarray:
    """Inverse document frequency."""
    return 1 - np.log(view.prevalence[lines])
