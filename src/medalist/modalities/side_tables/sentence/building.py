"""The sentence views. They differ only in how much they write and pretrain."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct, structs

from medalist.competition.schema import Rows
from medalist.features.linked.bags import positions
from medalist.features.memory import one_pass
from medalist.features.moments import sample_of
from medalist.features.ragged import offsets_of
from medalist.features.view import Built, Source
from medalist.modalities.side_tables.sentence.view import UNKNOWN, Sentences
from medalist.modalities.side_tables.sentence.writing import Phrase, learn_fields, write_fields
from medalist.modalities.side_tables.word2vec import learn_vectors

MOST_VOCABULARY = 50_000
MOST_COUNTED_ROWS = 200_000
CHUNK_ROWS = 50_000

Positive = Annotated[int, msgspec.Meta(gt=0)]


class SentenceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    longest_field: Positive = 64
    rare: int = 10
    """Tokens seen this many times or fewer become one unknown token."""
    dimensions: Positive = 200
    window: Positive = 10
    epochs: Positive = 5
    most_pretrained_tokens: Positive = 3_000_000
    """Over all epochs."""


class SentenceState(Struct, frozen=True):
    fields: list[Phrase]
    longest_field: int
    vocabulary: list[str]


@dataclass(frozen=True)
class SentenceView:
    defaults: dict[str, Any] = field(default_factory=dict)

    Settings, State, View = SentenceSettings, SentenceState, Sentences

    def build(self, source: Source) -> Built[SentenceState, Sentences]:
        settings, fields = msgspec.convert(self.defaults | source.settings, SentenceSettings), learn_fields(source)
        known = sample_of(source, MOST_COUNTED_ROWS)
        with one_pass():
            written = write_fields(fields, Rows(known, source.rows.sides), settings.longest_field)
            counts = pl.concat(tokens.group_by("token").len() for tokens in written).group_by("token").sum()
        common = counts.filter(pl.col("len") > settings.rare).sort("len", "token", descending=[True, False])
        vocabulary = list(dict.fromkeys(["<unknown>", *common["token"][:MOST_VOCABULARY]]))
        state = SentenceState(fields, settings.longest_field, vocabulary)
        view = self.transform(state, source.rows)
        return Built(state, structs.replace(view, vectors=_pretrain(view, settings, source)))

    def transform(self, state: SentenceState, rows: Rows) -> Sentences:
        chunks = [_encode(state, Rows(main, rows.sides)) for main in rows.main.iter_slices(CHUNK_ROWS)]
        tokens, fields, lengths = map(np.concatenate, zip(*chunks, strict=True))
        names, no_vectors = [field.name for field in state.fields], np.empty((0, 0), np.float32)
        return Sentences(tokens, fields, offsets_of(lengths), state.vocabulary, names, no_vectors)


full = SentenceView()
brief = SentenceView({"longest_field": 24, "dimensions": 48, "window": 5, "most_pretrained_tokens": 1_200_000})


def _encode(state: SentenceState, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    with one_pass():
        pieces = list(write_fields(state.fields, rows, state.longest_field))
    written = pl.concat(pieces)
    owners, tokens = written["row"].to_numpy(), positions(written["token"], state.vocabulary)
    fields = np.repeat(np.arange(len(pieces), dtype=np.int16), [len(piece) for piece in pieces])
    tokens, order = np.where(tokens < len(state.vocabulary), tokens, UNKNOWN), np.argsort(owners, kind="stable")
    return tokens[order].astype(np.int32), fields[order], np.bincount(owners)


def _pretrain(view: Sentences, settings: SentenceSettings, source: Source) -> np.ndarray:
    size, allowed = int(view.starts[source.known_count]), settings.most_pretrained_tokens
    sentences = [view.tokens[view.span(row)] for row in range(0, source.known_count, 1 + size // allowed)]
    epochs = int(np.clip(allowed // size, 1, settings.epochs))
    return learn_vectors(sentences, len(view.vocabulary), settings.dimensions, settings.window, epochs, source.seed)
