"""What a worker does for each order. Each unit is a function of stored values, and stores its own result."""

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
from medalist.engine.jobs import job_for, with_pseudo_labels
from medalist.engine.orders import BuildView, Order, Predict, Prepare, Train
from medalist.engine.plans.recipe import Recipe
from medalist.engine.record import Problem, UnitResult, ViewNotes
from medalist.engine.store import RunFolder, replace_value
from medalist.errors import InputError
from medalist.features.catalogue import load_view_module
from medalist.features.table.table import Table
from medalist.features.view import Source
from medalist.models.catalogue import FAMILIES, find_family
from medalist.models.clock import Clock
from medalist.models.family import Family
from medalist.models.fitting import Piece, fit_model, fit_nested, predict_models

STORING_SECONDS = 0.15
PREDICTIONS = "predictions.npy"
"""(slots, rows, total width), mapped by every process that predicts the same new rows."""


def carry_out(order: Order, received: float) -> None:
    match order:
        case Prepare():
            _settings(find_family(order.recipe.family, order.recipe.view), order.recipe)
            if order.view_settings:
                view = load_view_module(order.recipe.view)
                _converted(order.view_settings, view.Settings, f"the {order.recipe.view} view")
        case BuildView():
            _build_view(order)
        case Train():
            train(order, received)
        case Predict():
            _predict(order)


def _settings(family: Family, recipe: Recipe) -> Any:
    kind, given = family.load().Settings, recipe.settings
    if foreign := set(given) - set(kind.__struct_fields__):
        # Families that share a name share a table of settings, and each takes its own from it.
        namesakes = [other.load().Settings for other in FAMILIES if other.name == family.name]
        theirs = foreign & {name for other in namesakes for name in other.__struct_fields__}
        given = {name: value for name, value in given.items() if name not in theirs}
    return _converted(given, kind, family.name)


def _converted(given: dict[str, Any], kind: Any, owner: str) -> Any:
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        names = ", ".join(kind.__struct_fields__)
        raise InputError(f"Settings of {owner}: {error}. Its settings are: {names}.") from error


def _build_view(order: BuildView) -> None:
    folder, name = RunFolder(Path(order.folder)), order.recipe.view
    problem, module = _problem(folder), load_view_module(name)
    schema, rows = storage.load(folder.cached("rows"), tuple[Schema, Rows])
    train_count = len(problem.targets)
    known_count = train_count if problem.train_only else len(rows.main)
    settings = problem.view_settings.get(name, {})
    source = Source(schema, rows, train_count, known_count, problem.folds, settings, problem.seed, order.threads)
    built = module.build(source)
    view, notes = built.view, ViewNotes(built.broken, [])
    if isinstance(view, Table):
        from medalist.diagnostics.shift import judge_columns

        view, findings = judge_columns(view, source)
        notes.findings.extend(findings)
    replace_value(folder.cached(name), view)
    # A view whose cache was deleted comes out the same again, and its stored models depend on its state.
    if not folder.view_notes(name).exists():
        replace_value(folder.view_state(name), built.state)
        storage.save(folder.view_notes(name), notes)


def train(order: Train, received: float, now: Callable[[], float] = time.perf_counter, stores: bool = True) -> None:
    """The ranks of a data-parallel unit read one clock, `now`, and only one of them stores."""
    folder, recipe = RunFolder(Path(order.folder)), order.recipe
    family = find_family(recipe.family, recipe.view)
    problem, settings = _problem(folder), _settings(family, recipe)
    view = _view(folder.cached(recipe.view), recipe.view)
    train_count = len(problem.targets)
    for name in recipe.inputs:
        source = folder.load_result(name, order.fold)
        assert source.train is not None and source.test is not None
        view = view.with_predictions(name, np.vstack([source.train, source.test]))
    began = now()
    clock = Clock(min(order.seconds, order.limit - (began - received) - STORING_SECONDS), now=now)
    if order.replay_from:
        original = RunFolder(Path(order.replay_from)).load_result(recipe.name, order.fold)
        clock = Clock(original.allowed_seconds, original.readings.tolist())
    test = train_count + np.arange(problem.test_count if order.predicts_test else 0)
    job = job_for(problem, recipe, order.fold, view, folder.load_notes(recipe.view).broken, clock)
    job = replace(job, chosen=order.chosen, rows_to_predict=len(job.valid) + len(test))
    if recipe.teacher:
        if (labels := folder.load_result(recipe.teacher, order.fold).test) is None:
            # The teacher's fold only validated, so it is fitted again to label the test rows.
            teacher = fit_model(family, replace(job, clock=clock.share(0.45)), settings).weights
            labels = predict_models(family, teacher, view, train_count + np.arange(problem.test_count))
        job = with_pseudo_labels(job, labels)
    fit, inner = fit_nested(family, job, settings) if recipe.nested else (fit_model(family, job, settings), None)
    if not stores:
        return
    predictions = predict_models(family, fit.weights, view, test)
    assert fit.held_out is not None
    if not (np.isfinite(fit.held_out).all() and np.isfinite(predictions).all()):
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
        seconds=time.perf_counter() - began,
        threads=recipe.threads,
        given=order.chosen,
        readings=np.array(clock.readings),
    )
    storage.save(folder.result(recipe.name, order.fold), result)


def _predict(order: Predict) -> None:
    scratch, folder = Path(order.scratch), RunFolder(Path(order.folder))
    predictions = np.asarray(np.load(scratch / PREDICTIONS, mmap_mode="r+"))
    for slot in order.slots:
        recipe = slot.recipe
        family, view = find_family(recipe.family, recipe.view), _view(scratch / recipe.view, recipe.view)
        for name, place in zip(recipe.inputs, slot.inputs, strict=True):
            view = view.with_predictions(name, predictions[place])
        models = _models(folder, recipe.name, slot.fold, family)
        predictions[slot.place] = predict_models(family, models, view, np.arange(predictions.shape[1]))


@lru_cache(maxsize=1)
def _problem(folder: RunFolder) -> Problem:
    return folder.load_problem()


@lru_cache(maxsize=4)
def _view(path: Path, name: str) -> Any:
    # The table's type is at hand, and its module would import all that builds it.
    return storage.load(path, Table if name == "table" else load_view_module(name).View)


@cache
def _models(folder: RunFolder, recipe: str, fold: int, family: Family) -> list[list[Piece[Any]]]:
    weights = family.load().Weights
    return storage.load(folder.weights(recipe, fold), list[list[Piece[weights]]])  # type: ignore[valid-type]
