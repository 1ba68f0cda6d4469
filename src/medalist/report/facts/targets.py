"""How the targets are distributed, and how to name them."""

from typing import NamedTuple

import numpy as np

from medalist.metrics.task import Task, known_rows
from medalist.report.figures import Axis, Bar, Histogram, histogram
from medalist.report.stored import StoredRun
from medalist.report.wording import cell, number, percent

MOST_HEADS = 4
MOST_BARS = 12


class Distribution(NamedTuple):
    title: str
    note: str
    bars: list[Bar]
    histogram: Histogram | None = None


def target_axis(run: StoredRun, head: int, title: str) -> Axis:
    """For values in the units in which they were learned."""
    shift, centre = run.problem.space.shifts[head], run.problem.space.centres[head]
    if shift is not None:
        return Axis(f"{title} (log scale)", shift)
    return Axis(f"{title} {'−' if centre > 0 else '+'} {abs(centre):,.10g}" if centre else title)


def spell_targets(task: Task, values: np.ndarray) -> str:
    """One row's targets, given as a class's index or a number for each head."""
    if task.is_multi_label:
        return cell(
            ", ".join(head.name for head, value in zip(task.heads, values, strict=True) if value > 0) or "none", 120
        )
    spelt = [
        "blank" if np.isnan(value) else cell(head.classes[int(value)]) if head.classes else number(value)
        for head, value in zip(task.heads[:MOST_HEADS], values, strict=False)
    ]
    return " · ".join(spelt) + " …" * (len(task.heads) > MOST_HEADS)


def distributions(run: StoredRun) -> list[Distribution]:
    heads, targets = run.task.heads, run.problem.targets
    if run.task.is_multi_label:
        note = f"{len(heads)} labels, {np.nansum(targets, 1).mean():.2g} a row on average."
        return [_counted("Labels", note, [head.name for head in heads], np.nansum(targets, 0), len(targets))]
    found = []
    for at, head in enumerate(heads[:MOST_HEADS]):
        title = f"Target: {head.name}" + f" ({at + 1} of {len(heads)})" * (len(heads) > 1)
        rows = known_rows(targets[:, at])
        if not len(truth := targets[rows, at]):
            continue
        if head.classes:
            counts = np.bincount(truth.astype(np.int64), minlength=len(head.classes))
            note = f"{len(counts)} {'ordered ' * head.ordinal}classes."
            found.append(_counted(title, note, list(head.classes), counts, len(truth)))
        else:
            low, median, high = map(number, np.quantile(truth, [0, 0.5, 1]))
            figure = histogram(target_axis(run, at, head.name), run.problem.space.learned(targets)[rows, at])
            found.append(Distribution(title, f"From {low} to {high}, with a median of {median}.", [], figure))
    return found


def _counted(title: str, note: str, names: list[str], counts: np.ndarray, rows: int) -> Distribution:
    shown = np.arange(len(counts))
    if len(counts) > MOST_BARS:
        shown = np.argsort(-counts, kind="stable")[:MOST_BARS]
        rarest = cell(names[counts.argmin()])
        note += f" These are the {MOST_BARS} commonest; the rarest, {rarest}, has {counts.min():,.0f}."
    bars = [Bar(names[at], counts[at], f"{counts[at]:,.0f} · {percent(counts[at] / rows)}") for at in shown]
    return Distribution(title, note, bars)
