"""The task and its metric, and the targets as numbers."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from medalist.competition import limits
from medalist.competition.names import folded, listing, plain
from medalist.competition.numbers import MISSING, as_key, as_number
from medalist.competition.schema import Decision
from medalist.competition.tables import Table
from medalist.competition.targets import Targets, match_classes, refuse_out_of_scope
from medalist.errors import InputError
from medalist.metrics.registry import Metric, find_metric
from medalist.metrics.task import Head, Task

MOST_GUESSED_CLASSES = 20
_SCALES = [
    ("very low", "low", "medium", "moderate", "high", "very high"),
    ("very bad", "bad", "poor", "fair", "average", "good", "very good", "excellent"),
    ("none", "mild", "moderate", "severe"),
    ("small", "medium", "large"),
]


@dataclass(frozen=True)
class Labelled:
    task: Task
    targets: np.ndarray
    """For every row of train; NaN where it has none."""
    decisions: list[Decision]


def read_task(train: Table, sample: Table | None, targets: Targets, metric_name: str | None) -> Labelled:
    cells = [train.text(name) for name in targets.names]
    shown = sample.text(targets.answer_columns[0]).drop_nulls().unique() if sample else pl.Series(dtype=pl.String)
    metric = find_metric(metric_name) if metric_name else None
    for column in cells:
        _refuse_unanswerable(column, train.label)
    label_set = len(cells) == 1 and _is_label_set(cells[0], shown)
    one_hot = _is_one_hot(cells) and (metric is None or metric.name == "logloss")
    if metric is None:
        name, reason = _guess_metric(cells, shown, targets.by_class or one_hot, label_set)
        metric, decision = find_metric(name), Decision("metric", name, f"{reason}; confirm it with --metric", True)
    else:
        decision = Decision("metric", metric.name, "as told")
    if metric.wants == "number" and (label_set or targets.by_class):
        raise InputError(f"--metric: {metric.name} scores numbers, but {cells[0].name!r} holds classes. Try logloss.")
    if label_set:
        heads, values = _label_set_heads(cells[0], train.label)
    elif one_hot:
        matrix = np.column_stack([_numbers(column) for column in cells])
        heads, values = [Head(targets.names[0], targets.names)], [matrix.argmax(1).astype(np.float64)]
    elif metric.wants == "number":
        heads = [Head(column.name) for column in cells]
        values = [_number_target(column, metric, train.label) for column in cells]
    else:
        class_columns = targets.answer_columns if targets.by_class and sample and sample.format.header else ()
        encoded = [_class_target(column, metric, class_columns, train.label) for column in cells]
        heads, values = [head for head, _ in encoded], [value for _, value in encoded]
    task = Task(tuple(heads), metric.name, label_set)
    origin = "the metric and the target's values" if metric_name else "the target's values and the sample"
    return Labelled(task, np.column_stack(values), [Decision("task", _describe(task), f"from {origin}"), decision])


def encode_targets(table: Table, names: tuple[str, ...], task: Task) -> np.ndarray:
    """Another table's targets, as the heads of a task that is already known. NaN where blank."""
    cells = [table.text(name) for name in names]
    if task.label_set:
        return np.column_stack([_has_label(cells[0], head.name) for head in task.heads])
    if len(cells) > len(task.heads):
        return np.column_stack([_numbers(column) for column in cells]).argmax(1)[:, None].astype(np.float64)
    values = []
    for column, head in zip(cells, task.heads, strict=True):
        labels = _labels(column)
        if head.classes and len(unknown := labels.drop_nulls().filter(~labels.drop_nulls().is_in(head.classes))):
            raise InputError(f"{table.label}: has the label {unknown[0]!r}, which train lacks. Respell or drop it.")
        metric = find_metric(task.metric)
        values.append(_indices(labels, head.classes) if head.classes else _number_target(column, metric, table.label))
    return np.column_stack(values)


def ranked_count(shown: pl.Series, classes: list[str] | tuple[str, ...]) -> int:
    """How many space-joined labels each of the sample's cells holds, or 0 if they are not rankings."""
    known = {plain(label) for label in classes}
    cells = [cell.split() for cell in shown.head(50) if plain(cell) not in known]
    labels = [plain(label) in known for cell in cells for label in cell]
    ranks = bool(cells) and min(map(len, cells)) > 1 and sum(labels) >= 0.5 * len(labels)
    return max(map(len, cells)) if ranks else 0


