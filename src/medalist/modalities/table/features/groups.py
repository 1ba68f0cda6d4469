"""Statistics of the rows that share a key: how many there are, and the means of their numbers."""

from itertools import permutations

import numpy as np
from msgspec import Struct

from medalist.features.feature import Feature, Key
from medalist.features.steps import Draft, draft_of
from medalist.features.table import UNSEEN
from medalist.features.view import Source
from medalist.modalities.table.features.keys import repeating_share

FEWEST_COUNTED_LEVELS = 10
MOST_GROUPING_KEYS = 4
MOST_AVERAGED_NUMBERS = 8
MOST_VARIETY_KEYS = 8


class Statistic(Struct, frozen=True):
    family: str
    title: str
    key: int
    sources: tuple[str, ...]
    by_level: np.ndarray
    number: int | None = None
    """Of a mean: the number that was averaged, whose gap from the mean is a feature too."""


State = list[Statistic]


def build(source: Source) -> tuple[State, list[Feature]]:
    draft = draft_of(source)
    keys, sees_test = draft.plain_keys, source.known_count > source.train_count
    # Without the test rows, nothing can be known of a new group.
    confined = set() if sees_test else {at for at, key in enumerate(keys) if _stays_in_one_fold(key, source)}
    state = _learn_statistics(keys, draft.plain_numbers, source.known_count, confined)
    return state, transform(state, draft)


def _stays_in_one_fold(key: Key, source: Source) -> bool:
    codes, fold = key.codes[: source.train_count], source.folds.fold
    return bool(np.isin(codes[fold == 0], codes[source.folds.trains[0]]).mean() < 0.1)


def _learn_statistics(keys: list[Key], numbers: list[Feature], known: int, confined: set[int]) -> list[Statistic]:
    """`confined` keys are passed over: their values will be new at prediction, where nothing is known of them."""
    keys = [Key(key.origin, key.codes[:known]) for key in keys]
    rich = [at for at, key in enumerate(keys) if key.origin.levels > FEWEST_COUNTED_LEVELS and at not in confined]
    statistics = []
    for at in rich:
        origin, codes = keys[at]
        counts = np.bincount(codes, minlength=origin.levels).clip(1).astype(np.float32)
        counts[UNSEEN] = 1
        if origin.family != "level":
            statistics.append(Statistic("cross" if origin.family == "cross" else "count", "count", at, (), counts))
    grouping = [at for at in rich if keys[at].origin.family in {"plain", "part"}]
    grouping = [at for at in grouping if repeating_share(keys[at].codes) > 0.3]
    grouping.sort(key=lambda at: -keys[at].origin.levels)
    finest = sorted(range(len(numbers)), key=lambda at: -len(np.unique(numbers[at].values[: min(known, 5000)])))
    for at in grouping[:MOST_GROUPING_KEYS]:
        for number in finest[:MOST_AVERAGED_NUMBERS]:
            name, sources, values, _ = numbers[number]
            means = _means(keys[at], values[:known])
            if not np.allclose(means[keys[at].codes], values[:known], equal_nan=True):
                statistics.append(Statistic("aggregate", f"mean {name}", at, sources, means, number))
    if len(grouping) > len(numbers):
        for at, other in permutations(grouping[:MOST_VARIETY_KEYS], 2):
            origin = keys[other].origin
            title = f"distinct {origin.name}"
            statistics.append(Statistic("aggregate", title, at, origin.sources, _variety(keys[at], keys[other])))
    return statistics


def transform(state: State, rows: Draft) -> list[Feature]:
    keys, numbers = rows.plain_keys, rows.plain_numbers
    features: dict[str, list[Feature]] = {"count": [], "cross": [], "aggregate": []}
    for statistic in state:
        origin, codes = keys[statistic.key]
        name, sources = f"{statistic.title} by {origin.name}", (*origin.sources, *statistic.sources)
        values = statistic.by_level[codes]
        features[statistic.family].append(Feature(name, sources, values))
        if statistic.number is not None:
            features[statistic.family].append(
                Feature(f"gap from {name}", sources, numbers[statistic.number].values - values)
            )
    return [feature._replace(family=family) for family, members in features.items() for feature in members]


def _means(key: Key, values: np.ndarray) -> np.ndarray:
    present = ~np.isnan(values)
    counts = np.bincount(key.codes[present], minlength=key.origin.levels)
    sums = np.bincount(key.codes[present], values[present], key.origin.levels)
    return (sums / np.where(counts > 0, counts, np.nan)).astype(np.float32)


def _variety(key: Key, other: Key) -> np.ndarray:
    pairs = np.unique(key.codes.astype(np.int64) * other.origin.levels + other.codes)
    return np.bincount(pairs // other.origin.levels, minlength=key.origin.levels).clip(1).astype(np.float32)
