"""The task and its metric, and the targets as numbers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from medalist.competition.options import Options
from medalist.competition.targets.choice import UNPLACED_MASKS, Targets, match_classes, refuse_out_of_scope
from medalist.competition.targets.event import with_events_last
from medalist.competition.targets.labels import (
    class_indices,
    class_labels,
    finite_numbers,
    has_label,
    hot_indices,
    in_natural_order,
    is_label_set,
    is_one_hot,
    known_indices,
    not_numbers,
)
from medalist.competition.targets.metric_guess import MOST_GUESSED_CLASSES, guess_metric, metric_as_meant
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files import limits
from medalist.files.names import listing
from medalist.files.tables import Table
from medalist.metrics.registry import Metric, find_metric
from medalist.metrics.task import Head, Task


@dataclass(frozen=True)
class Labelled:
    task: Task
    targets: np.ndarray
    """For every row of train; NaN where it has none."""
    decisions: list[Decision]


def read_task(train: Table, sample: Table | None, targets: Targets, options: Options) -> Labelled:
    metric_name = options.metric
    cells = [train.text(name) for name in targets.names]
    shown = sample.text(targets.answer_columns[0]).drop_nulls().unique() if sample else pl.Series(dtype=pl.String)
    metric = find_metric(metric_name) if metric_name else None
    for column in cells:
        _refuse_unanswerable(column, train.label)
    label_set = len(cells) == 1 and is_label_set(cells[0], shown)
    one_hot = is_one_hot(cells) and (metric is None or metric.name == "logloss")
    if metric is None:
        name, reason = guess_metric(cells, shown, targets.by_class or one_hot, label_set)
        metric, decision = find_metric(name), Decision("metric", name, f"{reason}; confirm it with --metric", True)
    else:
        metric, decision = metric_as_meant(metric, cells, targets.by_class, label_set)
    if metric.wants == "number" and (label_set or targets.by_class):
        raise InputError(f"--metric: {metric.name} scores numbers, but {cells[0].name!r} holds classes. Try logloss.")
    if label_set:
        heads, values = _label_set_heads(cells[0], train.label)
    elif one_hot:
        heads, values = [Head(targets.names[0], targets.names)], [hot_indices(cells)]
    elif metric.wants == "number":
        heads = [Head(column.name) for column in cells]
        values = [_number_target(column, metric, train.label) for column in cells]
    else:
        class_columns = targets.answer_columns if targets.by_class and sample and sample.format.header else ()
        encoded = [_class_target(column, metric, class_columns, train.label) for column in cells]
        heads, values = [head for head, _ in encoded], [value for _, value in encoded]
        if sample and not targets.by_class and metric.wants == "probability":
            _refuse_fractions(heads, metric, train.label)
    task = Task(tuple(heads), metric.name, label_set)
    origin = "the metric and the target's values" if metric_name else "the target's values and the sample"
    decisions = [Decision("task", _describe(task), f"from {origin}"), decision]
    task, matrix, events = with_events_last(task, np.column_stack(values), train, sample, targets, options.positive)
    return Labelled(task, matrix, decisions + events)


def encode_targets(table: Table, names: tuple[str, ...], task: Task) -> np.ndarray:
    """Another table's targets, as the heads of a task that is already known. NaN where blank."""
    if not task.label_set and len(names) == len(task.heads):
        for column, head in zip(map(table.text, names), task.heads, strict=True):
            if not head.classes:
                _number_target(column, find_metric(task.metric), table.label)
                continue
            labels = class_labels(column)
            if len(unknown := labels.filter(np.isnan(known_indices(labels, head.classes))).drop_nulls()):
                raise InputError(f"{table.label}: has the label {unknown[0]!r}, which train lacks. Respell or drop it.")
    return readable_targets(table, names, task)


def readable_targets(table: Table, names: tuple[str, ...], task: Task) -> np.ndarray:
    """As `encode_targets`, but NaN too where a cell is no number, or none of the classes."""
    cells = [table.text(name) for name in names]
    if task.label_set:
        return np.column_stack([has_label(cells[0], head.name) for head in task.heads])
    if len(cells) > len(task.heads):
        return hot_indices(cells)[:, None]
    heads = zip(cells, task.heads, strict=True)
    return np.column_stack(
        [known_indices(own, head.classes) if head.classes else finite_numbers(own) for own, head in heads]
    )


