"""A row against the others of its year: how its sizes compare, and keys for each category in each year."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature, Key
from medalist.features.linked.bags import positions
from medalist.features.moments import Moment, find_moments
from medalist.features.view import Source
from medalist.modalities.table.features.keys import Labels, encode, learn_levels
from medalist.modalities.table.features.traits import Trait, leading_traits

FEWEST_YEARS = 8
MOST_AMOUNTS = 3
MOST_KEYS = 4
FEWEST_ROWS_A_LEVEL = 30


class State(Struct, frozen=True):
    moment: Moment
    years: list[str]
    means: list[tuple[Trait, np.ndarray]]
    """By year, and then over all years."""
    levels: dict[str, list[str]]
    """For each category column, its values paired with years."""


def build(source: Source) -> tuple[State | None, list[Feature | Key]]:
    # Where validation is by time, the years to predict are new.
    moments, known = find_moments(source) if source.folds.kind != "time" else [], source.rows.main[: source.known_count]
    if not moments or (years := _years(moments[0], known)).n_unique() < FEWEST_YEARS:
        return None, []
    state = State(moments[0], learn_levels(years), [], {})
    codes, size = positions(years, state.years), len(state.years)
    for trait in leading_traits(source, MOST_AMOUNTS):
        values = np.arcsinh(trait.values(source.rows)[: len(known)])
        present = ~np.isnan(values)
        sums, counts = (np.bincount(codes[present], weights, size + 1) for weights in (values[present], None))
        state.means.append((trait, (sums + values[present].mean()) / (counts + 1)))
    variety = {name: known[name].n_unique() for name in source.schema.names("category")}
    coarse = [name for name, count in variety.items() if 4 < count < len(known) / FEWEST_ROWS_A_LEVEL]
    for name in sorted(coarse, key=lambda name: -variety[name])[:MOST_KEYS]:
        state.levels[name] = learn_levels(_paired(known[name], years))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature | Key]:
    moment, years, features = state.moment, _years(state.moment, rows.main), list[Feature | Key]()
    codes = positions(years, state.years)
    for trait, means in state.means:
        gaps = (np.arcsinh(trait.values(rows)) - means[codes]).astype(np.float32)
        features.append(Feature(f"{trait.name} against its year", (*trait.sources, moment.column), gaps))
    for name, levels in state.levels.items():
        title, sources = f"{name} × year of {moment.name}", (name, moment.column)
        features.append(encode(Labels(title, sources, "period", _paired(rows.main[name], years)), levels))
    return features


def _years(moment: Moment, frame: pl.DataFrame) -> pl.Series:
    return pl.Series(moment.years(frame), nan_to_null=True).floor().cast(pl.String)


def _paired(values: pl.Series, years: pl.Series) -> pl.Series:
    return values.fill_null("") + "\x1f" + years
