"""Years written in strings, and the time between each two moments of a row: a duration, or an age at making."""

from itertools import combinations

import numpy as np
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.moments import Moment, find_moments, sample_of
from medalist.features.view import Source

MOST_MOMENTS = 12
MOST_PAIRS = 24
VAGUE = r"(?i)\b(?:c|ca|circa|about|around|before|after)\b|[?~]|頃|경"


class State(Struct, frozen=True):
    moments: list[Moment]
    pairs: list[tuple[int, int]]


def build(source: Source) -> tuple[State, list[Feature]]:
    moments, sample = find_moments(source)[:MOST_MOMENTS], sample_of(source)
    years, shared_rows = [moment.years(sample) for moment in moments], {}
    for first, second in combinations(range(len(moments)), 2):
        gaps = years[second] - years[first]
        gaps = gaps[~np.isnan(gaps)]
        # A year that only repeats a date would give the day of the year again.
        if len(gaps) > 0.03 * len(sample) and np.ptp(gaps) > (moments[first].form != moments[second].form):
            shared_rows[first, second] = len(gaps)
    state = State(moments, sorted(shared_rows, key=lambda pair: -shared_rows[pair])[:MOST_PAIRS])
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    years, features = [moment.years(rows.main) for moment in state.moments], []
    for moment, values in zip(state.moments, years, strict=True):
        if moment.name != moment.column:
            features.append(Feature(moment.name, (moment.column,), values.astype(np.float32)))
        if moment.form == "first year":
            vague = rows.main[moment.column].str.contains(VAGUE).cast(float).to_numpy()
            features.append(Feature(f"{moment.column} (vague year)", (moment.column,), vague.astype(np.float32)))
    for first, second in state.pairs:
        start, end = state.moments[first], state.moments[second]
        sources, gaps = tuple(dict.fromkeys([start.column, end.column])), years[second] - years[first]
        features.append(Feature(f"years from {start.name} to {end.name}", sources, gaps.astype(np.float32)))
    return features
