"""Predicts new rows from a stored run. Its workers stay alive, so later calls are quick."""

import math
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medalist import storage
from medalist.competition.history import History, read_history
from medalist.competition.new_rows import read_new_rows
from medalist.competition.schema import Rows
from medalist.competition.submission.sheet import Sheet, cell_frame, submission_frame
from medalist.engine.blending.applying import predict_ensemble
from medalist.engine.blending.fields import blended_cells
from medalist.engine.blending.publisher import sheet_answers
from medalist.engine.execution.orders import Predict, Slot
from medalist.engine.execution.units import PREDICTIONS
from medalist.engine.execution.workers import LocalWorkers
from medalist.engine.folder.own_code import load_own_code
from medalist.engine.folder.record import Contribution
from medalist.engine.folder.store import RunFolder
from medalist.engine.session import stacker_features
from medalist.features.view import find_view
from medalist.metrics.regions import Canvas
from medalist.metrics.task import Answers, total_width
from medalist.registry import imported
from medalist.training.family import family_of
from medalist.training.pretrained.loading import copies_of

FEWEST_SHARED_ROWS = 2000
"""On fewer rows, another process or another order costs more than it saves."""
FEWEST_PART_ROWS = 10_000
MOST_HISTORY_ROWS = 5_000_000
"""Of a newer training table, or as many as the run read."""

Unit = tuple[str, int]
"""A recipe's name and a fold."""


class Predictor:
    def __init__(self, folder: RunFolder, cpus: int, trust: bool) -> None:
        self._problem, self._ensemble, self.reading = (
            folder.load_problem(),
            folder.load_ensemble(),
            folder.load_reading(),
        )
        self._own = load_own_code(folder, trust)
        units = {(part.recipe, part.fold) for member in self._ensemble.read_members for part in member.contributions}
        self._units = StoredUnits(folder, units, cpus)

    def predict(self, source: Any) -> pl.DataFrame:
        if self.reading.schema.regions:
            with self._predicted(source) as (rows, sheet, unit):
                canvas = self._units.canvas
                assert canvas
                cells = blended_cells(self._ensemble, unit, canvas, np.arange(len(rows.main)))
            return cell_frame(self.reading.layout, sheet, cells)
        answers, sheet = self.answers(source)
        return submission_frame(self.reading.layout, sheet, self._problem.task, answers)

    def answers(self, source: Any) -> tuple[Answers, Sheet]:
        with self._predicted(source) as (rows, sheet, unit):
            plain = stacker_features(self.reading.schema, rows)
            predictions = predict_ensemble(self._ensemble, unit, plain, self._problem.task.class_counts)
        return sheet_answers(predictions, self._ensemble, self._problem, sheet), sheet

    @contextmanager
    def _predicted(self, source: Any) -> Iterator[tuple[Rows, Sheet, Callable[[Contribution], np.ndarray]]]:
        """The new rows, and each unit's predictions for them, which last until the block ends."""
        reading = self.reading
        with tempfile.TemporaryDirectory(prefix="medalist-", ignore_cleanup_errors=True) as temporary:
            scratch = Path(temporary)
            self._units.warm_up()
            rows, sheet = read_new_rows(source, reading.schema, reading.layout, reading.sides, scratch)
            rows = self._own.with_features(rows)
            units = self._units.predict(rows, scratch / "views", self._history(source, scratch / "history"))
            yield rows, sheet, lambda unit: units[unit.recipe, unit.fold]

    def _history(self, source: Any, scratch: Path) -> History | None:
        if not (isinstance(source, Path) and self._units.take_history):
            return None
        reading, problem = self.reading, self._problem
        scratch.mkdir()
        history = read_history(
            source,
            reading.schema,
            problem.task,
            reading.sides,
            scratch,
            time_column=problem.folds.column,
            most_rows=max(len(problem.targets), MOST_HISTORY_ROWS),
        )
        return history and History(self._own.with_features(history.rows), history.targets)


class StoredUnits:
    """Some of a run's trained units, and those whose predictions they read."""

    def __init__(self, folder: RunFolder, units: set[Unit], cpus: int) -> None:
        self._folder, self._width = folder, total_width(folder.load_problem().task.class_counts)
        recipes = {recipe.name: recipe for recipe in folder.load_recipes()}
        sources = {(name, fold) for recipe, fold in units for name in recipes[recipe].inputs}
        self._places = places = {unit: place for place, unit in enumerate(sorted(units | sources))}
        self._stages = [
            [
                Slot(
                    recipes[name], fold, places[name, fold], tuple(places[read, fold] for read in recipes[name].inputs)
                )
                for name, fold in sorted(stage)
            ]
            for stage in (sources, units - sources)
        ]
        views = {view for name, _ in places for view in recipes[name].views}
        self._states = {view: folder.load_view_state(view) for view in views}
        self._has_regions = any(family_of(recipe).regions for recipe in recipes.values())
        self.canvas: Canvas | None = None
        """Where the answers are regions: the view of the rows that were last predicted."""
        self._workers, self._is_warm = LocalWorkers(cpus), False
        weakref.finalize(self, self._workers.close)

    @property
    def take_history(self) -> bool:
        return any(find_view(view).with_history for view in self._states)

    def warm_up(self) -> None:
        """Start a worker for each runtime, which loads its libraries while the rows are read."""
        if not self._is_warm:
            self._is_warm = True
            for slots in _by_runtime([slot for stage in self._stages for slot in stage])[: self._workers.cpus]:
                self._workers.submit(Predict(slots[0].recipe, str(self._folder.path), "", slots, (0, 0)))

    def predict(self, rows: Rows, scratch: Path, history: History | None = None) -> dict[Unit, np.ndarray]:
        for view, state in self._states.items():
            with copies_of(self._folder.path):
                if (spec := find_view(view)).with_history and history:
                    storage.save(scratch / view, imported(spec.with_history)(state, rows, *history))
                else:
                    storage.save(scratch / view, spec.load().transform(state, rows))
        shape: tuple[int, ...] = (len(self._places), len(rows.main), self._width)
        if self._has_regions:
            self.canvas = canvas = storage.load(scratch / view, spec.load_view_type())
            shape = (len(self._places), int(canvas.widths.sum()))
        dtype = np.float16 if self._has_regions else np.float32
        predictions = np.asarray(np.lib.format.open_memmap(scratch / PREDICTIONS, "w+", dtype, shape))
        self._workers.run_all(())
        for stage in self._stages:
            self._workers.run_all(self._orders(stage, len(rows.main), scratch))
        return {unit: predictions[place] for unit, place in self._places.items()}

    def _orders(self, stage: list[Slot], count: int, scratch: Path) -> list[Predict]:
        """Where there are fewer units than cores, each unit's rows are shared out."""
        batches = _by_runtime(stage) if count < FEWEST_SHARED_ROWS else [[slot] for slot in stage]
        parts = min(math.ceil(self._workers.cpus / max(len(stage), 1)), count // FEWEST_PART_ROWS)
        spans = (
            list(pairwise(count * at // parts for at in range(parts + 1)))
            if parts > 1 and not self._has_regions
            else [None]
        )
        return [
            Predict(slots[0].recipe, str(self._folder.path), str(scratch), slots, span)
            for slots in batches
            for span in spans
        ]


def _by_runtime(slots: list[Slot]) -> list[list[Slot]]:
    batches = defaultdict(list)
    for slot in slots:
        batches[family_of(slot.recipe).runtime].append(slot)
    return list(batches.values())