def _refuse_fractions(heads: list[Head], metric: Metric, label: str) -> None:
    for head in heads:
        if len(head.classes) > 2 and (finite_numbers(pl.Series(head.classes)) % 1 > 0).any():
            raise InputError(
                f"{label}: {metric.name} scores classes, but {head.name!r} holds fractions. "
                "Round them to 0 and 1 as the leaderboard does, or learn them as they are with --metric rmse."
            )


def _refuse_unanswerable(cells: pl.Series, label: str) -> None:
    distinct = cells.drop_nulls().unique()
    if distinct.is_empty():
        raise InputError(f"{label}: the target {cells.name!r} is blank in every row. Name another with --target.")
    if len(distinct) < 0.5 * (len(cells) - cells.null_count()) or len(distinct) < 10:
        return
    tokens = distinct.str.split(" ").explode()
    varied = tokens.n_unique() > 0.3 * len(distinct)
    if varied and distinct.str.contains(r"^(?:[0-9]+ [0-9]+ ?){3,}$").sum() > 0.5 * len(distinct):
        raise refuse_out_of_scope(label, cells.name, UNPLACED_MASKS)
    if varied and distinct.str.contains(r"^[\[(]*(?:-?[0-9.]+[, ]+){3}[0-9.]+").sum() > 0.5 * len(distinct):
        raise refuse_out_of_scope(label, cells.name, "bounding boxes")
    wordy = len(tokens) > 3 * len(distinct) or distinct.str.len_bytes().sum() > 30 * len(distinct)
    open_ended = len(distinct) > (20 if wordy else max(1000, 0.8 * len(cells)))
    if open_ended and not_numbers(distinct).sum() > 0.5 * len(distinct) and not is_label_set(cells, distinct[:0]):
        raise refuse_out_of_scope(label, cells.name, "free text")


def _number_target(cells: pl.Series, metric: Metric, label: str) -> np.ndarray:
    if (wrong := not_numbers(cells)).any():
        row = wrong.arg_true()[0]
        raise InputError(
            f"{label}, row {row + 1}: the target {cells.name!r} is {cells[row][:40]!r}, but {metric.name} scores "
            "numbers. Correct the cell, or choose a metric for classes with --metric."
        )
    numbers = finite_numbers(cells)
    if metric.name == "rmsle" and (numbers < 0).any():
        row = int(np.argmax(numbers < 0))
        raise InputError(f"{label}, row {row + 1}: rmsle cannot score the negative {cells[row]}. Try --metric rmse.")
    return numbers


def _class_target(
    cells: pl.Series, metric: Metric, class_columns: tuple[str, ...], label: str
) -> tuple[Head, np.ndarray]:
    labels = class_labels(cells)
    classes = labels.drop_nulls().unique().to_list()
    remedy = "For a quantity, choose a metric for numbers, such as --metric rmse."
    limits.require_within(limits.CLASSES, len(classes), label, f"classes in {cells.name!r}", remedy)
    if len(classes) > MOST_GUESSED_CLASSES and (finite_numbers(labels) % 1 > 0).any():
        raise InputError(f"{label}: {metric.name} scores classes, but {cells.name!r} holds fractions. {remedy}")
    if len(classes) < 2:
        raise InputError(f"{label}: the target {cells.name!r} has only one class. Name another with --target.")
    matches = match_classes(class_columns, classes)
    ordered = in_natural_order(classes + [name for name in class_columns if name not in matches])
    return Head(cells.name, ordered, metric.wants == "ordinal"), class_indices(labels, ordered)


def _label_set_heads(cells: pl.Series, label: str) -> tuple[list[Head], list[np.ndarray]]:
    names = in_natural_order([name for name in cells.str.split(" ").explode().unique() if name])
    limits.require_within(limits.CLASSES, len(names), label, f"labels in {cells.name!r}", "Keep the commonest.")
    return [Head(name, ("0", "1")) for name in names], [has_label(cells, name) for name in names]


def _describe(task: Task) -> str:
    head = task.heads[0]
    if task.label_set:
        return f"a set among {len(task.heads)} labels"
    each = (
        f"{len(head.classes)} {'ordered ' * head.ordinal}classes ({listing(head.classes, 4)})"
        if head.classes
        else "a number"
    )
    return each if len(task.heads) == 1 else f"{len(task.heads)} targets, the first of them {each}"
