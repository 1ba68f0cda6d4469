"""Each row's text through a frozen pretrained encoder, as much of it as the clock allows."""

import textwrap
import time
from functools import partial

import msgspec
import numpy as np
import polars as pl
import torch
from msgspec import Struct, structs

from medalist.competition.schema import Rows
from medalist.features.ragged import offsets_of
from medalist.features.view import Built, Embedding, Source
from medalist.modalities.text.views import cleaning
from medalist.modalities.text.views.cleaning import Cleaner, make_cleaner
from medalist.modalities.text.views.encoder import PADDING, TextEncoder, Tokens, mean_over
from medalist.storage import row_chunks
from medalist.training.devices import best_device, precision, to_device, within_memory
from medalist.training.pretrained.running import Summary, encoded

LONGEST_CELL = 20_000
TOKEN_LIMITS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096)
WINDOW_TOKENS = 256
"""Sentence encoders learned on no longer texts, so a document is the mean of windows of this size."""
BYTES_A_TOKEN = 4
BATCH_TOKENS = {"cpu": 1000}
ACCELERATED_BATCH_TOKENS = 16_000
TIMED_ROWS = 200
COMPONENTS = 24


class Settings(cleaning.Settings, frozen=True):
    pretrained: str = ""
    """A model's name or folder; by default one is chosen for the language and the time."""


class State(Struct, frozen=True):
    cleaner: Cleaner
    model: str
    most_tokens: int = 128
    summary: Summary | None = None


View = Embedding
"""float16, of about unit variance."""


def build(source: Source) -> Built[State, View]:
    if source.stored:
        return Built(source.stored, _view(source.stored, source.rows.main, source.threads))
    began, known = time.perf_counter(), source.rows.main.head(source.known_count)
    settings = msgspec.convert(source.settings, Settings)
    # A stored cleaner is read back with its own settings alone.
    own = cleaning.Settings(settings.lowercase, settings.strip_punctuation, settings.stop_words)
    state = State(make_cleaner(own, source.schema.names("text"), known, LONGEST_CELL), settings.pretrained)
    state = structs.replace(state, most_tokens=_affordable_tokens(state, source, began + source.seconds))
    vectors = _view(state, source.rows.main, source.threads).vectors
    state = structs.replace(state, summary=Summary.of(vectors[: source.known_count], COMPONENTS))
    return Built(state, _summarised(state, vectors))


def transform(state: State, rows: Rows) -> View:
    return _view(state, rows.main, torch.get_num_threads())


def _view(state: State, frame: pl.DataFrame, threads: int) -> View:
    """A pair of texts is given as the sum, gap and product of its two vectors; other texts are read as one."""
    encoder = TextEncoder(state.model).to(best_device())
    sides = [_embedded(encoder, texts, state.most_tokens, threads) for texts in _sides(state.cleaner, frame)]
    if len(sides) == 1:
        return _summarised(state, sides[0])
    left, right = sides
    return _summarised(state, np.hstack([(left + right) / 2, np.abs(left - right), left * right]))


def _summarised(state: State, vectors: np.ndarray) -> View:
    if not state.summary:
        return View(vectors)
    summary = state.summary.apply(vectors)
    if len(state.cleaner.columns) == 2:
        cosine = vectors[:, -vectors.shape[1] // 3 :].mean(1, np.float32, keepdims=True)
        summary = np.hstack([cosine, summary])
    return View(vectors, summary)


def _sides(cleaner: Cleaner, frame: pl.DataFrame) -> list[list[str]]:
    groups = [[column] for column in cleaner.columns] if len(cleaner.columns) == 2 else [cleaner.columns]
    return [structs.replace(cleaner, columns=columns).texts(frame) for columns in groups]


def _embedded(encoder: TextEncoder, texts: list[str], most_tokens: int, threads: int) -> np.ndarray:
    places: dict[str, int] = {}
    rows = np.array([places.setdefault(text, len(places)) for text in texts], np.int64)
    distinct, vectors = list(places), np.empty((len(places), encoder.width), np.float16)
    for chunk in row_chunks(len(distinct), max(encoder.width, most_tokens)) if distinct else ():
        windows = [_windows(text, most_tokens) for text in distinct[chunk]]
        tokens = encoder.tokenise([window for each in windows for window in each], min(most_tokens, WINDOW_TOKENS))
        batches = tokens.batches(BATCH_TOKENS.get(best_device().type, ACCELERATED_BATCH_TOKENS))
        found = np.empty((len(tokens.lengths), encoder.width), np.float32)
        found[np.concatenate(batches)] = np.vstack(list(encoded(partial(_means, encoder, tokens), batches, threads)))
        sums = np.add.reduceat(found * tokens.lengths[:, None], offsets_of(list(map(len, windows)))[:-1])
        vectors[chunk] = sums / (np.sqrt(np.square(sums).mean(1, keepdims=True)) + 1e-12)
    return vectors[rows]


def _windows(text: str, most_tokens: int) -> list[str]:
    if most_tokens <= WINDOW_TOKENS:
        return [text]
    characters = BYTES_A_TOKEN * len(text) / max(len(text.encode()), 1)
    return textwrap.wrap(text[: int(most_tokens * characters)], int(WINDOW_TOKENS * characters) or 1) or [""]


def _means(encoder: TextEncoder, tokens: Tokens, places: np.ndarray) -> np.ndarray:
    def means_of(some: np.ndarray) -> np.ndarray:
        ids, parts = map(to_device, tokens.batch(some))
        with precision(half_precision=True):
            return mean_over(encoder(ids, parts), parts != PADDING).cpu().numpy()

    return np.vstack(within_memory(means_of, places))


def _affordable_tokens(state: State, source: Source, deadline: float) -> int:
    frame, encoder = source.rows.main, TextEncoder(state.model).to(best_device())
    texts = [text for side in _sides(state.cleaner, frame.gather_every(1 + len(frame) // TIMED_ROWS)) for text in side]
    lengths = np.array([len(ids) for ids in encoder.tokeniser(texts)["input_ids"]])
    _embedded(encoder, texts[:2], TOKEN_LIMITS[0], 1)
    timed, began = TOKEN_LIMITS[3], time.perf_counter()
    _embedded(encoder, texts, timed, source.threads)
    seconds_a_token = (time.perf_counter() - began) / lengths.clip(max=timed).sum()
    cells = sum(len(set(side)) for side in _sides(state.cleaner, frame))
    each = (deadline - time.perf_counter()) / seconds_a_token / cells
    return max((limit for limit in TOKEN_LIMITS if lengths.clip(max=limit).mean() <= each), default=TOKEN_LIMITS[0])
