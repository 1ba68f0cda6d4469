"""LightGBM's trees, applied to a block of rows at a time. On many rows this is many times quicker than its own walk.

Every row meets every split of a tree, without a branch, so that the processor compares eight rows at once.
"""

from typing import NamedTuple

import numpy as np

from medalist.compiled import compiled

BLOCK = 512
CATEGORICAL, MISSING_GOES_LEFT, MISSING_IS_ZERO, MISSING_IS_NAN = 1, 2, 4, 8
"""The bits of a split's `decision_type`."""
MOST_SPLITS = 1000
"""Of a tree, on average. Past this, following one path is quicker."""


class Trees(NamedTuple):
    """A tree's splits come after their parents. Its leaves are numbered on from its splits."""

    starts: np.ndarray
    """Where each tree's splits begin. Its leaves begin there plus its own number."""
    columns: np.ndarray
    thresholds: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray
    right: np.ndarray
    leaves: np.ndarray
    outputs: int

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        """As `Booster.predict` gives raw scores for a float32 matrix."""
        if not 0 <= self.columns.min(initial=0) <= self.columns.max(initial=0) < matrix.shape[1]:
            raise ValueError("its trees read columns that the table lacks")
        margins = np.zeros((self.outputs, len(matrix)))
        for first in range(0, len(matrix), BLOCK):
            block = np.ascontiguousarray(matrix[first : first + BLOCK].T)
            margins[:, first : first + BLOCK] = _sums(block, *self)
        return margins.T


def read_trees(model: str) -> Trees | None:
    """From LightGBM's text. None for trees that only LightGBM applies, or applies better."""
    header, *trees = (
        dict(line.partition("=")[::2] for line in part.splitlines())
        for part in model.partition("end of trees")[0].split("\nTree=")
    )

    def joined(name: str, kind: type[np.number]) -> np.ndarray:
        return np.array(" ".join(tree[name] for tree in trees).split(), kind)

    kinds, exact = joined("decision_type", np.int32), joined("threshold", np.float64)
    is_plain = not ((kinds & (CATEGORICAL | MISSING_IS_ZERO)).any() or joined("is_linear", np.int32).any())
    if not is_plain or len(kinds) > MOST_SPLITS * len(trees):
        return None
    with np.errstate(over="ignore"):
        thresholds = exact.astype(np.float32)
    counts, leaves = joined("num_leaves", np.int64), joined("leaf_value", np.float64)
    columns, left, right = (joined(name, np.int32) for name in ("split_feature", "left_child", "right_child"))
    sizes = {len(exact), len(columns), len(left), len(right), len(leaves) - len(trees), (counts - 1).sum()}
    if sizes != {len(kinds)} or (counts < 1).any():
        return None
    splits = np.repeat(counts - 1, counts - 1)
    left, right = (np.where(child < 0, splits + ~child, child).astype(np.int32) for child in (left, right))
    return Trees(
        np.cumsum([0, *(counts - 1)]),
        columns,
        np.where(thresholds > exact, np.nextafter(thresholds, np.float32(-np.inf)), thresholds),
        np.where(kinds & MISSING_IS_NAN, kinds & MISSING_GOES_LEFT > 0, exact >= 0),
        left,
        right,
        leaves,
        int(header["num_tree_per_iteration"]),
    )


@compiled()
def _sums(
    block: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    leaves: np.ndarray,
    outputs: int,
) -> np.ndarray:
    """`block` is (columns, rows)."""
    count = block.shape[1]
    sums, reached = np.zeros((outputs, count)), np.empty(count, np.int32)
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        reached[:] = 0
        for at in range(first, end):
            column, threshold = columns[at], thresholds[at]
            split, below, above = np.int32(at - first), left[at], right[at]
            # A plain choice between the old and the new place would compile to a masked store, which is slow.
            if missing_left[at]:
                for row in range(count):
                    child = above if block[column, row] > threshold else below
                    reached[row] = max(reached[row], child if reached[row] == split else np.int32(0))
            else:
                for row in range(count):
                    child = below if block[column, row] <= threshold else above
                    reached[row] = max(reached[row], child if reached[row] == split else np.int32(0))
        own, output = leaves[first + tree : end + tree + 1], sums[tree % outputs]
        for row in range(count):
            # A damaged tree must not read past its leaves.
            output[row] += own[np.uint32(min(max(reached[row] - (end - first), 0), end - first))]
    return sums
