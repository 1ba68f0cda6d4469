"""Numbers whose exact values matter, as those that people round or that a generator copies do.

Each becomes a key, with the count of its rows. It shows in counts that jump from one value to the next.
"""

import numpy as np
from msgspec import Struct

from medalist.features.feature import Feature, Key
from medalist.features.steps import Draft, draft_of
from medalist.features.table import FIRST_LEVEL, UNSEEN, VALUE, Origin
from medalist.features.view import Source
from medalist.modalities.table.features.columns import MOST_NUMBER_LEVELS

FEWEST_ROWS, FEWEST_ROWS_A_VALUE = 15_000, 10
MOST_NUMBERS = 24
LEAST_ROUGHNESS = 3
"""Counts that differ only by chance have 1."""
MOST_COMMON_SHARE = 0.3


class Values(Struct, frozen=True):
    number: int
    values: np.ndarray
    counts: np.ndarray


State = list[Values]


def build(source: Source) -> tuple[State, list[Feature | Key]]:
    draft, known, state = draft_of(source), source.known_count, []
    for at, number in enumerate(draft.plain_numbers if source.train_count >= FEWEST_ROWS else ()):
        present = number.values[:known]
        values, counts = np.unique(present[~np.isnan(present)], return_counts=True)
        if MOST_NUMBER_LEVELS < len(values) <= known / FEWEST_ROWS_A_VALUE and counts.max() < MOST_COMMON_SHARE * known:
            jumps = (2 * counts[1:-1] - counts[:-2] - counts[2:]) ** 2 / (4 * counts[1:-1] + counts[:-2] + counts[2:])
            if np.average(jumps, weights=counts[1:-1]) > LEAST_ROUGHNESS:
                state.append(Values(at, values, counts.astype(np.float32)))
    return state[:MOST_NUMBERS], transform(state[:MOST_NUMBERS], draft)


def transform(state: State, rows: Draft) -> list[Feature | Key]:
    columns: list[Feature | Key] = []
    for each in state:
        name, sources, values, _ = rows.plain_numbers[each.number]
        places = np.searchsorted(each.values, values).clip(max=len(each.values) - 1)
        seen = each.values[places] == values
        origin = Origin(f"{name} (value)", sources, VALUE, len(each.values) + FIRST_LEVEL)
        columns.append(
            Feature(f"count by {name}", sources, np.where(seen, each.counts[places], np.float32(1)), "count")
        )
        columns.append(Key(origin, np.where(seen, places + FIRST_LEVEL, UNSEEN).astype(np.int32)))
    return columns
