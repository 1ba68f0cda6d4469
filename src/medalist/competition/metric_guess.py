"""The metric that the targets and the sample suggest, where none is told."""

import polars as pl

from medalist.competition import limits
from medalist.competition.labels import (
    class_labels,
    finite_numbers,
    is_numeric,
    not_numbers,
    ranked_count,
)

MOST_GUESSED_CLASSES = 20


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
