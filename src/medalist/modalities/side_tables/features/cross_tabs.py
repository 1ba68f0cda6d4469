"""What goes with each value of a key, such as the materials of a maker: their cross-tabulation, reduced by PCA."""

import numpy as np
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.linked.bags import Field, read_bag, side_fields
from medalist.features.view import Source
from medalist.modalities.table.features.grouping import grouping_fields

MOST_KEYS = 3
MOST_TABLES = 8
MOST_COLUMNS = 64
COMPONENTS = 3


class CrossTab(Struct, frozen=True):
    key: Field
    other: str
    sources: tuple[str, ...]
    by_name: np.ndarray
    """(the key's names, components)"""


State = list[CrossTab]


def build(source: Source) -> tuple[State, list[Feature]]:
    keys = grouping_fields(source, MOST_KEYS)
    others = [field for field in side_fields(source) if not field.route.time] + keys if keys else []
    pairs = [(key, other) for key in keys for other in others if other is not key and len(other.names) > COMPONENTS]
    state = [
        CrossTab(key, other.title, key.sources + other.sources, _components(key, other, source))
        for key, other in pairs[:MOST_TABLES]
        if len(key.names) > COMPONENTS
    ]
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for table in state:
        bag, title = read_bag(table.key, rows), f"{table.key.title} by {table.other}"
        features += bag.axes(title, table.sources, "component", bag.mean_vectors(table.by_name))
    return features


def _components(key: Field, other: Field, source: Source) -> np.ndarray:
    known, bag = slice(source.known_count), read_bag(other, source.rows)
    commonest = bag.present[:, :MOST_COLUMNS][bag.members.group[known]]
    counts = (read_bag(key, source.rows).of_rows(known).T @ commonest).toarray().astype(np.float64)
    # Roots of shares, so that the commonest names do not take every component.
    profiles = np.sqrt(counts / counts.sum(1, keepdims=True).clip(1))
    profiles -= profiles.mean(0)
    return (profiles @ np.linalg.eigh(profiles.T @ profiles)[1][:, ::-1][:, :COMPONENTS]).astype(np.float32)
