"""A target's cells, read as numbers, classes, sets of labels or rankings."""

import re

import numpy as np
import polars as pl

from medalist.files.expressions import applied, by_distinct
from medalist.files.names import folded, plain
from medalist.files.numbers import MISSING, as_key, as_number

_SCALES = [
    ("very low", "low", "medium", "moderate", "high", "very high"),
    ("very bad", "bad", "poor", "fair", "average", "good", "very good", "excellent"),
    ("none", "mild", "moderate", "severe"),
    ("small", "medium", "large"),
]


def finite_numbers(cells: pl.Series) -> np.ndarray:
    return applied(as_number, cells).to_numpy()


def not_numbers(cells: pl.Series) -> pl.Series:
    return (
        cells.is_not_null() & cells.cast(pl.Float64, strict=False).is_null() & ~cells.str.to_lowercase().is_in(MISSING)
    )


def is_numeric(cells: pl.Series) -> bool:
    return not not_numbers(cells).any() and bool(np.isfinite(finite_numbers(cells)).any())


def class_labels(cells: pl.Series) -> pl.Series:
    """One spelling for each class. Among numbers, NA marks a blank; among words it is a word."""
    if is_numeric(cells):
        return applied(lambda cell: pl.when(as_number(cell).is_not_null()).then(as_key(cell)), cells)
    # Each label takes the commonest of the spellings that differ from it only in case or width.
    counts = cells.drop_nulls().alias("label").value_counts(name="rows").sort("rows", "label", descending=True)
    usual = counts.select(pl.col("label").first().over(folded(pl.col("label")))).to_series()
    return cells.replace(counts["label"], usual)


def is_denial(label: str) -> bool:
    return bool(re.match(r"(?i)(no|not|non)([\W_]|$)", label))


def in_natural_order(classes: list[str]) -> tuple[str, ...]:
    if not pl.Series(classes).cast(pl.Float64, strict=False).has_nulls():
        return tuple(sorted(classes, key=lambda label: (float(label), label)))
    for scale in _SCALES:
        if all(label.lower() in scale for label in classes):
            return tuple(sorted(classes, key=lambda label: (scale.index(label.lower()), label)))
    # Of two classes, a denial ("not spam") comes first.
    denials = {label for label in classes if len(classes) == 2 and is_denial(label)}
    padded = {label: re.sub(r"\d+", lambda digits: digits[0].zfill(20), label.casefold()) for label in classes}
    return tuple(sorted(classes, key=lambda label: (label not in denials, padded[label], label)))


def class_indices(labels: pl.Series, classes: tuple[str, ...]) -> np.ndarray:
    return labels.replace_strict(classes, range(len(classes)), default=None, return_dtype=pl.Float64).to_numpy()


def known_indices(cells: pl.Series, classes: tuple[str, ...]) -> np.ndarray:
    """For cells in any spelling of classes that are already known. NaN for others."""

    def respelt(labels: pl.Series) -> pl.Series:
        return applied(lambda label: folded(as_key(label)), labels)

    # Among words, 7 and 7.0 may be two classes.
    spellings = dict(zip(respelt(pl.Series(classes)), classes, strict=True))
    others = by_distinct(respelt, cells).replace_strict(spellings, default=None, return_dtype=pl.String)
    return class_indices(cells.zip_with(cells.is_in(classes).fill_null(False), others), classes)


def has_label(cells: pl.Series, label: str) -> np.ndarray:
    return cells.fill_null("").str.split(" ").list.contains(label).to_numpy() * 1.0


def is_label_set(cells: pl.Series, shown: pl.Series) -> bool:
    """Cells combine a few labels in many ways, as class names with spaces in them do not."""
    distinct = cells.drop_nulls().unique()
    if not distinct.str.contains(" ", literal=True).any():
        return False
    tokens = distinct.str.split(" ").explode().unique()
    alone = tokens.is_in(distinct.implode()).sum() / len(tokens)
    underscored = shown.str.contains("_", literal=True).any() and not tokens.str.contains("_", literal=True).any()
    return not underscored and (alone == 1 or (len(distinct) > 1.5 * len(tokens) and alone >= 0.3))


def ranked_count(shown: pl.Series, classes: list[str] | tuple[str, ...]) -> int:
    """How many space-joined labels each of the sample's cells holds, or 0 if they are not rankings."""
    known = {plain(label) for label in classes}
    cells = [cell.split() for cell in shown.head(50) if plain(cell) not in known]
    labels = [plain(label) in known for cell in cells for label in cell]
    ranks = bool(cells) and min(map(len, cells)) > 1 and sum(labels) >= 0.5 * len(labels)
    return max(map(len, cells)) if ranks else 0


def is_one_hot(cells: list[pl.Series]) -> bool:
    return len(cells) > 2 and not np.isnan(hot_indices(cells)).any()


def hot_indices(cells: list[pl.Series]) -> np.ndarray:
    """For each row, the column that holds its only 1 among zeros; NaN for any other row."""
    matrix = np.column_stack([finite_numbers(column) for column in cells])
    return np.where(np.isin(matrix, (0, 1)).all(1) & (matrix.sum(1) == 1), matrix.argmax(1), np.nan)
