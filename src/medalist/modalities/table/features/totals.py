"""Sums across a row, which trees cannot form for themselves."""

import numpy as np

from medalist.features.feature import Feature
from medalist.features.steps import Draft, draft_of
from medalist.features.view import Source

State = list[int]
"""The positions of the amounts among the numbers."""


def build(source: Source) -> tuple[State, list[Feature]]:
    draft = draft_of(source)
    amounts = _learn_amounts(draft.plain_numbers, source.known_count)
    return amounts, transform(amounts, draft)


def _learn_amounts(numbers: list[Feature], known: int) -> list[int]:
    """The numbers that look like amounts, such as spending or floor area: many values, often zero, never below."""
    amounts = []
    for at, number in enumerate(numbers):
        values = number.values[:known]
        if not (values < 0).any() and (values == 0).mean() > 0.05 and len(np.unique(values[:5000])) > 30:
            amounts.append(at)
    return amounts if len(amounts) > 1 else []


def transform(amounts: State, rows: Draft) -> list[Feature]:
    numbers, features = rows.plain_numbers, []
    if amounts:
        values = np.column_stack([numbers[at].values for at in amounts])
        sources = tuple(numbers[at].name for at in amounts)
        features.append(Feature("total of amounts", sources, np.nansum(values, axis=1)))
        features.append(Feature("amounts above zero", sources, (values > 0).sum(1, dtype=np.float32)))
    if len(numbers) > 1:
        missing = sum(np.isnan(number.values).astype(np.float32) for number in numbers)
        features.append(Feature("missing numbers", ("missing values",), np.asarray(missing)))
    return features
