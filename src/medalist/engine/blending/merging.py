"""A blend of finished runs and teammates' predictions, stored as a run whose models are those predictions."""

import hashlib
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from medalist.engine.blending.blender import Blender
from medalist.engine.blending.exchange import Predictions, file_predictions, refuse_regions, run_predictions
from medalist.engine.blending.publisher import Publisher
from medalist.engine.folder.record import FORMAT, IMPORTED, REFIT, Contribution, Member, Problem, RunRecord, UnitResult
from medalist.engine.folder.store import RunFolder, replace_value
from medalist.errors import InputError
from medalist.files.names import distinct_names
from medalist.metrics.registry import find_metric
from medalist.training.recipe import Recipe

LEAST_COVERAGE = 0.98
"""A fold counts as predicted when this share of its rows is: unreadable rows never are."""


def merge(paths: list[Path], folder: RunFolder) -> None:
    began = time.monotonic()
    runs = {path: RunFolder(path) for path in paths if (path / "run.json").exists()}
    if not runs or len(paths) < 2:
        raise InputError("Name two or more folders to blend, at least one of them a run folder.")
    for run in runs.values():
        refuse_regions(run)
    like = next(iter(runs.values()))
    decisions, problem, reading = like.load_record().decisions, like.load_problem(), like.load_reading()
    with tempfile.TemporaryDirectory(prefix="medalist-") as scratch:
        sources = [
            run_predictions(runs[path], like) if path in runs else file_predictions(path, like, Path(scratch))
            for path in paths
        ]
    names = distinct_names([source.name for source in sources])
    sources = [source._replace(name=name) for source, name in zip(sources, names, strict=True)]
    folds = [_predicted_folds(source, problem) for source in sources]
    content = b"".join(source.out_of_fold.tobytes() + source.test.tobytes() for source in sources)
    identity = hashlib.sha256(content).hexdigest()
    metric = find_metric(problem.task.metric)
    with folder.claimed(identity):
        record = RunRecord(
            format=FORMAT,
            metric=metric.name,
            higher_is_better=metric.higher_is_better,
            decisions=decisions,
            fingerprint=identity,
        )
        folder.save_record(record)
        replace_value(folder.path / "problem", problem)
        replace_value(folder.path / "reading", reading)
        if like.cached("rows").exists():
            shutil.copytree(like.cached("rows"), folder.cached("rows"), dirs_exist_ok=True)
        roster = [_store(source, count, problem, folder) for source, count in zip(sources, folds, strict=True)]
        plain = np.empty((len(problem.targets) + problem.test_count, 0), np.float32)
        blender = Blender(folder, problem, plain, like.load_ensemble().shift, None)
        publisher = Publisher(folder, record, problem, reading.layout, reading.sheet, began)
        publisher.publish(publisher.prepare(blender.blend(roster)))
        publisher.note(finished=True)


def _predicted_folds(source: Predictions, problem: Problem) -> int:
    predicted = np.isin(np.arange(len(problem.targets)), source.rows) | (problem.weight == 0)
    whole = [predicted[problem.folds.fold == fold].mean() >= LEAST_COVERAGE for fold in range(len(problem.folds))]
    if not whole[0]:
        raise InputError(f"{source.name} does not predict every row of fold 0. Give predictions for whole folds.")
    return [*whole, False].index(False)


def _store(source: Predictions, folds: int, problem: Problem, folder: RunFolder) -> Member:
    out_of_fold = np.tile(source.out_of_fold.mean(0), (len(problem.targets), 1))
    out_of_fold[source.rows] = source.out_of_fold
    for fold in (REFIT, *range(folds)):
        valid, test = (
            (out_of_fold[:0], source.test) if fold == REFIT else (out_of_fold[problem.folds.fold == fold], None)
        )
        result = UnitResult(valid, test, None, {}, [], {}, 0, 0, 1, {}, np.empty(0))
        replace_value(folder.result(source.name, fold), result)
    folder.save_recipe(recipe := Recipe(source.name, IMPORTED, view=""))
    return Member((recipe,), folds, (Contribution(source.name, REFIT, 1),))
