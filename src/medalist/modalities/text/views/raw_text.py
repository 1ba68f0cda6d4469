"""Each row's text as it is, after a few of its categories, for models that bring their own tokeniser."""

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows, Schema
from medalist.features.ragged import offsets_of
from medalist.features.view import Built, Source
from medalist.modalities.text.views.cleaning import CONTEXT_BREAK, Cleaner, Settings, make_cleaner

# Encoders read a few hundred tokens at most.
LONGEST_CELL = 3000
MOST_CONTEXT_COLUMNS, LONGEST_CONTEXT = 3, 80
WORD = r"\p{L}{3}|[\p{Han}\p{Hangul}]"


class State(Struct, frozen=True):
    cleaner: Cleaner
    context: tuple[str, ...] = ()


class View(Struct, frozen=True):
    encoded: np.ndarray
    starts: np.ndarray
    paired: bool = False

    def texts(self, rows: np.ndarray) -> list[str]:
        return [self.encoded[self.starts[row] : self.starts[row + 1]].tobytes().decode() for row in rows]


def build(source: Source) -> Built[State, View]:
    known, settings = source.rows.main.head(source.known_count), msgspec.convert(source.settings, Settings)
    # The longest comes last, where a cut costs the others nothing.
    columns = sorted(source.schema.names("text"), key=lambda name: known[name].str.len_chars().sum())
    state = source.stored or State(make_cleaner(settings, columns, known, LONGEST_CELL), context(source.schema, known))
    return Built(state, transform(state, source.rows))


def transform(state: State, rows: Rows) -> View:
    texts = state.cleaner.texts(rows.main)
    if state.context:
        cells = pl.concat_str(state.context, separator=" ", ignore_nulls=True).str.head(LONGEST_CONTEXT)
        contexts = rows.main.select(cells.str.replace_all(r"\p{Cc}", " ")).to_series()
        texts = [f"{before}{CONTEXT_BREAK}{text}" for before, text in zip(contexts, texts, strict=True)]
    encoded = [text.encode() for text in texts]
    starts = offsets_of(list(map(len, encoded)))
    return View(np.frombuffer(b"".join(encoded), np.uint8), starts, paired=len(state.cleaner.columns) > 1)


def context(schema: Schema, known: pl.DataFrame) -> tuple[str, ...]:
    """The categories that are words, those that say most first. Codes such as A47 are left to the table's models."""
    worded = [name for name in schema.names("category") if known[name].str.contains(WORD).any()]
    varied = sorted((name for name in worded if known[name].n_unique() > 1), key=lambda name: -known[name].n_unique())
    return tuple(varied[:MOST_CONTEXT_COLUMNS])
