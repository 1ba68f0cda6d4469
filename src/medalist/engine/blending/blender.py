"""From the finished models to a blend, its honest score and its predictions for the test rows."""

import math
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from medalist.engine.blending.applying import predict_ensemble, thinned
from medalist.engine.blending.estimate import Estimate, spread_of
from medalist.engine.folder.record import Contribution, Ensemble, Member, ModelRecord, Problem
from medalist.engine.folder.store import RunFolder
from medalist.ensemble.blend import Blend, Judged, fit_blend, nested_answers, own_exponent
from medalist.ensemble.calibration import sharpen
from medalist.ensemble.evidence import Evidence, OwnMetric
from medalist.ensemble.greedy import greedy_weights
from medalist.ensemble.rules import fit_rules, quick_score
from medalist.metrics.task import Answers, total_width
from medalist.planning.mixing import Appraisal
from medalist.training.coverage import Coverage, furthest
from medalist.training.recipe import Recipe

MOST_BLENDED_CELLS = 40_000_000
MOST_FOLD_CELLS, FEWEST_FOLD_ROWS = 10_000_000, 1000
"""With thousands of classes, only so many of a fold's probabilities are judged."""
WIDE = 1000
MOST_APPRAISED_CELLS = 2_000_000
TRIAL_WEIGHT = 0.08
"""How much of a recipe is tried in the blend, to see whether it helps."""
SKILL_ERRORS = 2
"""By this many standard errors a probe must beat the constant answer."""


class BlendResult(NamedTuple):
    roster: list[Member]
    ensemble: Ensemble
    estimate: Estimate
    losses: np.ndarray
    """Of each of the ensemble's rows, times its weight."""
    models: list[ModelRecord]
    cells: list[pl.Series] | None = None
    """Where the answers are regions: each head's, for the test rows."""


class _Assessed(NamedTuple):
    exponent: float
    cv: float | None
    loss: float
    rows: int


