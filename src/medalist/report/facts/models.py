"""How each model scored, how it learned, and what it leaned on."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec import structs

from medalist.engine.folder.record import ModelRecord
from medalist.metrics.registry import find_metric
from medalist.report.figures import Axis, Bar, Plot, Series
from medalist.report.stored import NO_MODEL, StoredRun, Unavailable
from medalist.report.wording import percent

MOST_SHARES = 4
MOST_CURVES = 3
EXAMINED_MODELS = 12
MOST_IMPORTANT = 15


class Curve(NamedTuple):
    model: str
    chose_length: bool
    plots: list[Plot]


def leaderboard(run: StoredRun) -> list[ModelRecord]:
    """Best first."""
    if not run.record.models:
        raise Unavailable(NO_MODEL)
    sign = -1 if run.record.higher_is_better else 1
    return sorted(run.record.models, key=lambda model: np.inf if model.cv is None else sign * model.cv)


def blend_shares(run: StoredRun) -> list[Bar]:
    return [Bar(model.name, model.weight, percent(model.weight)) for model in run.blended[:MOST_SHARES] if model.weight]


def progress(run: StoredRun) -> Plot | None:
    # A score on fewer rows, from before the first model had run all its folds, does not compare with the rest.
    timeline = [moment for moment in run.record.timeline if moment.rows >= run.record.cv_rows]
    moments = [(moment.seconds, moment.cv) for moment in timeline if moment.cv is not None]
    if not moments:
        return None
    seconds, scores = np.array(moments).T
    # A submission stands until the next replaces it.
    steps = np.append(seconds.repeat(2)[1:], max(run.record.seconds, seconds[-1])), scores.repeat(2)
    series = [Series("", *steps), Series("", seconds, scores, "dots")]
    return Plot(Axis("seconds since the start"), Axis(run.record.metric), series)


def curves(run: StoredRun) -> list[Curve]:
    """Of the first fold of the heaviest models that have one."""
    found = []
    for model in run.blended[:EXAMINED_MODELS]:
        for result in run.results(model)[:1]:
            if len(result.curve) > 1:
                figures = np.array(list(map(structs.astuple, result.curve)), np.float64).T
                plots = [_curve_plot(_loss(run), figures[0], figures[1], figures[2])]
                if run.task.metric != "logloss" and np.isfinite(figures[4]).any():
                    plots.append(_curve_plot(_metric(run), figures[0], figures[3], figures[4]))
                found.append(Curve(model.name, bool(result.chosen), plots))
    return found[:MOST_CURVES]


def importance_shares(run: StoredRun) -> dict[str, float]:
    """By the user's column, largest first: the mean over the models that measure it, by their blend weights."""
    totals: Counter[str] = Counter()
    for model in run.blended[:EXAMINED_MODELS]:
        for result in run.results(model):
            # A model outside the blend counts only where none inside it measures importance.
            weight = (model.weight + 1e-6) / model.folds
            totals.update({name: weight * share for name, share in result.importance.items()})
    total = sum(totals.values())
    return {name: share / total for name, share in totals.most_common() if share > 0}


def importance(run: StoredRun) -> list[Bar]:
    return [Bar(name, share, percent(share)) for name, share in importance_shares(run).items()][:MOST_IMPORTANT]


def _curve_plot(title: str, steps: np.ndarray, train: np.ndarray, valid: np.ndarray) -> Plot:
    series = [Series("train", steps, train), Series("validation", steps, valid, colour="c1")]
    return Plot(Axis("step"), Axis(title), series)


def _loss(run: StoredRun) -> str:
    if all(run.task.class_counts):
        return "log loss"
    return f"{find_metric(run.task.metric).loss} error of the standardised target"


def _metric(run: StoredRun) -> str:
    return run.task.metric + f" of {run.task.heads[0].name}" * (len(run.task.heads) > 1)
