"""Validation rows with their true regions and the blend's, where the answers are regions."""

from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from medalist import storage
from medalist.engine.blending.fields import HeldOut
from medalist.features.view import find_view
from medalist.metrics.regions import find_kind
from medalist.report.figures import Axis, Histogram, histogram
from medalist.report.stored import NO_CACHE, NO_MODEL, StoredRun, Unavailable

SHOWN_ROWS = 12


class Example(NamedTuple):
    row: int
    """Counted from 1."""
    score: float
    truth: Markup
    answer: Markup


class Examples(NamedTuple):
    title: str
    note: str
    examples: list[Example]


def row_scores(run: StoredRun) -> Histogram:
    if not run.record.models:
        raise Unavailable(NO_MODEL)
    return histogram(Axis(run.task.metric), run.folder.load_ensemble().nested.mean(1), 20)


def examples(run: StoredRun) -> list[Examples]:
    form, truth, folder = run.schema.regions, run.problem.regions, run.folder
    assert form and truth
    if not run.record.models:
        raise Unavailable(NO_MODEL)
    if not folder.cached((spec := find_view(find_kind(form.kind).view)).name).exists():
        raise Unavailable(NO_CACHE)
    canvas, ensemble = storage.load(folder.cached(spec.name), spec.load_view_type()), folder.load_ensemble()
    held_out = HeldOut.stored(folder, run.problem.folds.fold, canvas, ensemble.members)
    scores = ensemble.nested.mean(1)
    ranked = np.argsort(scores, kind="stable")

    def example(at: int) -> Example:
        [(_, fields)], row = held_out.chunks(ensemble.rows[[at]]), int(ensemble.rows[at])
        field = np.array(ensemble.blend.weights, np.float32) @ fields
        return Example(row + 1, float(scores[at]), *canvas.marked(row, field, ensemble.region_rules, truth))

    spread = ranked[np.unique(np.linspace(0, len(ranked) - 1, SHOWN_ROWS).astype(np.int64))[::-1]]
    return [
        Examples("Validation rows", "From the best score to the worst.", list(map(example, spread))),
        Examples("Worst validation rows", "Look for wrong labels.", list(map(example, ranked[:SHOWN_ROWS]))),
    ]
