"""A row's names in each side table: a mark for each common one, and how common the others are."""

import numpy as np

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.linked.bags import Field, read_bag, side_fields
from medalist.features.view import Source

MOST_MARKED = 24
FEWEST_MARKED_HOLDERS = 10
SMALLEST_MARKED_SHARE = 0.02

State = list[tuple[Field, int]]
"""Each field, with how many of its names get a mark."""


def build(source: Source) -> tuple[State, list[Feature]]:
    state = []
    for field in side_fields(source):
        groups = len(read_bag(field, source.rows).members.head(source.known_count).counts)
        common = field.holders >= max(FEWEST_MARKED_HOLDERS, SMALLEST_MARKED_SHARE * groups)
        state.append((field, min(int(common.sum()), MOST_MARKED)))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for field, marked in state:
        members, present = read_bag(field, rows)
        frequency = np.log(np.append(field.holders, 1).astype(np.float64))[members.position]
        figures = {
            "distinct": members.counts,
            "rare": members.total(frequency == 0),
            "mean frequency": members.mean(frequency),
            "least frequency": members.least(frequency),
            "most frequency": members.most(frequency),
            "total frequency": members.total(frequency),
        }
        marks = zip(field.names, present[:, :marked].toarray().T, strict=False)
        features += members.features(field.title, field.sources, figures | {f"has {n}": mark for n, mark in marks})
    return features