class Blender:
    def __init__(
        self, folder: RunFolder, problem: Problem, plain: np.ndarray, shift: np.ndarray, own_metric: OwnMetric | None
    ) -> None:
        """`shift` weighs each training row by its likeness to the test rows."""
        self._folder, self._problem, self._shift = folder, problem, shift.astype(np.float32)
        count, weight = len(problem.targets), problem.weight * shift
        self._plain_test, self._width = plain[count:], total_width(problem.task.class_counts)
        self._all = Evidence(
            problem.task, problem.space, problem.targets, weight, problem.folds.parts, plain[:count], own_metric
        )
        self._assessed: dict[tuple[object, ...], _Assessed] = {}
        self._efforts: dict[tuple[object, ...], tuple[float, bool, Coverage | None]] = {}
        self._baselines: dict[int, float | None] = {}

    def blend(self, roster: list[Member]) -> BlendResult:
        """With an empty roster, the best guess that ignores the rows."""
        usable = self._usable(roster)
        assessed = {member.name: self._assess(member, usable) for member in roster}
        prior, rows = self._all.prior(), np.flatnonzero(usable)
        if roster:
            members, rows, (blend, nested) = self._best_blend(self._admitted(roster, usable), assessed, usable)
            estimate = self._estimate(nested, rows)
        else:
            members, rows, estimate = [], rows[: min(10_000, MOST_FOLD_CELLS // 10 // self._width)], Estimate()
            nested = np.tile(prior, (len(rows), 1))
            blend = Blend([], 1, None, fit_rules(nested, self._all.take(rows)))
        ensemble = Ensemble(
            members, [assessed[member.name].exponent for member in members], blend, prior, rows, nested, self._shift
        )
        weights = {member.name: weight for member, weight in zip(members, blend.weights, strict=True)}
        models = [
            self._record(member, facts.cv, facts.rows, weights.get(member.name, 0))
            for member, facts in zip(roster, assessed.values(), strict=True)
        ]
        unit = cache(self._test_predictions)
        if not self._problem.train_only:
            ensemble = thinned(ensemble, unit, self._plain_test, self._all.take(rows))
        test = predict_ensemble(ensemble, unit, self._plain_test, self._problem.task.class_counts)
        losses = self._all.take(rows).row_losses(nested) * self._all.weight[rows]
        return BlendResult(roster, structs.replace(ensemble, test=test), estimate, losses, models)

    def fold_score(self, recipe: str, fold: int) -> float | None:
        """A quick figure for the progress display."""
        rows = np.flatnonzero(self._problem.folds.fold == fold)
        some = slice(None, None, 1 + len(rows) * self._width // MOST_FOLD_CELLS)
        return quick_score(self._folder.load_result(recipe, fold).valid[some], self._all.take(rows[some]))

    def could_help(self, recipe: Recipe, folds: int, ensemble: Ensemble) -> bool:
        """Whether a little of the recipe improves the ensemble, on the first `folds`."""
        shared = self._problem.folds.fold[ensemble.rows] < folds
        rows, blended = ensemble.rows[shared], ensemble.nested[shared]
        evidence, predictions = self._all.take(rows), self._out_of_fold(Member((recipe,), folds, ()), rows)
        predictions = sharpen(predictions, own_exponent(predictions, evidence), evidence.task.class_counts)
        return evidence.loss(blended + TRIAL_WEIGHT * (predictions - blended)) < evidence.loss(blended)

    def appraise(self, recipes: list[Recipe], folds: int) -> dict[str, Appraisal]:
        """How each recipe does on the first `folds`, alone and beside the others."""
        members = [Member((recipe,), folds, ()) for recipe in recipes]
        rows = self._rows(folds, self._usable(members))
        rows = rows[:: 1 + len(rows) * self._width // MOST_APPRAISED_CELLS]
        evidence, counts = self._all.take(rows), self._problem.task.class_counts
        predictions = [self._out_of_fold(member, rows) for member in members]
        predictions = [sharpen(each, own_exponent(each, evidence), counts) for each in predictions]
        weights = greedy_weights(np.stack(predictions), evidence, np.arange(len(rows)))
        constant = np.broadcast_to(self._prior, predictions[0].shape)
        return {
            recipe.name: Appraisal(evidence.loss(each), evidence.clearly_better(each, constant, SKILL_ERRORS), weight)
            for recipe, each, weight in zip(recipes, predictions, weights.tolist(), strict=True)
        }

    def _usable(self, roster: list[Member]) -> np.ndarray:
        """A row counts if any model could read it, as a test row with a damaged picture would."""
        usable = self._all.weight > 0
        if self._width > WIDE:
            most = max(MOST_FOLD_CELLS / self._width, FEWEST_FOLD_ROWS)
            usable &= np.random.default_rng(0).random(len(usable)) < most / (self._problem.folds.fold == 0).sum()
        views = {recipe.view for member in roster for recipe in member.recipes if recipe.view}
        broken = [self._folder.load_notes(view).broken for view in views]
        if not broken or any(each is None for each in broken):
            return usable
        return usable & ~np.all(np.array(broken), axis=0)[: len(usable)]

    @cached_property
    def _prior(self) -> np.ndarray:
        """The best constant answer, by the first fold's training rows."""
        return self._all.take(np.flatnonzero(self._problem.folds.trains[0])).prior()

    def _rows(self, folds: int, usable: np.ndarray) -> np.ndarray:
        fold = self._problem.folds.fold
        return np.flatnonzero(usable & (fold >= 0) & (fold < folds))

    def _out_of_fold(self, member: Member, rows: np.ndarray) -> np.ndarray:
        fold_of = self._problem.folds.fold
        predictions = np.empty((len(rows), self._width), np.float32)
        for fold in np.unique(fold_of[rows]):
            inside = fold_of[rows] == fold
            places = np.searchsorted(np.flatnonzero(fold_of == fold), rows[inside])
            results = [self._folder.load_result(recipe.name, fold) for recipe in member.recipes]
            predictions[inside] = np.mean([result.valid[places] for result in results], axis=0)
        return predictions

    def _test_predictions(self, unit: Contribution) -> np.ndarray:
        return np.asarray(self._folder.load_result(unit.recipe, unit.fold).test)

    def _assess(self, member: Member, usable: np.ndarray) -> _Assessed:
        key = (member.contributions, member.folds, int(usable.sum()))
        if key not in self._assessed:
            rows = self._rows(member.folds, usable)
            evidence, predictions = self._all.take(rows), self._out_of_fold(member, rows)
            exponent = own_exponent(predictions, evidence)
            predictions = sharpen(predictions, exponent, evidence.task.class_counts)
            cv = evidence.score(nested_answers(predictions, evidence))
            self._assessed[key] = _Assessed(exponent, _finite(cv), evidence.loss(predictions), len(rows))
        return self._assessed[key]

    def _record(self, member: Member, cv: float | None, rows: int, weight: float) -> ModelRecord:
        key = (member.contributions, member.folds)
        if key not in self._efforts:
            units = {(part.recipe, part.fold) for part in member.contributions}
            units |= {(recipe.name, fold) for recipe in member.recipes for fold in range(member.folds)}
            results = [self._folder.load_result(*unit) for unit in units]
            seconds = sum(result.seconds * result.threads for result in results)
            # One slow fold of many, as a first fold with its imports is, does not mark a model.
            cut_short = 2 * sum(result.cut_short for result in results) >= len(results)
            self._efforts[key] = round(seconds, 2), cut_short, furthest(result.coverage for result in results)
        seconds, cut_short, coverage = self._efforts[key]
        return ModelRecord(
            member.name, member.recipes[0].family, cv, member.folds, rows, seconds, weight, cut_short, coverage
        )

    def _admitted(self, roster: list[Member], usable: np.ndarray) -> list[Member]:
        """A model trained on pseudo-labels must beat its teacher by more than the noise."""
        by_name = {member.name: member for member in roster}

        def earns_place(member: Member) -> bool:
            if (teacher := by_name.get(member.recipes[0].teacher or "")) is None:
                return True
            rows = self._rows(min(member.folds, teacher.folds), usable)
            return self._all.take(rows).clearly_better(
                self._out_of_fold(member, rows), self._out_of_fold(teacher, rows)
            )

        return list(filter(earns_place, roster))

    def _best_blend(
        self, roster: list[Member], assessed: dict[str, _Assessed], usable: np.ndarray
    ) -> tuple[list[Member], np.ndarray, Judged]:
        """Blend the models that ran the most folds, then let those that ran fewer in where they help on those rows.

        The earlier blend joins them as one model, so that it keeps what it learned from all its rows.
        """
        best: tuple[list[Member], np.ndarray, Judged] | None = None
        counts, blended_folds = self._problem.task.class_counts, math.inf
        for folds in sorted({member.folds for member in roster}, reverse=True):
            rows = self._rows(folds, usable)
            members = [member for member in roster if folds <= member.folds < blended_folds]
            room = max(MOST_BLENDED_CELLS // (len(rows) * self._width), 2)
            members = sorted(members, key=lambda member: assessed[member.name].loss)[:room]
            earlier = [best[2].nested[np.isin(best[1], rows)]] if best else []
            own = [sharpen(self._out_of_fold(each, rows), assessed[each.name].exponent, counts) for each in members]
            evidence = self._all.take(rows)
            blend, nested = fit_blend(np.stack(earlier + own), evidence)
            if best is None:
                best, blended_folds = (members, rows, Judged(blend, nested)), folds
            elif evidence.clearly_better(nested, earlier[0], errors=0.5):
                best, blended_folds = (best[0] + members, rows, Judged(blend.on_top_of(best[2].blend), nested)), folds
        assert best is not None
        return best

    def _estimate(self, nested: np.ndarray, rows: np.ndarray) -> Estimate:
        evidence = self._all.take(rows)
        answers = nested_answers(nested, evidence)

        def scored(some: np.ndarray, weight: np.ndarray) -> float:
            subset = Answers(answers.values[some], answers.choices[some])
            return replace(evidence, weight=weight).take(some).score(subset)

        folds = self._problem.folds.fold[rows]
        return Estimate(
            _finite(scored(np.arange(len(rows)), evidence.weight)),
            _finite(scored(np.arange(len(rows)), self._problem.weight[rows])),
            *spread_of(lambda some: scored(some, evidence.weight), folds, evidence.parts),
            len(rows),
            len(np.unique(folds)),
            self._baseline(rows),
        )

    def _baseline(self, rows: np.ndarray) -> float | None:
        if len(rows) not in self._baselines:
            evidence = self._all.take(rows)
            constant = np.broadcast_to(self._prior, (len(rows), self._width))
            self._baselines[len(rows)] = quick_score(constant, evidence)
        return self._baselines[len(rows)]


def _finite(value: float) -> float | None:
    return value if np.isfinite(value) else None
