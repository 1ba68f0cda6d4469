"""A run folder as the report reads it: each part once, and of the heavy ones as little as will do."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from medalist import storage
from medalist.competition.schema import Column, Schema
from medalist.engine.folder.record import ModelRecord, UnitResult
from medalist.engine.folder.store import RunFolder
from medalist.ensemble.evidence import Evidence
from medalist.ensemble.rules import answer
from medalist.features.table import FeatureTable
from medalist.features.view import Shown, ViewSpec, find_view
from medalist.files.kinds import VALUE_KINDS
from medalist.metrics.task import Answers
from medalist.registry import offered

MOST_COLUMNS = 200
MOST_VALIDATED_ROWS = 100_000
MOST_VALIDATED_CELLS = 3_000_000


class Unavailable(Exception):
    """The folder lacks what a section needs. The message says why, and what to do."""


NO_CACHE = "this folder has no cache/ of its rows. Repeat the run's command to restore it."
NO_MODEL = "no model has finished."


class Validated(NamedTuple):
    """Training rows with the blend's honest predictions for them."""

    rows: np.ndarray
    evidence: Evidence
    predictions: np.ndarray
    """In the units in which they were learned."""
    answers: Answers


class _Reading(Struct):
    schema: Schema


class _RowFiles(Struct):
    """`Rows` with file names in place of frames, which leaves them unread."""

    main: str
    sides: dict[str, str] = {}


def sample(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, in order, and the same each time."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


class StoredRun:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.record, self.problem = folder, folder.load_record(), folder.load_problem()
        self.task, self.train_count = self.problem.task, len(self.problem.targets)
        self.schema = storage.load(folder.path / "reading", _Reading).schema
        self._results: dict[str, list[UnitResult]] = {}

    @cached_property
    def blended(self) -> list[ModelRecord]:
        """The models, heaviest in the blend first."""
        return sorted(self.record.models, key=lambda model: -model.weight)

    def results(self, model: ModelRecord) -> list[UnitResult]:
        """One for each fold that it validated on."""
        if model.name not in self._results:
            folds = [fold for fold in range(model.folds) if self.folder.result(model.name, fold).exists()]
            self._results[model.name] = [self.folder.load_result(model.name, fold) for fold in folds]
        return self._results[model.name]

    @cached_property
    def validated(self) -> Validated:
        if not self.record.models:
            raise Unavailable(NO_MODEL)
        ensemble, problem = self.folder.load_ensemble(), self.problem
        some = sample(len(ensemble.rows), min(MOST_VALIDATED_ROWS, MOST_VALIDATED_CELLS // ensemble.nested.shape[1]))
        rows, predictions = ensemble.rows[some], ensemble.nested[some]
        no_features = np.empty((self.train_count, 0))
        everything = Evidence(
            self.task, problem.space, problem.targets, problem.weight, problem.folds.parts, no_features
        )
        answers = answer(predictions, self.task, problem.space, ensemble.blend.rules)
        return Validated(rows, everything.take(rows), predictions, answers)

    @cached_property
    def columns(self) -> dict[Column, pl.Series]:
        """The first columns of the main table, training rows then test rows. Pictures come from `pictures`."""
        path = self._rows_folder / Path(self._row_files.main).name
        positions = {name: at for at, name in enumerate(pl.scan_parquet(path, glob=False).collect_schema())}
        wanted = [column for column in self.schema.columns if column.name in positions and column.kind in VALUE_KINDS][
            :MOST_COLUMNS
        ]
        if not wanted:
            return {}
        # By position, and renamed, since Polars takes some of users' names for patterns.
        selection = [pl.nth(positions[column.name]).alias(str(at)) for at, column in enumerate(wanted)]
        return dict(zip(wanted, pl.scan_parquet(path, glob=False).select(selection).collect(), strict=True))

    def side_length(self, table: str) -> int | None:
        if not self.folder.cached("rows").exists() or table not in self._row_files.sides:
            return None
        path = self._rows_folder / Path(self._row_files.sides[table]).name
        return pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()

    @cached_property
    def pictures(self) -> Shown | None:
        """The first view that can show a row. None where there is none, or the cache lacks it."""
        for spec in offered(ViewSpec):
            for path in sorted(self.folder.cached(spec.name).parent.glob(f"{spec.name}*")) if spec.shows_rows else ():
                if find_view(path.name) is spec:
                    return storage.load(path, spec.load_view_type())
        return None

    @cached_property
    def table(self) -> FeatureTable | None:
        return storage.load(self.folder.cached("table"), FeatureTable) if self.folder.cached("table").exists() else None

    @cached_property
    def _row_files(self) -> _RowFiles:
        return storage.load(self._rows_folder, tuple[Schema, _RowFiles])[1]

    @property
    def _rows_folder(self) -> Path:
        if not self.folder.cached("rows").exists():
            raise Unavailable(NO_CACHE)
        return self.folder.cached("rows")
