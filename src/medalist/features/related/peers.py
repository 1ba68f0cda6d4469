"""What the other rows that hold a row's names are like: the usual budget, or year, of its companies' films."""

import numpy as np
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.related.bags import Field, read_bag, side_fields
from medalist.features.table.columns import as_floats
from medalist.features.view import Source

MOST_NUMBERS = 4
FEWEST_NAMES = 100
SMOOTHING = 2.0


class Peers(Struct, frozen=True):
    field: Field
    column: str
    by_name: np.ndarray
    """The shrunken mean of the column's centred rank over the rows that hold each name; then NaN, for rare names."""


State = list[Peers]


def build(source: Source) -> tuple[State, list[Feature]]:
    fields = [field for field in side_fields(source) if len(field.names) >= FEWEST_NAMES and not field.route.time]
    known, state = source.rows.main[: source.known_count], []
    columns = source.schema.names("number", "datetime") if fields else []
    columns.sort(key=lambda name: -known[name].count() * min(known[name].n_unique(), 100))
    for column in columns[:MOST_NUMBERS]:
        ranks = as_floats(known[column].rank()) / max(known[column].count(), 1) - 0.5
        for field in fields:
            members, present = read_bag(field, source.rows)
            sums, counts = (
                present.T @ np.bincount(members.group[: len(known)], values, len(members.counts))
                for values in (np.nan_to_num(ranks), ~np.isnan(ranks))
            )
            state.append(Peers(field, column, np.append(sums / (counts + SMOOTHING), np.nan)))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for peers in state:
        members = read_bag(peers.field, rows).members
        values = peers.by_name[members.position]
        figures = {"mean": members.mean(values), "least": members.least(values), "most": members.most(values)}
        title = f"{peers.column} of rows that share {peers.field.title}"
        features += members.features(title, (*peers.field.sources, peers.column), figures)
    return features
