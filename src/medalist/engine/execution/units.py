"""What a worker does for each order. Each unit is a function of stored values, and stores its own result."""

import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from medalist import storage
from medalist.competition.schema import Rows, Schema
from medalist.engine.execution.jobs import checkpoints_for, job_for, with_pseudo_labels
from medalist.engine.execution.orders import BuildView, Fetch, Order, Predict, Prepare, Train
from medalist.engine.execution.streams import stream_for
from medalist.engine.folder.record import Problem, UnitResult, ViewNotes
from medalist.engine.folder.store import RunFolder, replace_value
from medalist.errors import InputError
from medalist.features.table import PREDICTED, FeatureTable
from medalist.features.view import Source, find_view, split_view_name
from medalist.registry import offered
from medalist.training.clock import Clock
from medalist.training.family import Family, family_of
from medalist.training.fitting import Model, Piece, fit_model, fit_nested, predict_models
from medalist.training.job import Fit, Job
from medalist.training.pretrained import hub, loading
from medalist.training.recipe import Recipe

STORING_SECONDS = 0.15
PREDICTIONS = "predictions.npy"
"""(slots, rows, total width) or a field for each slot, mapped by every process that predicts the same new rows."""


def carry_out(order: Order, received: float) -> None:
    if isinstance(order, Prepare):
        _settings(family_of(order.recipe), order.recipe)
        if order.view_settings:
            view = find_view(order.recipe.view).load()
            _converted(order.view_settings, view.Settings, f"the {order.recipe.view} view")
        return
    with loading.copies_of(Path(order.folder)):
        match order:
            case Fetch():
                _fetch(order)
            case BuildView():
                _build_view(order, received)
            case Train():
                train(order, received)
            case Predict():
                _predict(order)


def _fetch(order: Fetch) -> None:
    copy = loading.copy_in(Path(order.folder), order.encoder)
    is_new = not copy.exists()
    try:
        if is_new:
            hub.copy(order.encoder, copy)
        loading.check(order.encoder)
    except Exception as error:
        if is_new:
            shutil.rmtree(copy, ignore_errors=True)
        if order.asked:
            raise InputError(
                f"--pretrained: {order.encoder} failed: {hub.first_line(error)}. Name another model."
            ) from error
        raise


def _settings(family: Family, recipe: Recipe) -> Any:
    kind, given = family.load().Settings, recipe.settings
    if foreign := set(given) - set(kind.__struct_fields__):
        # Families that share a name share a table of settings, and each takes its own from it.
        namesakes = [other.load().Settings for other in offered(Family) if other.name == family.name]
        theirs = foreign & {name for other in namesakes for name in other.__struct_fields__}
        given = {name: value for name, value in given.items() if name not in theirs}
    return _converted(given, kind, family.name)


def _converted(given: dict[str, Any], kind: Any, owner: str) -> Any:
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        names = ", ".join(kind.__struct_fields__)
        raise InputError(f"Settings of {owner}: {error}. Its settings are: {names}.") from error


def _build_view(order: BuildView, received: float) -> None:
    folder, name = RunFolder(Path(order.folder)), order.view
    problem, module = _problem(folder), find_view(name).load()
    schema, rows = storage.load(folder.cached("rows"), tuple[Schema, Rows])
    train_count = len(problem.targets)
    known_count = train_count if problem.train_only else len(rows.main)
    kind, position = split_view_name(name)
    stored = folder.load_view_state(name) if folder.view_notes(name).exists() else None
    counts, settings = (train_count, known_count), problem.view_settings.get(kind, {})
    source = Source(schema, rows, *counts, problem.folds, settings, problem.seed, order.threads, position, stored)
    if order.encoder:
        source = source._replace(settings=settings | {"pretrained": order.encoder})
    if order.seconds:
        source = source._replace(seconds=order.seconds - (time.perf_counter() - received))
    built = module.build(source)
    view, notes = built.view, ViewNotes(built.broken, [], order.encoder)
    if isinstance(view, FeatureTable):
        from medalist.diagnostics.shift import judge_columns

        view, findings = judge_columns(view, source)
        notes.findings.extend(findings)
    replace_value(folder.cached(name), view)
    if stored is None:
        replace_value(folder.view_state(name), built.state)
        storage.save(folder.view_notes(name), notes)


