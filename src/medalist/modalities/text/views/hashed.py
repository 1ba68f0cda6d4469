"""TF-IDF of hashed n-grams without a compiled kernel, for the small features of the dense table."""

import numpy as np
import polars as pl
from scipy import sparse

from medalist.modalities.text.views import tokens

BUCKET_BITS = 17
SAMPLED_CHARACTERS = 600

UNITS = {
    "words": (tokens.words, (1,)),
    "characters": (tokens.characters, (1,)),
    "character pairs": (tokens.characters, (2,)),
    "character triples": (tokens.characters, (3,)),
    "phrases": (tokens.words, (1, 2)),
}


def presence(texts: pl.Series, unit: str) -> sparse.csr_array:
    """(texts, buckets): 1 where a text holds an n-gram of `unit`, in either case."""
    tokenise, orders = UNITS[unit]
    lowered = texts.fill_null("").str.slice(0, SAMPLED_CHARACTERS).str.to_lowercase().to_list()
    symbols, starts = tokens.in_chunks(tokenise, lowered)
    rows = np.repeat(np.arange(len(texts), dtype=np.int64), np.diff(starts))
    inside = np.ones(len(symbols), bool)
    inside[starts[:-1]] = inside[starts[1:] - 1] = False
    hashes, whole, cells = np.zeros_like(symbols), inside, []
    for order in range(1, max(orders) + 1):
        hashes = (hashes ^ (hashes >> 15) ^ np.roll(symbols, order - 1)) * np.uint32(0x85EBCA6B)
        whole = whole & np.roll(inside, order - 1)
        if order in orders:
            cells.append(rows[whole] << BUCKET_BITS | hashes[whole] >> (32 - BUCKET_BITS))
    ordered = np.sort(np.concatenate(cells))
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    offsets = np.searchsorted(distinct, np.arange(len(texts) + 1) << BUCKET_BITS)
    contents = np.ones(len(distinct), np.float32), distinct & ((1 << BUCKET_BITS) - 1), offsets
    return sparse.csr_array(contents, shape=(len(texts), 1 << BUCKET_BITS))


def rarity(holders: np.ndarray, text_count: int) -> np.ndarray:
    """Inverse document frequency, from how many texts hold each n-gram."""
    return (np.log((1 + text_count) / (1 + holders)) + 1).astype(np.float32)
