"""What the other rows that hold a row's names are like: the usual budget, or year, of its companies' films."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature, as_floats
from medalist.features.linked.bags import Field, read_bag, side_fields
from medalist.features.moments import find_moments
from medalist.features.view import Source
from medalist.modalities.table.features.traits import leading_traits

MOST_AMOUNTS = 2
FEWEST_NAMES = 100
MOST_FIELDS = 4
SMOOTHING = 2.0


class Peers(Struct, frozen=True):
    field: Field
    means: list[tuple[str, tuple[str, ...], np.ndarray]]
    """A trait's name and sources, and for each name the shrunken mean of its holders' centred ranks."""


State = list[Peers]


def build(source: Source) -> tuple[State, list[Feature]]:
    fields = [field for field in side_fields(source) if len(field.names) >= FEWEST_NAMES and not field.route.time]
    if not fields:
        return [], []
    state = [Peers(field, []) for field in sorted(fields, key=lambda field: -int(field.holders.sum()))[:MOST_FIELDS]]
    traits = [(trait.name, trait.sources, trait.values(source.rows)) for trait in leading_traits(source, MOST_AMOUNTS)]
    traits += [(moment.name, (moment.column,), moment.years(source.rows.main)) for moment in find_moments(source)[:1]]
    for name, sources, values in traits:
        known = pl.Series(values[: source.known_count], nan_to_null=True)
        ranks = as_floats(known.rank()) / (known.count() + 1) - 0.5
        for peers in state:
            members, present = read_bag(peers.field, source.rows)
            sums, counts = (
                present.T @ np.bincount(members.group[: len(known)], weights, len(members.counts))
                for weights in (np.nan_to_num(ranks), ~np.isnan(ranks))
            )
            peers.means.append((name, sources, sums / (counts + SMOOTHING)))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for peers in state:
        members = read_bag(peers.field, rows).members
        for name, sources, by_name in peers.means:
            values = np.append(by_name, np.nan)[members.position]
            title = f"{name} of rows that share {peers.field.title}"
            figures = {"mean": members.mean(values), "most": members.most(values)}
            features += members.features(title, tuple(dict.fromkeys(peers.field.sources + sources)), figures)
    return features
