"""The blender of a run whose answers are regions."""

from functools import cached_property

import numpy as np
import polars as pl
from msgspec import structs

from medalist import storage
from medalist.competition.schema import Rows, Schema
from medalist.competition.targets.regions import CellsModule
from medalist.engine.blending.blender import Blender, BlendResult
from medalist.engine.blending.estimate import Estimate, spread_of
from medalist.engine.blending.fields import HeldOut, blended_cells
from medalist.engine.folder.record import Ensemble, Member, Problem
from medalist.engine.folder.store import RunFolder
from medalist.ensemble.blend import Blend
from medalist.ensemble.regions import best_rules, field_weights, nested_scores
from medalist.features.view import find_view
from medalist.metrics.regions import Canvas, RegionForm, find_kind
from medalist.metrics.registry import find_metric
from medalist.registry import imported

MOST_JUDGED_ROWS = 20_000
GLANCE_SECONDS = 0.1
"""The scheduler waits for a fold's score, so that rests on as many rows as take this long."""


class RegionBlender(Blender):
    def __init__(self, folder: RunFolder, problem: Problem, form: RegionForm, subjects: pl.Series) -> None:
        """`subjects` are the cells, of training and test rows, that the answers are regions of."""
        count = len(problem.targets)
        super().__init__(folder, problem, np.empty((len(subjects), 0), np.float32), np.ones(count), None)
        assert problem.regions
        self._form, self._truth, self._kind = form, problem.regions, find_kind(form.kind)
        self._spelling: CellsModule = imported(self._kind.cells)
        self._subjects, self._score = subjects, find_metric(problem.task.metric).function
        self._alone: dict[tuple[object, ...], np.ndarray] = {}

    def blend(self, roster: list[Member]) -> BlendResult:
        """With an empty roster, the answers that need no model."""
        count, nothing = len(self._problem.targets), np.empty(0, np.int64)
        ensemble = Ensemble([], [], Blend([], 1, None, []), nothing, nothing, nothing, self._shift)
        if not roster:
            cells = [self._spelling.plain(self._form, self._subjects[count:])] * self._truth.heads
            return BlendResult(roster, ensemble, Estimate(), nothing, [], cells)
        rows = self._rows(min(member.folds for member in roster), self._usable(roster))
        rows = rows[:: 1 + len(rows) // MOST_JUDGED_ROWS]
        weight, parts = self._problem.weight[rows], self._problem.folds.parts[rows]
        alone = [self._scores_alone(member, rows) for member in roster]
        weights, scores = self._blended_scores(roster, rows) if len(roster) > 1 else (np.ones(1), alone[0])
        nested = nested_scores(scores, weight, parts)
        ensemble = structs.replace(
            ensemble,
            members=roster,
            exponents=[1.0] * len(roster),
            blend=Blend(weights.tolist(), 1, None, []),
            rows=rows,
            nested=nested,
            region_rules=[self._canvas.rules[at] for at in best_rules(scores, weight)],
        )
        models = [
            self._record(member, _mean(nested_scores(own, weight, parts), weight), len(rows), share)
            for member, own, share in zip(roster, alone, weights.tolist(), strict=True)
        ]
        test = count + np.arange(self._problem.test_count)
        cells = blended_cells(ensemble, self._test_predictions, self._canvas, test)
        return BlendResult(roster, ensemble, self._estimate(nested, rows), (1 - nested.mean(1)) * weight, models, cells)

    def fold_score(self, recipe: str, fold: int) -> float | None:
        rows = np.flatnonzero(self._problem.folds.fold == fold)
        rows = rows[:: 1 + int(len(rows) * self._form.seconds_a_row / GLANCE_SECONDS)]
        field = self._folder.load_result(recipe, fold).valid
        held_out = HeldOut(self._problem.folds.fold, self._canvas, [[{fold: field}]])
        return float(self._scores(held_out, np.ones(1), rows)[..., 0].mean())

    @cached_property
    def _canvas(self) -> Canvas:
        folder, spec = self._folder, find_view(self._kind.view)
        if folder.cached(spec.name).exists():
            return storage.load(folder.cached(spec.name), spec.load_view_type())
        # A run that resumes with its cache deleted may have no unit left that would build the view again.
        _, rows = storage.load(folder.cached("rows"), tuple[Schema, Rows])
        return spec.load().transform(folder.load_view_state(spec.name), rows)

    @cached_property
    def _plain_scores(self) -> np.ndarray:
        return self._score(*self._spelling.plain_overlaps(self._subjects[: len(self._problem.targets)], self._truth))

    def _held_out(self, members: list[Member]) -> HeldOut:
        return HeldOut.stored(self._folder, self._problem.folds.fold, self._canvas, members)

    def _scores(self, held_out: HeldOut, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(rows, heads, rules)."""
        overlaps = [
            self._canvas.overlaps(some, weights @ fields, self._truth) for some, fields in held_out.chunks(rows)
        ]
        return np.asarray(self._score(*np.concatenate(overlaps, axis=1)), np.float32)

    def _scores_alone(self, member: Member, rows: np.ndarray) -> np.ndarray:
        key = (member.contributions, rows.tobytes())
        if key not in self._alone:
            self._alone[key] = self._scores(self._held_out([member]), np.ones(1, np.float32), rows)
        return self._alone[key]

    def _blended_scores(self, roster: list[Member], rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The blend's weights, and each row's scores by weights that never saw its part."""
        held_out, parts = self._held_out(roster), self._problem.folds.parts[rows]
        insides = parts == np.unique(parts)[:, None]
        products = np.zeros((len(insides), len(roster), len(roster)))
        for own, inside in zip(products, insides, strict=True):
            for some, fields in held_out.chunks(rows[inside]):
                errors = np.stack([self._canvas.errors(some, field, self._truth) for field in fields])
                own += errors @ errors.T
        scores = np.empty((len(rows), self._truth.heads, len(self._canvas.rules)), np.float32)
        even = np.full(len(roster), 1 / len(roster), np.float32)
        for own, inside in zip(products, insides, strict=True):
            weights = field_weights(products.sum(0) - own) if len(insides) > 1 else even
            scores[inside] = self._scores(held_out, weights, rows[inside])
        return field_weights(products.sum(0)), scores

    def _estimate(self, nested: np.ndarray, rows: np.ndarray) -> Estimate:
        weight, folds = self._problem.weight[rows], self._problem.folds
        cv = _mean(nested, weight)
        spread = spread_of(lambda some: _mean(nested[some], weight[some]), folds.fold[rows], folds.parts[rows])
        return Estimate(
            cv, cv, *spread, len(rows), len(np.unique(folds.fold[rows])), _mean(self._plain_scores[rows], weight)
        )


def _mean(scores: np.ndarray, weight: np.ndarray) -> float:
    return float(np.average(scores.mean(1), weights=weight))