def _numbers(cells: pl.Series) -> np.ndarray:
    return cells.to_frame().select(as_number(pl.first())).to_series().to_numpy()


def _not_numbers(cells: pl.Series) -> pl.Series:
    return (
        cells.is_not_null() & cells.cast(pl.Float64, strict=False).is_null() & ~cells.str.to_lowercase().is_in(MISSING)
    )


def _is_numeric(cells: pl.Series) -> bool:
    return not _not_numbers(cells).any() and bool(np.isfinite(_numbers(cells)).any())


def _refuse_unanswerable(cells: pl.Series, label: str) -> None:
    distinct = cells.drop_nulls().unique()
    if distinct.is_empty():
        raise InputError(f"{label}: the target {cells.name!r} is blank in every row. Name another with --target.")
    if len(distinct) < 0.5 * (len(cells) - cells.null_count()) or len(distinct) < 10:
        return
    tokens = distinct.str.split(" ").explode()
    varied = tokens.n_unique() > 0.3 * len(distinct)
    if varied and distinct.str.contains(r"^(?:[0-9]+ [0-9]+ ?){3,}$").sum() > 0.5 * len(distinct):
        raise refuse_out_of_scope(label, cells.name, "segmentation masks")
    if varied and distinct.str.contains(r"^[\[(]*(?:-?[0-9.]+[, ]+){3}[0-9.]+").sum() > 0.5 * len(distinct):
        raise refuse_out_of_scope(label, cells.name, "bounding boxes")
    wordy = len(tokens) > 3 * len(distinct) or distinct.str.len_bytes().sum() > 30 * len(distinct)
    open_ended = len(distinct) > (20 if wordy else max(1000, 0.8 * len(cells)))
    if open_ended and _not_numbers(distinct).sum() > 0.5 * len(distinct) and not _is_label_set(cells, distinct[:0]):
        raise refuse_out_of_scope(label, cells.name, "free text")


def _is_label_set(cells: pl.Series, shown: pl.Series) -> bool:
    """Cells combine a few labels in many ways, as class names with spaces in them do not."""
    distinct = cells.drop_nulls().unique()
    if not distinct.str.contains(" ", literal=True).any():
        return False
    tokens = distinct.str.split(" ").explode().unique()
    alone = tokens.is_in(distinct.implode()).sum() / len(tokens)
    underscored = shown.str.contains("_", literal=True).any() and not tokens.str.contains("_", literal=True).any()
    return not underscored and (alone == 1 or (len(distinct) > 1.5 * len(tokens) and alone >= 0.3))


def _is_one_hot(cells: list[pl.Series]) -> bool:
    if len(cells) < 3:
        return False
    matrix = np.column_stack([_numbers(column) for column in cells])
    return bool(np.isin(matrix, (0, 1)).all() and (matrix.sum(1) == 1).all())


def _guess_metric(cells: list[pl.Series], shown: pl.Series, by_class: bool, label_set: bool) -> tuple[str, str]:
    if by_class:
        return "auc" if label_set else "logloss", "the submission has a column for each class"
    if label_set:
        return "f1-micro", "each row has a set of labels"
    labels = [_labels(column) for column in cells]
    most = max(column.drop_nulls().n_unique() for column in labels)
    if most <= limits.CLASSES and (top := ranked_count(shown, labels[0].drop_nulls().unique().to_list())):
        return f"map@{top}", f"the sample ranks {top} labels a row"
    fractional = bool((_numbers(shown) % 1 > 0).any())
    whole = not any((_numbers(column) % 1 > 0).any() for column in cells)
    if most == 2 and whole:
        if fractional or len(cells) > 1 or (_is_numeric(shown) and not _labels(shown).is_in(labels[0].implode()).all()):
            return "auc", "two classes, and the sample suggests probabilities"
        rarest = labels[0].drop_nulls().unique_counts().to_numpy().min() / len(cells[0])
        if len(shown) == 1 and _is_numeric(shown) and rarest < 0.2:
            return "auc", "two classes, one of them rare; a constant sample fits accuracy too"
        return "accuracy", "two classes, and nothing shows that probabilities are wanted"
    numeric = all(_not_numbers(column.drop_nulls().unique()).sum() <= 0.1 * most for column in cells)
    if numeric and (not whole or fractional or most > min(MOST_GUESSED_CLASSES, len(cells[0]) / 3)):
        return "rmse", "the target is a quantity"
    return "accuracy", f"the target has {most} different labels"


