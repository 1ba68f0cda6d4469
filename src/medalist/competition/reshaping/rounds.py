"""A sample that asks for each series again, a horizon later, under an id with another last word."""

import polars as pl

from medalist.competition.reshaping.forms import Melting

_LAST_WORD = r"[\W_]\pL+$"


def find_rounds(known: pl.Series, asked: pl.Series) -> tuple[str, ...]:
    """The last words in the sample's order, if train's ids all have the first, and each goes with every series."""
    asked = asked.unique(maintain_order=True)
    words = _last_words(asked).unique(maintain_order=True)
    if len(words) < 2 or words.has_nulls() or len(asked) != len(words) * len(known):
        return ()
    is_same = set(_ending_in(asked, words[0])) == set(known)
    return tuple(words) if is_same else ()


def in_later_rounds(rows: pl.DataFrame, rounds: tuple[str, ...], melting: Melting) -> pl.DataFrame:
    """`rows` with train's own ids, and with names of periods such as F1 that count on through the rounds."""
    ids, periods = rows[melting.keys[0]], rows[melting.time]
    passed = _last_words(ids).replace_strict(rounds, range(len(rounds)), default=None, return_dtype=pl.Int64)
    steps = periods.str.extract("([0-9]+)$").cast(pl.Int64)
    later = periods.str.replace("[0-9]+$", "") + (steps + passed * steps.max()).cast(pl.String)
    is_later = (passed > 0).fill_null(False) & steps.is_not_null()
    return rows.with_columns(_ending_in(ids, rounds[0]).zip_with(is_later, ids), later.zip_with(is_later, periods))


def _last_words(ids: pl.Series) -> pl.Series:
    return ids.str.extract(_LAST_WORD, 0)


def _ending_in(ids: pl.Series, word: str) -> pl.Series:
    return ids.str.replace(_LAST_WORD, "") + word
