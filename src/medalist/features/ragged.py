"""Rows of unequal length, kept end to end in one array."""

import numpy as np
from numpy.typing import ArrayLike


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    """Where each row begins, and then where the last ends."""
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def spans(firsts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of the rows that begin at `firsts`, once they are put end to end; and the places of their items."""
    offsets = offsets_of(lengths)
    return offsets, np.repeat(firsts - offsets[:-1], lengths) + np.arange(offsets[-1])
