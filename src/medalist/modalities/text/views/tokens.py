"""Texts as runs of 32-bit symbols: characters, or hashes of words. The hashes are the same on every machine."""

import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np

from medalist.features.ragged import offsets_of, spans

START, END = "\x02", "\x03"
"""Marks around every text, so that n-grams can tell how it opens and closes."""

SPACE, LETTER, LONE = 0, 1, 2
"""Kinds of character. A lone one is a word by itself: punctuation, or a sign of a script that uses no spaces."""

# Thai and Lao, Burmese, Khmer, kana, Han, half-width kana.
UNSPACED_SCRIPTS = (
    (0xE00, 0xF00),
    (0x1000, 0x10A0),
    (0x1780, 0x1800),
    (0x3040, 0x3100),
    (0x3400, 0xA000),
    (0xFF66, 0xFFA0),
)
HANGUL = (0xAC00, 0xD7A4)
STEM_LETTERS, STEM_SYLLABLES = 5, 2
SHORT_WORD, ENDING_LETTERS = 4, 2
MOST_PAIRED = 48
HASH_BASE = 0x9E3779B1
CHUNK_CHARACTERS = 1 << 17


class Tokens(NamedTuple):
    symbols: np.ndarray
    """uint32: every text's, end to end."""
    starts: np.ndarray
    """Where each text begins in `symbols`, and then their length."""


def characters(texts: list[str]) -> Tokens:
    joined = START + (END + START).join(texts) + END if texts else ""
    return Tokens(np.frombuffer(joined.encode("utf-32-le"), np.uint32), offsets_of([len(text) + 2 for text in texts]))


def words(texts: list[str]) -> Tokens:
    """Words and punctuation marks."""
    codes, firsts, ends, starts = _word_spans(texts)
    return Tokens(_hash_spans(codes, firsts, ends), starts)


def stems(texts: list[str]) -> Tokens:
    """Words known by their first letters, which joins most forms of a word in languages that inflect by suffixes."""
    codes, firsts, ends, starts = _word_spans(texts)
    lengths = np.where((codes[firsts] >= HANGUL[0]) & (codes[firsts] < HANGUL[1]), STEM_SYLLABLES, STEM_LETTERS)
    return Tokens(_hash_spans(codes, firsts, np.minimum(ends, firsts + lengths)), starts)


def skeletons(texts: list[str]) -> Tokens:
    """Short words as they are, and longer ones by their last letters; all longer ones with a capital are alike."""
    codes, firsts, ends, starts = _word_spans(texts)
    long = ends - firsts > SHORT_WORD
    symbols = _hash_spans(codes, np.where(long, ends - ENDING_LETTERS, firsts), ends)
    capital = (codes[firsts] >= ord("A")) & (codes[firsts] <= ord("Z"))
    return Tokens(np.where(long, np.where(capital, np.uint32(0), ~symbols), symbols), starts)


def alternate_words(texts: list[str]) -> Tokens:
    """Every second word and then the others, so that neighbours here are one word apart in the text."""
    symbols, starts = words(texts)
    lengths = np.diff(starts)
    firsts, inner = np.repeat(starts[:-1] + 1, lengths), np.repeat(lengths - 2, lengths)
    places = np.arange(len(symbols)) - firsts
    moved = np.where((places >= 0) & (places < inner), places // 2 + places % 2 * ((inner + 1) // 2), places)
    reordered = np.empty_like(symbols)
    reordered[firsts + moved] = symbols
    return Tokens(reordered, starts)


def word_pairs(texts: list[str]) -> Tokens:
    """Each text's first distinct words, and a symbol for every two of them, in any order and at any distance."""
    symbols, starts = words(texts)
    owners = np.repeat(np.arange(len(texts)), np.diff(starts))
    firsts = np.sort(np.unique(owners << 32 | symbols, return_index=True)[1])
    places = np.arange(len(firsts)) - np.searchsorted(firsts, starts)[owners[firsts]]
    kept, places = firsts[places < MOST_PAIRED], places[places < MOST_PAIRED]
    # Each word meets itself and those before it. The marks around a text then count its words twice more.
    _, partners = spans(np.arange(len(kept)) - places, places + 1)
    ours, theirs = np.repeat(symbols[kept], places + 1), symbols[kept][partners]
    low, high = np.minimum(ours, theirs), np.maximum(ours, theirs)
    paired = (low ^ low >> 15) * np.uint32(HASH_BASE) + high
    return Tokens(paired, offsets_of(np.bincount(owners[kept], places + 1, len(texts)).astype(np.int64)))


def in_chunks(tokenise: Callable[[list[str]], Tokens], texts: list[str], threads: int = 1) -> Tokens:
    """Tokenise a piece at a time, which bounds memory and stays in the processor's cache."""
    edges = chunk_edges(offsets_of(list(map(len, texts))), CHUNK_CHARACTERS)
    with ThreadPoolExecutor(threads) as pool:
        pieces = list(pool.map(lambda first, last: tokenise(texts[first:last]), edges[:-1], edges[1:]))
    lengths = np.concatenate([np.diff(piece.starts) for piece in pieces])
    return Tokens(np.concatenate([piece.symbols for piece in pieces]), offsets_of(lengths))


def chunk_edges(starts: np.ndarray, size: int) -> list[int]:
    """Rows that cut the texts into at least one piece of about `size` symbols."""
    cuts = np.unique(np.searchsorted(starts, np.arange(size, starts[-1], size)))
    return [0, *cuts[cuts < len(starts) - 1].tolist(), len(starts) - 1]


def _word_spans(texts: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The characters, where each word begins and ends among them, and each text's first word."""
    codes, starts = characters(texts)
    kinds = _character_kinds().take(codes, mode="clip")
    joined = np.zeros(len(codes) + 1, bool)
    joined[1:-1] = (kinds[1:] == LETTER) & (kinds[:-1] == LETTER)
    firsts = np.flatnonzero((kinds != SPACE) & ~joined[:-1])
    return codes, firsts, np.flatnonzero((kinds != SPACE) & ~joined[1:]) + 1, np.searchsorted(firsts, starts)


def _hash_spans(codes: np.ndarray, firsts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Polynomial hashes of all spans at once, as differences of one running sum."""
    powers, inverse_powers = _powers(len(codes).bit_length())
    sums = np.zeros(len(codes) + 1, np.uint32)
    np.cumsum(codes * powers[: len(codes)], dtype=np.uint32, out=sums[1:])
    return (sums[ends] - sums[firsts]) * inverse_powers[firsts]


@cache
def _powers(bits: int) -> list[np.ndarray]:
    bases = HASH_BASE, pow(HASH_BASE, -1, 1 << 32)
    return [np.full(1 << bits, base, np.uint32).cumprod(dtype=np.uint32) for base in bases]


@cache
def _character_kinds() -> np.ndarray:
    """By code point. The last entry stands for all beyond it, such as emoji."""
    groups = np.array([unicodedata.category(chr(code))[0] for code in range(1 << 16)])
    kinds = np.where(np.isin(groups, ["L", "M", "N"]), LETTER, np.where(groups == "Z", SPACE, LONE)).astype(np.uint8)
    kinds[[ord("\t"), ord("\r")]] = SPACE
    for first, end in UNSPACED_SCRIPTS:
        kinds[first:end] = LONE
    return kinds