def train(order: Train, received: float, now: Callable[[], float] = time.perf_counter, stores: bool = True) -> None:
    """The ranks of a data-parallel unit read one clock, `now`, and only one of them stores."""
    folder, recipe = RunFolder(Path(order.folder)), order.recipe
    family = family_of(recipe)
    problem, settings = _problem(folder), _settings(family, recipe)
    sources = [folder.load_result(name, order.fold) for name in recipe.inputs]
    view = _read_by(recipe, folder.cached, [np.vstack([each.train, each.test]) for each in sources])  # type: ignore[list-item]
    train_count = len(problem.targets)
    began = now()
    clock = Clock(min(order.seconds, order.limit - (began - received) - STORING_SECONDS), now=now)
    stream = stream_for(folder, problem, recipe)
    if order.replay_from:
        original = RunFolder(Path(order.replay_from)).load_result(recipe.name, order.fold)
        clock = Clock(original.allowed_seconds, original.readings.tolist())
        stream = stream if original.coverage and original.coverage.had_files else None
    test = train_count + np.arange(problem.test_count if order.predicts_test else 0)
    job = job_for(problem, recipe, order.fold, view, folder.load_notes(recipe.view).broken, clock)
    job = replace(job, stream=stream) if stream and stream.tally.coverage.had_files else job
    checkpoints = checkpoints_for(order, job)
    job = replace(job, chosen=order.chosen, rows_to_predict=len(job.valid) + len(test), checkpoints=checkpoints)
    try:
        fit, inner = _fit(order, job, settings)
    except Exception as error:
        is_the_machines = isinstance(error, OSError | MemoryError) or "out of memory" in str(error)
        if is_the_machines or not checkpoints.resumed:
            raise
        print(f"{recipe.name}: its checkpoint is of no use ({error!r}), so it starts afresh", file=sys.stderr)
        checkpoints.clear()
        train(order, received, now, stores)
        return
    if not stores:
        return
    predictions = predict_models(family, fit.weights, view, test)
    assert fit.held_out is not None
    if not np.isfinite(fit.held_out.sum(dtype=np.float64) + predictions.sum(dtype=np.float64)):
        raise ArithmeticError("its predictions are not finite")
    # A fold that only validates will never predict, and its weights can be large.
    replace_value(folder.weights(recipe.name, order.fold), fit.weights if order.predicts_test else [])
    result = UnitResult(
        valid=fit.held_out,
        test=predictions if order.predicts_test else None,
        train=None if inner is None else inner[:train_count],
        chosen=fit.chosen,
        curve=fit.curve,
        importance=fit.importance,
        allowed_seconds=clock.seconds,
        seconds=clock.glance() if checkpoints.resumed else time.perf_counter() - began,
        threads=recipe.claim.threads,
        given=order.chosen,
        readings=np.array(clock.readings),
        resumed=checkpoints.resumed,
        coverage=stream.tally.coverage if stream else None,
    )
    storage.save(folder.result(recipe.name, order.fold), result)
    checkpoints.clear()


def _fit(order: Train, job: Job[Any], settings: Any) -> tuple[Fit[list[Model]], np.ndarray | None]:
    folder, recipe, family = RunFolder(Path(order.folder)), order.recipe, family_of(order.recipe)
    if recipe.teacher:
        if (labels := folder.load_result(recipe.teacher, order.fold).test) is None:
            # The teacher's fold only validated, so it is fitted again to label the test rows.
            teacher = fit_model(family, replace(job, clock=job.clock.part(0.45)), settings).weights
            test = np.arange(len(_problem(folder).targets), len(job.targets))
            labels = predict_models(family, teacher, job.view, test)
        job = with_pseudo_labels(job, labels)
    return fit_nested(family, job, settings) if recipe.nested else (fit_model(family, job, settings), None)


def _predict(order: Predict) -> None:
    scratch, folder = Path(order.scratch), RunFolder(Path(order.folder))
    if order.rows == (0, 0):
        for slot in order.slots:
            family_of(slot.recipe).load()
        return
    predictions = np.asarray(np.load(scratch / PREDICTIONS, mmap_mode="r+"))
    for slot in order.slots:
        recipe, family = slot.recipe, family_of(slot.recipe)
        view = _read_by(recipe, scratch.joinpath, [predictions[place] for place in slot.inputs])
        models = _models(folder, recipe.name, slot.fold, family)
        count = len(view.widths) if family.regions else predictions.shape[1]
        rows = slice(*order.rows or (None,))
        predictions[slot.place, rows] = predict_models(family, models, view, np.arange(count)[rows])


def _read_by(recipe: Recipe, path_of: Callable[[str], Path], predictions: list[np.ndarray]) -> Any:
    """The recipe's view, with its inputs' `predictions` and its embeddings as further columns."""
    view = _view(path_of(recipe.view))
    for name, values in zip(recipe.inputs, predictions, strict=True):
        view = view.with_numbers(name, PREDICTED, values)
    for name in recipe.embeddings:
        view = _view(path_of(name)).joined_to(view, name)
    return view


@lru_cache(maxsize=1)
def _problem(folder: RunFolder) -> Problem:
    return folder.load_problem()


@lru_cache(maxsize=4)
def _view(path: Path) -> Any:
    return storage.load(path, find_view(path.name).load_view_type())


@cache
def _models(folder: RunFolder, recipe: str, fold: int, family: Family) -> list[list[Piece[Any]]]:
    weights = family.load().Weights
    return storage.load(folder.weights(recipe, fold), list[list[Piece[weights]]])  # type: ignore[valid-type]
