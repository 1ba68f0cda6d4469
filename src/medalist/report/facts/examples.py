"""Rows shown as they are: a gallery, and the rows that the blend got most wrong."""

from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from medalist.metrics.task import head_slices
from medalist.report.facts.models import importance_shares
from medalist.report.facts.targets import spell_targets
from medalist.report.stored import StoredRun, Unavailable, sample
from medalist.report.wording import cell, percent

GALLERY_PICTURES = 40
WORST_PICTURES = 20
WORST_ROWS = 12
MOST_FIELDS = 6
LONGEST_TEXT = 400


class Mistake(NamedTuple):
    row: int
    """Counted from 1."""
    truth: str
    answer: str
    confidence: str
    cells: list[str]
    picture: Markup | None


class Worst(NamedTuple):
    fields: list[tuple[str, str]]
    """The name and kind of each cell."""
    mistakes: list[Mistake]


def gallery(run: StoredRun) -> list[tuple[str, Markup | None]]:
    """Training pictures with their targets, spread over the first target's range or classes."""
    if run.pictures is None and run.schema.special:
        raise Unavailable("the examples are not in this folder's cache/: it was deleted, or no model here read them.")
    if run.pictures is None:
        return []
    rows = np.flatnonzero(~np.isnan(run.problem.targets[:, 0]))
    rows = rows[sample(len(rows), 50 * GALLERY_PICTURES)]
    rows = rows[np.argsort(run.problem.targets[rows, 0], kind="stable")]
    shown = min(len(rows), GALLERY_PICTURES)
    if classes := run.task.heads[0].classes:
        groups = np.split(rows, np.flatnonzero(np.diff(run.problem.targets[rows, 0])) + 1)
        rows = np.concatenate([group[: max(shown // len(classes), 1)] for group in groups])
    rows = rows[np.linspace(0, len(rows) - 1, min(shown, len(rows))).astype(np.int64)]
    return [(spell_targets(run.task, run.problem.targets[row]), _picture(run, row)) for row in rows.tolist()]


def worst(run: StoredRun) -> Worst:
    validated, task = run.validated, run.task
    shares = importance_shares(run)
    # The id, so that the row can be found; then texts; then what the models leaned on.
    ranked = sorted(run.columns, key=lambda each: (each.kind != "id", each.kind != "text", -shares.get(each.name, 0)))
    columns = ranked[:MOST_FIELDS]
    losses = validated.evidence.row_losses(validated.predictions)
    firsts = [part.start for part in head_slices(task.class_counts)]
    has_classes = [bool(head.classes) for head in task.heads]
    mistakes = []
    for at in np.argsort(-losses, kind="stable")[: WORST_ROWS if run.pictures is None else WORST_PICTURES]:
        row, values, choices = int(validated.rows[at]), validated.answers.values[at], validated.answers.choices[at]
        mistakes.append(
            Mistake(
                row + 1,
                spell_targets(task, run.problem.targets[row]),
                spell_targets(task, np.where(has_classes, choices, values[firsts])),
                percent(values[choices[0]]) if len(task.heads) == 1 and task.class_counts[0] else "",
                [cell(run.columns[column][row], LONGEST_TEXT if column.kind == "text" else 40) for column in columns],
                _picture(run, row),
            )
        )
    return Worst([(column.name, column.kind) for column in columns], mistakes)


def _picture(run: StoredRun, row: int) -> Markup | None:
    return None if run.pictures is None else run.pictures.markup(row)
