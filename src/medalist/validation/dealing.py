"""Deals rows, or whole groups of them, into folds of like size and make-up."""

import numpy as np

# Up to this many groups are placed one by one; with more, chance evens the folds out.
_MOST_PLACED = 3000


def deal(groups: np.ndarray, strata: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. `groups` and `strata` are codes from 0; a group takes the stratum of its rarest row."""
    sizes = np.bincount(groups)
    by_rarity = np.argsort(-np.bincount(strata)[strata], kind="stable")
    group_strata = np.zeros(len(sizes), np.int64)
    group_strata[groups[by_rarity]] = strata[by_rarity]
    shuffle = rng.permutation(len(sizes))
    fold = np.empty(len(sizes), np.int64)
    if len(sizes) > _MOST_PLACED or sizes.max() == 1:
        fold[np.lexsort((shuffle, -sizes, group_strata))] = np.arange(len(sizes)) % count
        return fold[groups]
    loads, totals = np.zeros((strata.max() + 1, count)), np.zeros(count)
    # Sizes are blurred so that the seed matters even when they all differ.
    for group in np.argsort(-sizes * (1 + 0.5 * shuffle / len(sizes))):
        load = loads[group_strata[group]]
        fold[group] = lightest = np.argmin(load + 0.1 * totals)
        load[lightest] += sizes[group]
        totals[lightest] += sizes[group]
    return fold[groups]


def codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def codes_by_appearance(values: np.ndarray) -> np.ndarray:
    """For hashes, whose own order differs from one process to the next."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return codes(first[inverse])


def merge_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The smallest groups that split no group of either."""
    merged = first
    while True:
        before = merged
        for groups in (second, first):
            lowest = np.full(groups.max() + 1, len(groups))
            np.minimum.at(lowest, groups, merged)
            merged = lowest[groups]
        if np.array_equal(before, merged):
            return codes(merged)
