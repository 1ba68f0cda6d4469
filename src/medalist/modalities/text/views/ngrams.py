"""Exact n-grams of any symbols, as a tree of suffixes and as a sparse matrix.

Ids run from the commonest n-gram to the rarest, so a model short of memory keeps the first ones, and an n-gram's
parts always come before it. Id 0 is the empty n-gram.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from medalist.features.ragged import spans
from medalist.modalities.text.views.ngram_kernels import PAIR_SHIFT, list_distinct, relabel, tally
from medalist.modalities.text.views.tokens import Tokens, chunk_edges

MOST_PER_ORDER = 1_000_000
LISTED_CHUNK = 1 << 20


class NgramShape(Struct, frozen=True):
    longest: int
    longest_listed: int
    """Longer n-grams are in the tree only."""
    least_count: int = 2
    """For n-grams of more than one symbol."""


class Tree(NamedTuple):
    ids: np.ndarray
    """By place. The others are by id, as in `Ngrams`."""
    shorter: np.ndarray
    context: np.ndarray
    order: np.ndarray
    prevalence: np.ndarray


class Vocabulary(Struct, frozen=True, dict=True):
    shape: NgramShape
    keys: list[np.ndarray]
    """For each order, sorted. They refer to shorter n-grams by their place in these lists, counting from 1."""
    counts: np.ndarray
    """By place: how often the n-gram occurred."""
    text_count: int

    @cached_property
    def tree(self) -> Tree:
        sizes = [1, *map(len, self.keys)]
        pairs = np.concatenate([np.zeros(sizes[0] + sizes[1], np.int64), *self.keys[1:]])
        places = np.argsort(-self.counts, kind="stable")
        ids = np.empty(len(places), np.int32)
        ids[places] = np.arange(len(places))
        shorter, context = (ids[part] for part in np.divmod(pairs[places], 1 << PAIR_SHIFT))
        order = np.repeat(np.arange(len(sizes), dtype=np.uint8), sizes)[places]
        return Tree(ids, shorter, context, order, -np.expm1(-self.counts[places] / self.text_count).astype(np.float32))


class Ngrams(Struct, frozen=True):
    offsets: np.ndarray
    listed: np.ndarray
    """Row r's distinct n-grams are `listed[offsets[r] : offsets[r + 1]]`."""
    starts: np.ndarray
    endings: np.ndarray
    """At each position of each row, the longest known n-gram that ends there; `starts` bounds the rows."""
    shorter: np.ndarray
    """For each n-gram, the one left when its first symbol is dropped."""
    context: np.ndarray
    """For each n-gram, the one left when its last symbol is dropped."""
    order: np.ndarray
    prevalence: np.ndarray
    """For each n-gram, about what share of the texts hold it."""
    longest_listed: int
    unlabelled: tuple[int, int] = (0, 0)
    """The range of the test rows that models may learn from."""

    def sequences(self, rows: np.ndarray, longest: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """`starts` and `endings` for `rows` alone, each cut to its first `longest` positions."""
        lengths = (self.starts[rows + 1] - self.starts[rows]).clip(0, longest)
        starts, places = spans(self.starts[rows], lengths)
        return starts, self.endings[places]


def learn(tokens: Tokens, known_count: int, shape: NgramShape, threads: int = 1) -> tuple[Vocabulary, Ngrams]:
    """The vocabulary of the first `known_count` texts, and all the texts in its terms."""
    kept_keys, kept_counts = [], [tokens.starts[known_count : known_count + 1]]

    def keep_common(order: int, keys: np.ndarray, counts: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(keys, return_inverse=True)
        totals = np.bincount(places, counts).astype(np.int64)
        least = 1 if order == 1 else shape.least_count
        if len(totals) > MOST_PER_ORDER:
            least = max(least, np.partition(totals, -MOST_PER_ORDER)[-MOST_PER_ORDER] + 1)
        kept_keys.append(distinct[totals >= least])
        kept_counts.append(totals[totals >= least])
        return kept_keys[-1]

    endings = _find_endings(tokens, known_count, shape.longest, keep_common, threads)
    vocabulary = Vocabulary(shape, kept_keys, np.concatenate(kept_counts).astype(np.int32), known_count)
    return vocabulary, _assemble(vocabulary, tokens.starts, endings, threads)


def look_up(tokens: Tokens, vocabulary: Vocabulary) -> Ngrams:
    endings = _find_endings(tokens, 0, vocabulary.shape.longest, lambda order, *_: vocabulary.keys[order - 1], 1)
    return _assemble(vocabulary, tokens.starts, endings, 1)


def _find_endings(
    tokens: Tokens,
    known_count: int,
    longest: int,
    choose: Callable[[int, np.ndarray, np.ndarray], np.ndarray],
    threads: int,
) -> np.ndarray:
    """Lengthen every position's n-gram one order at a time. `choose` gives the order's keys from those tallied."""
    symbols, starts = tokens
    endings, slots = np.zeros(len(symbols), np.int32), np.empty(len(symbols), np.int32)
    edges = chunk_edges(starts, len(symbols) // threads + 1)
    pieces = [starts[first : last + 1] for first, last in pairwise(edges)]
    least_id, next_id, table_size = 0, 1, 1 << 12

    def tally_piece(piece: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        size = table_size
        while True:
            keys, counts = np.full(size, -1, np.int64), np.zeros(size, np.int32)
            if tally(symbols, piece, int(starts[known_count]), endings, least_id, keys, counts, slots):
                used = np.flatnonzero(keys >= 0)
                used = used[keys[used].argsort()]
                return used, keys[used], counts[used]
            size *= 4

    def relabel_piece(piece: np.ndarray, used: np.ndarray, keys: np.ndarray) -> None:
        places = np.searchsorted(chosen, keys)
        ids = np.zeros(used.max(initial=0) + 1, np.int32)
        ids[used] = np.where(np.append(chosen, -1)[places] == keys, next_id + places, 0)
        relabel(endings[piece[0] : piece[-1]], slots[piece[0] : piece[-1]], ids)

    with ThreadPoolExecutor(threads) as pool:
        for order in range(1, longest + 1):
            used, keys, counts = zip(*pool.map(tally_piece, pieces), strict=True)
            chosen = choose(order, np.concatenate(keys), np.concatenate(counts))
            list(pool.map(relabel_piece, pieces, used, keys))
            least_id, next_id = next_id, next_id + len(chosen)
            table_size = max(table_size, 4 << len(chosen).bit_length())
    return endings


def _assemble(vocabulary: Vocabulary, starts: np.ndarray, endings: np.ndarray, threads: int) -> Ngrams:
    ids, shorter, context, order, prevalence = vocabulary.tree
    relabel(endings, endings, ids)
    longest_listed = vocabulary.shape.longest_listed
    links = np.stack([shorter, order <= longest_listed, np.full_like(shorter, -1)], axis=1)
    offsets, listed = _list_rows(starts, endings, links, longest_listed, threads)
    return Ngrams(offsets, listed, starts, endings, shorter, context, order, prevalence, longest_listed)


def _list_rows(
    starts: np.ndarray, endings: np.ndarray, links: np.ndarray, longest: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    # Room for the most that there could be; pages that stay untouched take no memory.
    listed, offsets = np.empty(len(endings) * longest + 1, np.int32), np.zeros(len(starts), np.int64)
    chunks = list(pairwise(chunk_edges(starts, LISTED_CHUNK)))
    thread_links = [links.copy() for _ in range(threads)]

    def list_chunk(chunk: tuple[int, int], own_links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bounds = starts[chunk[0] : chunk[1] + 1]
        ends, found = np.empty(len(bounds) - 1, np.int64), np.empty((bounds[-1] - bounds[0]) * longest + 1, np.int32)
        list_distinct(endings, bounds, own_links, ends, found)
        return ends, found[: ends.max(initial=0)]

    with ThreadPoolExecutor(threads) as pool:
        for at in range(0, len(chunks), threads):
            batch = chunks[at : at + threads]
            for (first, last), (ends, found) in zip(batch, pool.map(list_chunk, batch, thread_links), strict=True):
                listed[offsets[first] : offsets[first] + len(found)] = found
                offsets[first + 1 : last + 1] = offsets[first] + ends
    return offsets, listed[: offsets[-1]]
