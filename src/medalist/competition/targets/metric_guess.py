"""The metric that the targets and the sample suggest, where none is told, and what a told name means for them."""

import polars as pl

from medalist.competition.targets.labels import (
    class_labels,
    finite_numbers,
    is_numeric,
    not_numbers,
    ranked_count,
)
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files import limits
from medalist.metrics.registry import METRICS, Metric

MOST_GUESSED_CLASSES = 20
_FOR_LABEL_SETS = {
    "f1": ("f1-samples", "on sets of labels, f1 is the mean of each row's F1"),
    "accuracy": ("subset-accuracy", "on sets of labels, a row is right only if its whole set is"),
}


def metric_as_meant(metric: Metric, cells: list[pl.Series], by_class: bool, label_set: bool) -> tuple[Metric, Decision]:
    """Some names stand for different metrics on different targets."""
    name, reason, guess = metric.name, "as told", False
    if label_set and name in _FOR_LABEL_SETS:
        name, meaning = _FOR_LABEL_SETS[name]
        reason += f"; {meaning}"
    elif not label_set and (metric.of_sets or name in {"f1", "gini"}):
        many = any(class_labels(column.unique()).drop_nulls().n_unique() > 2 for column in cells)
        if name == "gini" and many and not by_class and all(map(is_numeric, cells)):
            name, reason = "gini-numbers", "as told; on counts or amounts, gini scores the order of numbers"
        elif name == "f1" and many:
            reason, guess = "of many classes, taken as f1-macro; confirm that, or give --metric f1-micro", True
        elif metric.of_sets and len(cells) == 1:
            name, reason = "accuracy", f"with one label a row, {name} is accuracy"
        elif metric.of_sets and many:
            raise InputError(f"--metric: {name} scores sets of labels, but a target has many classes. Try f1-macro.")
    return METRICS.get(name, metric), Decision("metric", name, reason, guess)


def guess_metric(cells: list[pl.Series], shown: pl.Series, by_class: bool, label_set: bool) -> tuple[str, str]:
    """Its name and the reason. `shown` holds the distinct cells of the sample's first answer column."""
    if by_class:
        return "auc" if label_set else "logloss", "the submission has a column for each class"
    if label_set:
        return "f1-micro", "each row has a set of labels"
    labels = [class_labels(column) for column in cells]
    most = max(column.drop_nulls().n_unique() for column in labels)
    if most <= limits.CLASSES and (top := ranked_count(shown, labels[0].drop_nulls().unique().to_list())):
        return f"map@{top}", f"the sample ranks {top} labels a row"
    fractional = bool((finite_numbers(shown) % 1 > 0).any())
    whole = not any((finite_numbers(column) % 1 > 0).any() for column in cells)
    if most == 2 and whole:
        if (
            fractional
            or len(cells) > 1
            or (is_numeric(shown) and not class_labels(shown).is_in(labels[0].implode()).all())
        ):
            return "auc", "two classes, and the sample suggests probabilities"
        rarest = labels[0].drop_nulls().unique_counts().to_numpy().min() / len(cells[0])
        if len(shown) == 1 and is_numeric(shown) and rarest < 0.2:
            return "auc", "two classes, one of them rare; a constant sample fits accuracy too"
        return "accuracy", "two classes, and nothing shows that probabilities are wanted"
    numeric = all(not_numbers(column.drop_nulls().unique()).sum() <= 0.1 * most for column in cells)
    if numeric and (not whole or fractional or most > min(MOST_GUESSED_CLASSES, len(cells[0]) / 3)):
        return "rmse", "the target is a quantity"
    return "accuracy", f"the target has {most} different labels"
