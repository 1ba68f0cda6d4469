"""A random forest, grown by scikit-learn and stored as plain arrays."""

from typing import Any

import numpy as np
from msgspec import Struct
from scipy import sparse
from sklearn import tree

from medalist.compiled import compiled
from medalist.features.table import FeatureTable
from medalist.modalities.table.models.design import Design, FeatureChoice, learn_design
from medalist.training.bounds import Count, Share
from medalist.training.job import Fit, Job

MOST_NODES = 3_000_000
MOST_ROWS_A_TREE = 200_000
MISSING = -1e31
"""Below every value of the table, so that a split can set missing values apart."""


class Settings(FeatureChoice, frozen=True):
    trees: Count = 200
    leaf_rows: Count = 1
    feature_fraction: Share | None = None
    """By default the square root of the number of columns for classes, and a third of them for numbers."""
    extra_trees: bool = False


class Weights(Struct, frozen=True):
    design: Design | None
    roots: np.ndarray
    children: np.ndarray
    """(nodes, 2); negative at a leaf."""
    columns: np.ndarray
    thresholds: np.ndarray
    leaf_starts: np.ndarray
    leaf_outputs: np.ndarray
    leaf_values: np.ndarray
    """With the two before it, a sparse row of outputs for each node."""
    width: int


def fit(job: Job[Any], settings: Settings) -> Fit[Weights]:
    design, matrix = learn_design(job, settings, "trees") if isinstance(job.view, FeatureTable) else (None, None)
    matrix = np.asfortranarray(np.nan_to_num(job.view.matrix(job.train) if matrix is None else matrix, nan=MISSING))
    random, width = np.random.default_rng(job.seed), max(job.classes, 1)
    grower = {
        (True, True): tree.ExtraTreeClassifier,
        (True, False): tree.DecisionTreeClassifier,
        (False, True): tree.ExtraTreeRegressor,
        (False, False): tree.DecisionTreeRegressor,
    }[job.classes > 0, settings.extra_trees]
    share = settings.feature_fraction or ("sqrt" if job.classes else 0.33)
    roots, children, columns, thresholds, leaves = [0], [], [], [], []
    gains = np.zeros(matrix.shape[1])
    began = job.clock.elapsed()
    for grown in range(1, settings.trees + 1):
        draws = np.bincount(
            random.integers(len(matrix), size=min(len(matrix), MOST_ROWS_A_TREE)), minlength=len(matrix)
        )
        weight = job.weight[job.train] * (
            draws.clip(1) if settings.extra_trees and draws.sum() == len(draws) else draws
        )
        grown_tree = grower(
            max_features=share, min_samples_leaf=settings.leaf_rows, random_state=random.integers(2**31)
        )
        nodes = grown_tree.fit(matrix, job.y[job.train], weight, check_input=False).tree_
        is_leaf = nodes.children_left < 0
        children.append(np.where(is_leaf[:, None], -1, np.c_[nodes.children_left, nodes.children_right] + roots[-1]))
        columns.append(nodes.feature.astype(np.int32))
        thresholds.append(nodes.threshold.copy())
        values = sparse.csr_array((nodes.value[:, 0] * is_leaf[:, None]).astype(np.float32))
        outputs = grown_tree.classes_.astype(np.int32)[values.indices] if job.classes else values.indices
        leaves.append(sparse.csr_array((values.data, outputs, values.indptr), shape=(len(is_leaf), width)))
        roots.append(roots[-1] + nodes.node_count)
        gains += grown_tree.feature_importances_
        spent = job.clock.elapsed() - began
        # Walking a row down a tree costs about a twentieth of growing the tree on it.
        if roots[-1] > MOST_NODES or job.clock.left() < spent * (1 / grown + 0.05 * job.rows_to_predict / len(matrix)):
            break
    stacked = sparse.vstack(leaves, format="csr")
    weights = Weights(
        design,
        np.array(roots[:-1]),
        np.vstack(children).astype(np.int32),
        np.concatenate(columns),
        np.concatenate(thresholds),
        stacked.indptr.astype(np.int32),
        stacked.indices.astype(np.int32),
        stacked.data,
        width,
    )
    return Fit(weights, importance=design.importance(job.view, gains) if design else {})


def predict(weights: Weights, view: Any, rows: np.ndarray) -> np.ndarray:
    matrix = np.nan_to_num(weights.design.matrix(view, rows) if weights.design else view.matrix(rows), nan=MISSING)
    layout = (len(weights.columns), weights.width)
    leaves = sparse.csr_array((weights.leaf_values, weights.leaf_outputs, weights.leaf_starts), shape=layout)
    # Copies, so that stored and fresh arrays have one type and the kernel compiles once.
    reached = _walk(
        matrix.copy(),
        *(np.array(part) for part in (weights.roots, weights.children, weights.columns, weights.thresholds)),
    )
    votes = np.full(reached.size, 1 / len(weights.roots), np.float32)
    starts = np.arange(len(rows) + 1) * len(weights.roots)
    mean = (sparse.csr_array((votes, reached.T.ravel(), starts), shape=(len(rows), layout[0])) @ leaves).toarray()
    # A class with no vote is unlikely, not impossible.
    doubt = 0.5 / len(weights.roots) if weights.width > 1 else 0
    return (mean * (1 - doubt) + doubt / weights.width).astype(np.float32)


@compiled(nogil=True, boundscheck=True)
def _walk(
    matrix: np.ndarray, roots: np.ndarray, children: np.ndarray, columns: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    reached = np.empty((len(roots), len(matrix)), np.int32)
    for at in range(len(roots)):
        for row in range(len(matrix)):
            node = roots[at]
            while children[node, 0] > node:
                node = children[node, int(matrix[row, columns[node]] > thresholds[node])]
            reached[at, row] = node
    return reached
