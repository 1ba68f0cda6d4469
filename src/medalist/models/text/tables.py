"""Tables with a line for each n-gram, and their sums over rows."""

import numpy as np

from medalist.features.text.ngrams import Ngrams
from medalist.models.text import kernels

MOST_CELLS = 5_000_000
"""The bound on a stored table, which keeps the commonest n-grams when there are many classes."""

SUMMED_CELLS = 1 << 20


def table_size(view: Ngrams, width: int) -> int:
    return min(len(view.order), max(MOST_CELLS // width, 2))


def lanes_for(width: int) -> int:
    return -(-width // kernels.LANES) * kernels.LANES


def in_lanes(table: np.ndarray) -> np.ndarray:
    """`table` as the kernels need it: float32, and padded with zeros."""
    if table.dtype == np.float32 and table.shape[1] % kernels.LANES == 0 and table.flags.carray:
        return table
    padded = np.zeros((len(table), lanes_for(table.shape[1])), np.float32)
    padded[:, : table.shape[1]] = table
    return padded


def read_only(*arrays: np.ndarray) -> list[np.ndarray]:
    """Numba compiles anew for read-only arrays, as memory maps are; so all inputs are passed as such, once."""
    views = [np.ascontiguousarray(array).view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return views


def entries(offsets: np.ndarray, ngrams: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """The first three arguments of a kernel."""
    return read_only(offsets, ngrams, rows.astype(np.int64))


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


def rarity(view: Ngrams, size: int, longest: int) -> np.ndarray:
    """Inverse document frequency of the first n-grams; 0 for those that are longer than `longest`, or not listed."""
    return (1 - np.log(view.prevalence[:size])) * (view.order[:size] <= min(longest, view.longest_listed))
