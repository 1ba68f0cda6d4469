"""Missing numbers predicted from the columns that correlate with them, and how many cells a row lacks."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.moments import sample_of
from medalist.features.view import Source
from medalist.modalities.table.features.traits import Trait, missing_cells

MOST_COLUMNS = 200
MOST_FILLED = 12
MOST_PARTNERS = 3
WEAKEST_CORRELATION = 0.5
FEWEST_SHARED_ROWS = 20
SAMPLED_ROWS = 5000


class Partner(Struct, frozen=True):
    column: str
    slope: float
    intercept: float
    precision: float


class State(Struct, frozen=True):
    counts: list[Trait]
    partners: dict[str, list[Partner]]
    units: dict[str, float]
    """The size above which each column is read logarithmically."""


def build(source: Source) -> tuple[State, list[Feature]]:
    sample = sample_of(source, SAMPLED_ROWS)
    numbers = [name for name in source.schema.names("number")[:MOST_COLUMNS] if sample[name].count()]
    wanting = [name for name in numbers if sample[name].null_count() > 0.03 * len(sample)]
    state = State(missing_cells(source), {}, {})
    if wanting:
        units = {name: float(np.median(sample[name].drop_nulls().abs().to_numpy())) / 10 or 1 for name in numbers}
        values = np.column_stack([_straightened(sample[name], units[name]) for name in numbers])
        found = _partners(values, numbers)
        filled = sorted((name for name in wanting if found[name]), key=lambda name: sample[name].null_count())
        state = State(state.counts, {name: found[name] for name in filled[:MOST_FILLED]}, units)
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    frame = rows.main
    features = [Feature(count.name, count.sources, count.values(rows).astype(np.float32)) for count in state.counts]
    for name, partners in state.partners.items():
        total, precision = np.zeros(len(frame)), np.zeros(len(frame))
        for partner in partners:
            seen = _straightened(frame[partner.column], state.units[partner.column])
            guess = partner.intercept + partner.slope * seen
            total += np.nan_to_num(guess) * partner.precision
            precision += ~np.isnan(guess) * partner.precision
        own, expected = _straightened(frame[name], state.units[name]), total / np.where(precision, precision, np.nan)
        sources = (name, *(partner.column for partner in partners))
        features.append(Feature(f"{name} (filled)", sources, np.where(np.isnan(own), expected, own).astype(np.float32)))
        features.append(Feature(f"{name} (above expected)", sources, (own - expected).astype(np.float32)))
    return features


def _straightened(values: pl.Series, unit: float) -> np.ndarray:
    return np.arcsinh(values.to_numpy() / unit)


def _partners(values: np.ndarray, names: list[str]) -> dict[str, list[Partner]]:
    """Lines between each two columns, over the rows that have both. Entry (i, j) is of column i, beside column j."""
    present, filled = (~np.isnan(values)).astype(np.float64), np.nan_to_num(values)
    shared = (present.T @ present).clip(1)
    mean = filled.T @ present / shared
    variance = ((filled**2).T @ present / shared - mean**2).clip(1e-9)
    covariance = filled.T @ filled / shared - mean * mean.T
    slope, explained = covariance / variance.T, (covariance**2 / (variance * variance.T)).clip(max=0.99)
    usable = (explained > WEAKEST_CORRELATION**2) & (shared >= FEWEST_SHARED_ROWS)
    # A partner is worth most where it is there in the rows that lack the column.
    worth = explained * usable * ((1 - present).T @ present)
    intercept, precision = mean - slope * mean.T, explained / (1 - explained)
    return {
        name: [
            Partner(names[other], float(slope[at, other]), float(intercept[at, other]), float(precision[at, other]))
            for other in np.argsort(-worth[at], kind="stable")[:MOST_PARTNERS]
            if worth[at, other] > 0
        ]
        for at, name in enumerate(names)
    }
