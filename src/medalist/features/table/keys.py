"""Keys: columns whose values are matched, not measured. They become codes, and are crossed and counted."""

from bisect import bisect_left
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.features.table.table import FIRST_LEVEL, MISSING, UNSEEN, Origin

MOST_CROSSED_KEYS = 9
MOST_CROSS_CELLS = 4_000_000
MOST_SEARCHED_ROWS = 32
"""So few values are found among the sorted levels sooner than the levels are hashed."""


class Labels(NamedTuple):
    name: str
    sources: tuple[str, ...]
    family: str
    values: pl.Series


class Key(NamedTuple):
    origin: Origin
    codes: np.ndarray


class Cross(Struct, frozen=True):
    left: int
    right: int
    """Positions among the keys; `left` may itself be a cross."""
    cells: np.ndarray
    """The sorted pairs of codes that occur more than once."""


def learn_levels(values: pl.Series) -> list[str]:
    return values.drop_nulls().unique().sort().to_list()


def encode(labels: Labels, levels: list[str]) -> Key:
    positions = _positions(labels.values, levels)
    codes = np.where(np.isnan(positions), UNSEEN, positions + FIRST_LEVEL).astype(np.int32)
    if labels.values.has_nulls():
        codes[labels.values.is_null().to_numpy()] = MISSING
    return Key(Origin(labels.name, labels.sources, labels.family, len(levels) + FIRST_LEVEL), codes)


def _positions(values: pl.Series, levels: list[str]) -> np.ndarray:
    if len(values) > MOST_SEARCHED_ROWS:
        return values.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Float64).to_numpy()
    places = ((value, bisect_left(levels, value or "")) for value in values.to_list())
    return np.array([at if levels[at : at + 1] == [value] else np.nan for value, at in places])


def repeating_share(codes: np.ndarray) -> float:
    """The share of rows whose known value some other row has too."""
    counts = np.bincount(codes)[FIRST_LEVEL:]
    return counts[counts > 1].sum() / len(codes)


def learn_crosses(keys: list[Key], known: int, with_triples: bool) -> list[Cross]:
    """Pairs, then triples, of the richest keys, kept where they split rows further and their cells still repeat."""
    keys = [Key(key.origin, key.codes[:known]) for key in keys]
    richest = sorted(range(len(keys)), key=lambda at: (keys[at].origin.family == "level", -keys[at].origin.levels))
    chosen = [at for at in richest if repeating_share(keys[at].codes) > 0.8 and known > 4 * keys[at].origin.levels]
    chosen = chosen[:MOST_CROSSED_KEYS]
    positions: dict[tuple[int, ...], int] = {(at,): at for at in chosen}
    cell_counts = {at: keys[at].origin.levels - FIRST_LEVEL for at in chosen}
    crosses: list[Cross] = []
    for members in [*combinations(chosen, 2), *(combinations(chosen, 3) if with_triples else ())]:
        if members[:-1] not in positions or (len(crosses) + 1) * known > MOST_CROSS_CELLS:
            continue
        left, right = positions[members[:-1]], members[-1]
        cells, counts = np.unique(_pairs(keys[left], keys[right]), return_counts=True)
        parents = [positions.get(parent) for parent in combinations(members, len(members) - 1)]
        if None in parents or len(cells) < 1.1 * max(cell_counts[at] for at in parents if at is not None):
            continue
        if counts[counts > 1].sum() > 0.4 * known:
            crosses.append(Cross(left, right, cells[counts > 1]))
            positions[members], cell_counts[len(keys)] = len(keys), len(cells)
            keys.append(_crossed(crosses[-1], keys))
    return crosses


def with_crosses(keys: list[Key], crosses: list[Cross]) -> list[Key]:
    keys = list(keys)
    for cross in crosses:
        keys.append(_crossed(cross, keys))
    return keys


def _pairs(left: Key, right: Key) -> np.ndarray:
    return left.codes.astype(np.int64) * right.origin.levels + right.codes


def _crossed(cross: Cross, keys: list[Key]) -> Key:
    left, right = keys[cross.left], keys[cross.right]
    pairs = _pairs(left, right)
    found = np.searchsorted(cross.cells, pairs).clip(max=len(cross.cells) - 1)
    seen = (cross.cells[found] == pairs) & (left.codes != UNSEEN)
    sources = tuple(dict.fromkeys(left.origin.sources + right.origin.sources))
    origin = Origin(f"{left.origin.name} × {right.origin.name}", sources, "cross", len(cross.cells) + FIRST_LEVEL)
    return Key(origin, np.where(seen, found + FIRST_LEVEL, UNSEEN).astype(np.int32))
