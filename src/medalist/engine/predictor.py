"""Predicts new rows from a stored run. Its workers stay alive, so later calls are quick."""

import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from medalist import storage
from medalist.competition.reading import read_new_rows
from medalist.engine.judge import predict_ensemble
from medalist.engine.orders import Predict
from medalist.engine.plans.recipe import Recipe
from medalist.engine.publisher import answer_sheet
from medalist.engine.store import RunFolder
from medalist.engine.training import Reading, stacker_features
from medalist.engine.units import prediction_file
from medalist.engine.workers import LocalWorkers
from medalist.errors import MedalistError
from medalist.features.catalogue import load_view_module


class Predictor:
    def __init__(self, folder: RunFolder, cpus: int) -> None:
        self._folder, self._problem, self._ensemble = folder, folder.load_problem(), folder.load_ensemble()
        self.reading = storage.load(folder.path / "reading", Reading)
        recipes = {recipe.name: recipe for recipe in folder.load_recipes()}
        members = [member for at, member in enumerate(self._ensemble.members) if self._ensemble.blend.reads(at)]
        units = {(part.recipe, part.fold) for member in members for part in member.contributions}
        sources = {(name, fold) for recipe, fold in units for name in recipes[recipe].inputs}
        self._stages = [[(recipes[name], fold) for name, fold in sorted(stage)] for stage in (sources, units - sources)]
        views = {recipe.view for stage in self._stages for recipe, _ in stage}
        self._states = {view: storage.load(folder.view_state(view), load_view_module(view).State) for view in views}
        self._workers = LocalWorkers(cpus)
        weakref.finalize(self, self._workers.close)

    def predict(self, source: Any) -> pl.DataFrame:
        reading, problem = self.reading, self._problem
        with tempfile.TemporaryDirectory(prefix="medalist-", ignore_cleanup_errors=True) as temporary:
            scratch = Path(temporary)
            rows, sheet = read_new_rows(source, reading.schema, reading.layout, reading.sides, scratch)
            for view, state in self._states.items():
                storage.save(scratch / "views" / view, load_view_module(view).transform(state, rows))
            for stage in self._stages:
                self._run(stage, scratch / "views", len(rows.main))
            predictions = predict_ensemble(
                self._ensemble,
                lambda unit: np.load(prediction_file(scratch / "views", unit.recipe, unit.fold)),
                stacker_features(reading.schema, rows),
                problem.task.class_counts,
            )
        return answer_sheet(predictions, self._ensemble, problem.task, problem.space, reading.layout, sheet)

    def _run(self, units: list[tuple[Recipe, int]], scratch: Path, rows: int) -> None:
        workers = self._workers
        waiting = [Predict(recipe, str(self._folder.path), fold, str(scratch), rows) for recipe, fold in units]
        try:
            while waiting or workers.running:
                # Starting another process costs more than it saves on a few rows.
                if waiting and (not workers.running or (workers.free_cores and rows > 2000)):
                    workers.submit(waiting.pop())
                elif (outcome := workers.wait(1)) and outcome.reply.error:
                    raise MedalistError(f"{outcome.order.recipe.name} could not predict: {outcome.reply.error}")
        except BaseException:
            workers.close()
            raise
