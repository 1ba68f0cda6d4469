"""The text columns as a few numbers each, for the dense table."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.plain_text import joined
from medalist.features.view import Source
from medalist.modalities.text.views import hashed, pairs
from medalist.modalities.text.views.style import language_features, style_features
from medalist.modalities.text.views.topics import Topics, fit_topics

MOST_PAIRED_COLUMNS = 4


class State(Struct, frozen=True):
    topics: dict[str, Topics]
    """For each text column."""
    rarities: dict[str, np.ndarray]
    """For each unit in which texts are compared."""
    varying: list[str]
    """The features that differ between training rows."""


def build(source: Source) -> tuple[State, list[Feature]]:
    state = State({}, {}, [])
    features = _describe(state, source.rows, source.schema.names("text"), source.known_count, source.seed)
    varying = [feature for feature in features if len(np.unique(feature.values[: source.train_count])) > 1]
    state.varying.extend(feature.name for feature in varying)
    return state, varying


def transform(state: State, rows: Rows) -> list[Feature]:
    return [feature for feature in _describe(state, rows, list(state.topics)) if feature.name in state.varying]


def _describe(state: State, rows: Rows, columns: list[str], known_count: int = 0, seed: int = 0) -> list[Feature]:
    """Whatever `state` lacks is learned on the way, from the first `known_count` rows."""
    features = []
    for column in columns:
        filled = rows.main.select(pl.coalesce(column, joined(columns))).to_series()
        present = hashed.presence(filled, "phrases")
        if column not in state.topics:
            state.topics[column] = fit_topics(present[:known_count], seed)
        topics = state.topics[column].project(present).T
        features += style_features(rows.main[column]) + language_features(filled)
        features += [Feature(f"{column}: topic {at + 1}", (column,), values) for at, values in enumerate(topics)]
    for unit in pairs.UNITS if len(columns) > 1 else ():
        paired = {column: hashed.presence(rows.main[column], unit) for column in columns[:MOST_PAIRED_COLUMNS]}
        if unit not in state.rarities:
            holders = np.sum([matrix[:known_count].sum(axis=0) for matrix in paired.values()], axis=0)
            state.rarities[unit] = hashed.rarity(holders, known_count * len(paired))
        features += pairs.similarities(paired, state.rarities[unit], unit)
    return features
