"""Each row's text through a frozen pretrained encoder. This view imports torch, so a torch worker must build it."""

import msgspec
import numpy as np
import torch
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.view import Built, Embedding, Source
from medalist.modalities.text.views import cleaning
from medalist.modalities.text.views.cleaning import Cleaner, make_cleaner
from medalist.modalities.text.views.encoder import Encoder, choose_model
from medalist.modalities.text.views.raw_text import LONGEST_CELL
from medalist.modalities.text.views.style import is_english


class Settings(cleaning.Settings, frozen=True):
    pretrained: str = ""
    """A model's name or folder; by default one is chosen for the language."""


class State(Struct, frozen=True):
    cleaner: Cleaner
    model: str


View = Embedding
"""float16, of about unit variance."""


def build(source: Source) -> Built[State, View]:
    torch.set_num_threads(source.threads)
    known, columns = source.rows.main.head(source.known_count), source.schema.names("text")
    settings = msgspec.convert(source.settings, Settings)
    model = choose_model(settings.pretrained, is_english(known, columns))
    # A stored cleaner is read back with its own settings alone.
    own = cleaning.Settings(settings.lowercase, settings.strip_punctuation, settings.stop_words)
    state = State(make_cleaner(own, columns, known, LONGEST_CELL), model)
    return Built(state, transform(state, source.rows))


def transform(state: State, rows: Rows) -> View:
    """A pair of texts is given as the sum, gap and product of its two vectors; other texts are read as one."""
    encoder, cleaner = Encoder(state.model), state.cleaner

    def embedded(columns: list[str]) -> np.ndarray:
        return encoder.embed(msgspec.structs.replace(cleaner, columns=columns).texts(rows.main)) * encoder.width**0.5

    if len(cleaner.columns) != 2:
        return View(embedded(cleaner.columns).astype(np.float16))
    left, right = (embedded([column]) for column in cleaner.columns)
    return View(np.hstack([(left + right) / 2, np.abs(left - right), left * right]).astype(np.float16))
