"""What the n-gram views share. They differ only in their symbols and their longest n-gram."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from medalist.competition.schema import Rows
from medalist.features.text import ngrams
from medalist.features.text.cleaning import Cleaner, Settings, make_cleaner
from medalist.features.text.tokens import Tokens, in_chunks
from medalist.features.view import Built, Source


class State(Struct, frozen=True):
    cleaner: Cleaner
    vocabulary: ngrams.Vocabulary


@dataclass(frozen=True)
class NgramView:
    tokenise: Callable[[list[str]], Tokens]
    shape: ngrams.Shape
    defaults: dict[str, Any] = field(default_factory=dict)

    def build(self, source: Source) -> Built[State, ngrams.Ngrams]:
        settings = msgspec.convert(self.defaults | source.settings, Settings)
        cleaner = make_cleaner(settings, source.schema.names("text"), source.rows.main.head(source.known_count))
        tokens = in_chunks(self.tokenise, cleaner.texts(source.rows.main), source.threads)
        # An n-gram seen once can still meet a test row that has not been counted.
        shape = self.shape if source.known_count > source.train_count else replace(self.shape, least_count=1)
        vocabulary, view = ngrams.learn(tokens, source.known_count, shape, source.threads)
        return Built(State(cleaner, vocabulary), replace(view, unlabelled=(source.train_count, source.known_count)))

    def transform(self, state: State, rows: Rows) -> ngrams.Ngrams:
        return ngrams.look_up(in_chunks(self.tokenise, state.cleaner.texts(rows.main)), state.vocabulary)
