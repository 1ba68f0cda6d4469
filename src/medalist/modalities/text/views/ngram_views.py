"""The n-gram views. They differ only in their symbols and their longest n-gram."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from medalist.competition.schema import Rows
from medalist.features.view import Built, Source
from medalist.modalities.text.views import cleaning, ngrams, tokens
from medalist.modalities.text.views.cleaning import Cleaner, make_cleaner


class NgramState(Struct, frozen=True):
    cleaner: Cleaner
    vocabulary: ngrams.Vocabulary


@dataclass(frozen=True)
class NgramView:
    tokenise: Callable[[list[str]], tokens.Tokens]
    shape: ngrams.NgramShape
    defaults: dict[str, Any] = field(default_factory=dict)

    Settings, State, View = cleaning.Settings, NgramState, ngrams.Ngrams

    def build(self, source: Source) -> Built[NgramState, ngrams.Ngrams]:
        settings = msgspec.convert(self.defaults | source.settings, cleaning.Settings)
        cleaner = make_cleaner(settings, source.schema.names("text"), source.rows.main.head(source.known_count))
        symbols = tokens.in_chunks(self.tokenise, cleaner.texts(source.rows.main), source.threads)
        # An n-gram seen once can still meet a test row that has not been counted.
        shape = self.shape if source.known_count > source.train_count else replace(self.shape, least_count=1)
        vocabulary, view = ngrams.learn(symbols, source.known_count, shape, source.threads)
        return Built(
            NgramState(cleaner, vocabulary), replace(view, unlabelled=(source.train_count, source.known_count))
        )

    def transform(self, state: NgramState, rows: Rows) -> ngrams.Ngrams:
        return ngrams.look_up(tokens.in_chunks(self.tokenise, state.cleaner.texts(rows.main)), state.vocabulary)


_TRIPLES = ngrams.NgramShape(longest=3, longest_listed=3)

words = NgramView(tokens.words, _TRIPLES)
characters = NgramView(tokens.characters, ngrams.NgramShape(longest=7, longest_listed=5))
skeletons = NgramView(tokens.skeletons, _TRIPLES)
stems = NgramView(tokens.stems, _TRIPLES, {"lowercase": True})
skips = NgramView(tokens.alternate_words, ngrams.NgramShape(longest=2, longest_listed=2))
word_pairs = NgramView(
    tokens.word_pairs, ngrams.NgramShape(longest=1, longest_listed=1), {"lowercase": True, "strip_punctuation": True}
)
content_words = NgramView(
    tokens.words,
    ngrams.NgramShape(longest=1, longest_listed=1),
    {"lowercase": True, "strip_punctuation": True, "stop_words": True},
)
