"""The `neighbours` view: the training rows whose numbers are most like each row's. One search serves every fold."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.compiled import compiled
from medalist.features.feature import as_floats
from medalist.features.table import Neighbours
from medalist.features.view import Built, Source
from medalist.modalities.table.models.scaling import Scaling, learn_scaling

NEIGHBOURS = 128
SEARCHED_ROWS, BLOCK_ROWS = 256, 2048
"""Their products stay in the processor's cache."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class State(Struct, frozen=True):
    columns: list[str]
    scaling: Scaling
    points: np.ndarray
    """float16, of the training rows."""


View = Neighbours


def build(source: Source) -> Built[State, View]:
    state = source.stored or _learned(source)
    parts = source.folds.parts if source.folds.relates_rows else None
    return Built(state, transform(state, source.rows, source.threads, parts))


def transform(state: State, rows: Rows, threads: int = 1, parts: np.ndarray | None = None) -> View:
    """The first rows, which have `parts`, find none in their own: a new row's group is not in train either."""
    points, known = _points(state.scaling, _numbers(state.columns, rows)), state.points.astype(np.float32)
    shape = len(points), min(NEIGHBOURS, len(known))
    nearest, likeness = np.zeros(shape, np.int32), np.full(shape, -2, np.float32)

    def search(start: int) -> None:
        some = slice(start, start + SEARCHED_ROWS)
        for first in range(0, len(known), BLOCK_ROWS):
            products = points[some] @ known[first : first + BLOCK_ROWS].T
            if parts is not None:
                own = parts[some]
                products[: len(own)][own[:, None] == parts[first : first + BLOCK_ROWS]] = -2
            _keep_nearest(products, first, nearest[some], likeness[some])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(search, range(0, len(points), SEARCHED_ROWS)))
    return View(nearest, likeness)


def _learned(source: Source) -> State:
    columns = source.schema.names("number")
    numbers = _numbers(columns, source.rows)[: source.train_count]
    scaling = learn_scaling(numbers)
    return State(columns, scaling, _points(scaling, numbers).astype(np.float16))


def _numbers(columns: list[str], rows: Rows) -> np.ndarray:
    return np.column_stack([as_floats(rows.main[name]) for name in columns])


def _points(scaling: Scaling, numbers: np.ndarray) -> np.ndarray:
    points = scaling.apply(numbers)
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + np.float32(1e-9))


@compiled(nogil=True)
def _keep_nearest(products: np.ndarray, first: int, nearest: np.ndarray, likeness: np.ndarray) -> None:
    last = nearest.shape[1] - 1
    for row in range(len(products)):
        least = likeness[row, last]
        for other in range(products.shape[1]):
            product = products[row, other]
            if product > least:
                place = last
                while place > 0 and likeness[row, place - 1] < product:
                    likeness[row, place], nearest[row, place] = likeness[row, place - 1], nearest[row, place - 1]
                    place -= 1
                likeness[row, place], nearest[row, place] = product, first + other
                least = likeness[row, last]
