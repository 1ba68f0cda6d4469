"""Ratios of amounts that rise together, such as a price for each piece, and products of those given together."""

from itertools import combinations, groupby

import numpy as np

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.view import Source
from medalist.modalities.table.features.traits import Trait, find_amounts, side_counts

MOST_AMOUNTS = 16
MOST_RATIOS = 12
WEAKEST_CORRELATION = 0.4
FEWEST_SHARED_ROWS = 30
SAMPLED_ROWS = 5000

State = list[tuple[Trait, Trait | None]]
"""Numerators and denominators; a product also stands alone."""


def build(source: Source) -> tuple[State, list[Feature]]:
    amounts = find_amounts(source)[:MOST_AMOUNTS]
    known = slice(0, source.known_count, 1 + source.known_count // SAMPLED_ROWS)
    products = _products(amounts, source)
    factors = {name for product in products for name in product.columns}
    traits = products + [amount for amount in amounts if amount.name not in factors] + side_counts(source)
    sizes, merits = [_log_size(trait, source.rows)[known] for trait in traits], {}
    for first, second in combinations(range(len(traits)), 2):
        both = ~np.isnan(sizes[first] + sizes[second])
        pair = sizes[first][both], sizes[second][both]
        if both.sum() >= FEWEST_SHARED_ROWS and np.ptp(pair, axis=1).all():
            correlation = np.corrcoef(*pair)[0, 1]
            if WEAKEST_CORRELATION < correlation < 0.999:
                merits[first, second] = correlation * both.mean()
    best = sorted(merits, key=lambda pair: -merits[pair])[:MOST_RATIOS]
    state: State = [(product, None) for product in products]
    state += [(traits[first], traits[second]) for first, second in best]
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for above, below in state:
        name, sources, values = f"log {above.name}", above.sources, _log_size(above, rows)
        if below:
            name, sources, values = f"{name} / {below.name}", sources + below.sources, values - _log_size(below, rows)
        features.append(Feature(name, sources, values.astype(np.float32)))
    return features


def _products(amounts: list[Trait], source: Source) -> list[Trait]:
    """Two or three adjacent amounts that are missing in the same rows, as the sides of a box are."""
    known, names = source.rows.main[: min(source.known_count, SAMPLED_ROWS)], {amount.name for amount in amounts}
    runs, run, before = {}, 0, np.zeros(len(known), bool)
    for name in source.schema.names("number"):
        gaps = known[name].is_null().to_numpy()
        run += (gaps != before).sum() >= 0.1 * min(gaps.sum(), (~gaps).sum()) or name not in names
        runs[name], before = run, gaps
    groups = [tuple(group) for _, group in groupby((name for name in runs if name in names), runs.get)]
    return [Trait(" × ".join(group), "product", group) for group in groups if 2 <= len(group) <= 3]


def _log_size(trait: Trait, rows: Rows) -> np.ndarray:
    values = trait.values(rows)
    return np.log(np.where((values > 0) & np.isfinite(values), values, np.nan))
