"""What a competition asks for, as heads: one number or one choice among classes each.

Targets are a float matrix with a column a head, holding the number or the class's index, or NaN where a row lacks
that target. Predictions are a matrix in which each head takes `width` adjacent columns: the number, or a probability
for each class.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec import Struct


class Head(Struct, frozen=True):
    name: str
    classes: tuple[str, ...] = ()
    """As train spells them, in natural order, but for the event of two, which is last. Empty for a number."""
    ordinal: bool = False
    """Learned as a number (the class's index) and answered as a class."""

    @property
    def class_count(self) -> int:
        """How many probabilities a model gives for this head: 0 when it gives a number."""
        return 0 if self.ordinal else len(self.classes)


class Task(Struct, frozen=True):
    heads: tuple[Head, ...]
    metric: str
    label_set: bool = False
    """One target holds a set of labels; each label is then a two-class head named after it."""

    @property
    def class_counts(self) -> tuple[int, ...]:
        return tuple(head.class_count for head in self.heads)

    @property
    def is_multi_label(self) -> bool:
        return len(self.heads) > 1 and set(self.class_counts) == {2}


class Answers(Struct, frozen=True):
    """Final predictions, ready to be scored or written."""

    values: np.ndarray
    """(rows, total width): probabilities, or numbers in the target's own units."""
    choices: np.ndarray
    """(rows, heads): the index of the class chosen; 0 for a number."""


def known_rows(truth: np.ndarray) -> np.ndarray | slice:
    """An index of the rows that have this head's target. Where all do, it copies nothing."""
    blank = np.isnan(truth)
    return np.flatnonzero(~blank) if blank.any() else slice(None)


def head_slices(class_counts: Sequence[int]) -> list[slice]:
    """The columns that each head takes in a prediction matrix."""
    edges = [0, *accumulate(max(count, 1) for count in class_counts)]
    return [slice(edges[head], edges[head + 1]) for head in range(len(class_counts))]


def total_width(class_counts: Sequence[int]) -> int:
    return sum(max(count, 1) for count in class_counts)


def softmax(logs: np.ndarray) -> np.ndarray:
    """One head's probabilities, from (rows, classes) log odds."""
    odds = np.exp(logs - logs.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
