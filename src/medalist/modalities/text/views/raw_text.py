"""Each row's text as it is, for models that bring their own tokeniser."""

import msgspec
import numpy as np
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.ragged import offsets_of
from medalist.features.view import Built, Source
from medalist.modalities.text.views.cleaning import Cleaner, Settings, make_cleaner
from medalist.modalities.text.views.style import is_english

# Encoders read a few hundred tokens at most.
LONGEST_CELL = 2000


class State(Struct, frozen=True):
    cleaner: Cleaner
    english: bool


class View(Struct, frozen=True):
    encoded: np.ndarray
    starts: np.ndarray
    english: bool

    def texts(self, rows: np.ndarray) -> list[str]:
        return [self.encoded[self.starts[row] : self.starts[row + 1]].tobytes().decode() for row in rows]


def build(source: Source) -> Built[State, View]:
    known = source.rows.main.head(source.known_count)
    settings = msgspec.convert(source.settings, Settings)
    cleaner = make_cleaner(settings, source.schema.names("text"), known, LONGEST_CELL)
    state = State(cleaner, is_english(known, cleaner.columns))
    return Built(state, transform(state, source.rows))


def transform(state: State, rows: Rows) -> View:
    encoded = [text.encode() for text in state.cleaner.texts(rows.main)]
    return View(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(list(map(len, encoded))), state.english)
