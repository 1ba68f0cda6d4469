"""A key for each short stretch of a serial-like number: neighbours in a catalogue often share a batch, and a fate."""

import numpy as np

from medalist.competition.schema import Rows
from medalist.features.feature import Key
from medalist.features.moments import sample_of
from medalist.features.table import FIRST_LEVEL, MISSING, Origin
from medalist.features.view import Source

ROWS_A_STRETCH = 16
MOST_STRETCHES = 20_000
FEWEST_ROWS = 2000
MOST_COLUMNS = 2

State = dict[str, np.ndarray]
"""For each column, the edges between its stretches."""


def build(source: Source) -> tuple[State, list[Key]]:
    sample, state = sample_of(source), dict[str, np.ndarray]()
    for name in source.schema.names("number") if source.known_count >= FEWEST_ROWS else ():
        if len(state) < MOST_COLUMNS and sample[name].n_unique() > 0.8 * len(sample) and (sample[name] % 1 == 0).all():
            values = source.rows.main[name][: source.known_count].drop_nulls().sort().to_numpy()
            state[name] = np.unique(values[:: max(ROWS_A_STRETCH, len(values) // MOST_STRETCHES)])
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Key]:
    keys = []
    for name, edges in state.items():
        values = rows.main[name].to_numpy()
        codes = np.where(np.isnan(values), MISSING, np.searchsorted(edges, values) + FIRST_LEVEL).astype(np.int32)
        keys.append(Key(Origin(f"{name} (stretch)", (name,), "neighbourhood", len(edges) + 1 + FIRST_LEVEL), codes))
    return keys