def _number_target(cells: pl.Series, metric: Metric, label: str) -> np.ndarray:
    if (wrong := _not_numbers(cells)).any():
        row = wrong.arg_true()[0]
        raise InputError(
            f"{label}, row {row + 1}: the target {cells.name!r} is {cells[row][:40]!r}, but {metric.name} scores "
            "numbers. Correct the cell, or choose a metric for classes with --metric."
        )
    numbers = _numbers(cells)
    if metric.name == "rmsle" and (numbers < 0).any():
        row = int(np.argmax(numbers < 0))
        raise InputError(f"{label}, row {row + 1}: rmsle cannot score the negative {cells[row]}. Try --metric rmse.")
    return numbers


def _labels(cells: pl.Series) -> pl.Series:
    """One spelling for each class. Among numbers, NA marks a blank; among words it is a word."""
    if _is_numeric(cells):
        spelt = pl.when(as_number(pl.first()).is_not_null()).then(as_key(pl.first()))
        return cells.to_frame().select(spelt).to_series()
    # Each label takes the commonest of the spellings that differ from it only in case or width.
    counts = cells.drop_nulls().alias("label").value_counts(name="rows").sort("rows", "label", descending=True)
    usual = counts.select(pl.col("label").first().over(folded(pl.col("label")))).to_series()
    return cells.replace(counts["label"], usual)


def _class_target(
    cells: pl.Series, metric: Metric, class_columns: tuple[str, ...], label: str
) -> tuple[Head, np.ndarray]:
    labels = _labels(cells)
    classes = labels.drop_nulls().unique().to_list()
    remedy = "For a quantity, choose a metric for numbers, such as --metric rmse."
    limits.require_within(limits.CLASSES, len(classes), label, f"classes in {cells.name!r}", remedy)
    if len(classes) > MOST_GUESSED_CLASSES and (_numbers(labels) % 1 > 0).any():
        raise InputError(f"{label}: {metric.name} scores classes, but {cells.name!r} holds fractions. {remedy}")
    if len(classes) < 2:
        raise InputError(f"{label}: the target {cells.name!r} has only one class. Name another with --target.")
    matches = match_classes(class_columns, classes)
    ordered = _in_natural_order(classes + [name for name in class_columns if name not in matches])
    return Head(cells.name, ordered, metric.wants == "ordinal"), _indices(labels, ordered)


def _indices(labels: pl.Series, classes: tuple[str, ...]) -> np.ndarray:
    return labels.replace_strict(classes, range(len(classes)), default=None, return_dtype=pl.Float64).to_numpy()


def _has_label(cells: pl.Series, label: str) -> np.ndarray:
    return cells.fill_null("").str.split(" ").list.contains(label).to_numpy() * 1.0


def _label_set_heads(cells: pl.Series, label: str) -> tuple[list[Head], list[np.ndarray]]:
    sets = cells.fill_null("").str.split(" ")
    names = _in_natural_order([name for name in sets.explode().unique() if name])
    limits.require_within(limits.CLASSES, len(names), label, f"labels in {cells.name!r}", "Keep the commonest.")
    return [Head(name, ("0", "1")) for name in names], [_has_label(cells, name) for name in names]


def _in_natural_order(classes: list[str]) -> tuple[str, ...]:
    if not pl.Series(classes).cast(pl.Float64, strict=False).has_nulls():
        return tuple(sorted(classes, key=lambda label: (float(label), label)))
    for scale in _SCALES:
        if all(label.lower() in scale for label in classes):
            return tuple(sorted(classes, key=lambda label: (scale.index(label.lower()), label)))
    # Of two classes, a denial ("not spam") is the negative one.
    denials = {label for label in classes if len(classes) == 2 and re.match(r"(?i)(no|not|non)([\W_]|$)", label)}
    padded = {label: re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold()) for label in classes}
    return tuple(sorted(classes, key=lambda label: (label not in denials, padded[label], label)))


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
