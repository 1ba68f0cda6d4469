"""Pairs and triples of keys, as keys of their own."""

from itertools import combinations

import numpy as np
from msgspec import Struct

from medalist.features.feature import Key
from medalist.features.steps import Draft, draft_of
from medalist.features.table import FIRST_LEVEL, UNSEEN, Origin
from medalist.features.view import Source
from medalist.modalities.table.features.keys import repeating_share

MOST_CROSSED_KEYS = 9
MOST_CROSS_CELLS = 4_000_000


class Cross(Struct, frozen=True):
    left: int
    right: int
    """Positions among the keys; `left` may itself be a cross."""
    cells: np.ndarray
    """The sorted pairs of codes that occur more than once."""


State = list[Cross]


def build(source: Source) -> tuple[State, list[Key]]:
    draft = draft_of(source)
    categories = [key for key in draft.keys if key.origin.family == "plain"]
    state = _learn_crosses(draft.plain_keys, source.known_count, len(categories) > 2 * len(draft.plain_numbers))
    return state, transform(state, draft)


def transform(state: State, rows: Draft) -> list[Key]:
    keys = rows.plain_keys
    for cross in state:
        keys.append(_crossed(cross, keys))
    return keys[len(keys) - len(state) :]


def _learn_crosses(keys: list[Key], known: int, with_triples: bool) -> list[Cross]:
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
