"""The stored fields of a run whose answers are regions, blended a few rows at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from medalist.engine.folder.record import Contribution, Ensemble, Member
from medalist.engine.folder.store import RunFolder
from medalist.features.ragged import offsets_of
from medalist.metrics.regions import Canvas, field_chunks


class HeldOut:
    """The models' fields for the rows that they never saw."""

    def __init__(self, fold_of: np.ndarray, canvas: Canvas, fields: list[list[dict[int, np.ndarray]]]) -> None:
        """`fields` are those of each twin of each member, by fold."""
        self._fold_of, self._widths, self._fields = fold_of, canvas.widths, fields
        self._firsts = np.zeros(len(fold_of), np.int64)
        for fold in fields[0][0]:
            rows = np.flatnonzero(fold_of == fold)
            self._firsts[rows] = offsets_of(self._widths[rows])[:-1]

    @classmethod
    def stored(cls, folder: RunFolder, fold_of: np.ndarray, canvas: Canvas, members: list[Member]) -> HeldOut:
        folds = range(min(member.folds for member in members))
        fields = [
            [{fold: folder.load_result(recipe.name, fold).valid for fold in folds} for recipe in member.recipes]
            for member in members
        ]
        return cls(fold_of, canvas, fields)

    def chunks(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some of `rows`, and their fields as (members, values)."""
        for chunk in field_chunks(rows, self._widths * len(self._fields)):
            yield chunk, np.stack([self._field(twins, chunk) for twins in self._fields])

    def _field(self, twins: list[dict[int, np.ndarray]], rows: np.ndarray) -> np.ndarray:
        places = list(zip(self._fold_of[rows], self._firsts[rows], self._widths[rows], strict=True))
        fields = [
            np.concatenate([twin[fold][first : first + width] for fold, first, width in places]) for twin in twins
        ]
        return np.mean(fields, axis=0, dtype=np.float32)


def blended_cells(
    ensemble: Ensemble, unit: Callable[[Contribution], np.ndarray], canvas: Canvas, rows: np.ndarray
) -> list[pl.Series]:
    """Each head's answers for `rows`, given each unit's field for them."""
    parts = [
        (weight * part.weight, unit(part))
        for member, weight in zip(ensemble.members, ensemble.blend.weights, strict=True)
        for part in member.contributions
        if weight > 0
    ]
    heads: list[list[str | None]] = [[] for _ in ensemble.region_rules]
    widths, first = canvas.widths, 0
    for chunk in field_chunks(rows, widths):
        end = first + widths[chunk].sum()
        field = np.asarray(sum(weight * values[first:end].astype(np.float32) for weight, values in parts))
        for cells, further in zip(heads, canvas.cells(chunk, field, ensemble.region_rules), strict=True):
            cells += further
        first = end
    return [pl.Series(cells, dtype=pl.String) for cells in heads]
