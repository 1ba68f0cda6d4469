"""The `span-tokens` view: each text cut into tokens, beside what else its row says.

A token is a run of letters and digits or a single other character. Each row begins with one more, which stands for the
empty answer. A field holds two values for each token: its chance to start the span, and its chance to end it.
"""

import re
import zlib
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import chain, product

import numpy as np
import polars as pl
from markupsafe import Markup
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.ragged import offsets_of, spans
from medalist.features.view import Built, Source
from medalist.metrics.regions import Regions, Rule
from medalist.modalities.spans.cells import LONGEST_TEXT, true_span, word_overlap
from medalist.modalities.spans.decoding import best_spans

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese, whose every character is a token."""
TOKEN = re.compile(rf"[^\W{_UNSPACED}]+|\S")
MOST_CONTEXT_COLUMNS, MOST_CATEGORIES = 4, 50
LONGEST_CONTEXT = 400
EXPONENTS, ONE_WORD_FACTORS = (1.5, 1.0), (1.0, 2.0, 3.0)
SHOWN_MARGIN = 160
"""The characters that the report shows on each side of a span."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class State(Struct, frozen=True):
    column: str
    categories: tuple[str, ...]
    questions: tuple[str, ...]


class View(Struct, frozen=True, dict=True):
    frame: pl.DataFrame
    """`text`, and `context` with the row's categories and other texts."""
    groups: np.ndarray
    """A hash of each row's categories."""
    offsets: np.ndarray
    bounds: np.ndarray
    """(tokens, 2): where each token begins and ends in its text."""
    hashes: np.ndarray
    """Of each token in lower case."""

    @cached_property
    def texts(self) -> list[str]:
        return self.frame["text"].to_list()

    @cached_property
    def contexts(self) -> list[str]:
        return self.frame["context"].to_list()

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def begins_word(self) -> np.ndarray:
        begins = np.append(True, self.bounds[1:, 0] != self.bounds[:-1, 1])
        begins[self.offsets[:-1]] = begins[self.offsets[:-1] + (self.counts > 1)] = True
        return begins

    @property
    def widths(self) -> np.ndarray:
        return 2 * self.counts

    @property
    def rules(self) -> Sequence[Rule]:
        return list(product(EXPONENTS, ONE_WORD_FACTORS))

    def tokens(self, rows: np.ndarray) -> np.ndarray:
        return spans(self.offsets[rows], self.counts[rows])[1]

    def true_tokens(self, rows: np.ndarray, truth: Regions) -> np.ndarray:
        """(rows, 2): the first and last token, counted in the row. One that the answer cuts counts only alone."""
        found = np.zeros((len(rows), 2), np.int64)
        for at, row in enumerate(rows.tolist()):
            for first, length in truth.at(row).tolist():
                begins, ends = self.bounds[self.offsets[row] + 1 : self.offsets[row + 1]].T
                start, stop = begins.searchsorted(first), ends.searchsorted(first + length, "right")
                if start >= stop:
                    start, stop = ends.searchsorted(first, "right"), begins.searchsorted(first + length)
                found[at] = start + 1, stop
        return found

    def errors(self, rows: np.ndarray, field: np.ndarray, truth: Regions) -> np.ndarray:
        errors = field.reshape(-1, 2).copy()
        errors[offsets_of(self.counts[rows])[:-1, None] + self.true_tokens(rows, truth), [0, 1]] -= 1
        return errors.ravel()

    def overlaps(self, rows: np.ndarray, field: np.ndarray, truth: Regions) -> np.ndarray:
        overlaps = []
        for row, answers in zip(
            rows.tolist(), self._best(rows, field, self.rules).swapaxes(0, 1).tolist(), strict=True
        ):
            true = true_span(text := self.texts[row], truth, row)
            given = [text[first:end] for first, end in answers]
            known = {each: word_overlap(true, each) for each in set(given)}
            overlaps.append([known[each] for each in given])
        return np.array(overlaps).transpose(2, 0, 1)[:, :, None]

    def cells(self, rows: np.ndarray, field: np.ndarray, rules: Sequence[Rule]) -> list[list[str | None]]:
        answers = self._best(rows, field, rules)[0].tolist()
        return [[self.texts[row][first:end] or None for row, (first, end) in zip(rows, answers, strict=True)]]

    def marked(self, row: int, field: np.ndarray, rules: Sequence[Rule], truth: Regions) -> tuple[Markup, Markup]:
        first, length = truth.at(row).sum(0)
        answer = self._best(np.array([row]), field, rules)[0, 0]
        return self._markup(row, first, first + length), self._markup(row, *answer)

    def _best(self, rows: np.ndarray, field: np.ndarray, rules: Sequence[Rule]) -> np.ndarray:
        """(rules, rows, 2): where each answer begins and ends in its text."""
        tokens = self.tokens(rows)
        best = best_spans(field.reshape(-1, 2), self.counts[rows], self.begins_word[tokens], rules)
        return self.bounds[tokens[best], [0, 1]]

    def _markup(self, row: int, first: int, end: int) -> Markup:
        text, context = self.frame.row(row)
        before = "…" * int(first > SHOWN_MARGIN) + text[:first][-SHOWN_MARGIN:]
        after = text[end : end + SHOWN_MARGIN] + "…" * int(len(text) > end + SHOWN_MARGIN)
        return Markup("<p><small>{}</small> {}<mark>{}</mark>{}</p>").format(context, before, text[first:end], after)


def build(source: Source) -> Built[State, View]:
    state = source.stored or _state(source)
    return Built(state, transform(state, source.rows))


def transform(state: State, rows: Rows) -> View:
    def joined(names: tuple[str, ...]) -> pl.Series:
        cells = [rows.main[name].cast(pl.String).fill_null("").str.head(LONGEST_CONTEXT) for name in names]
        return pl.Series(
            [" ; ".join(row) for row in zip(*cells, strict=True)] or [""] * len(rows.main), dtype=pl.String
        )

    texts, hashed = rows.main[state.column].fill_null("").str.head(LONGEST_TEXT), cache(token_hash)
    counts, bounds, hashes = [], [], []
    for text in texts:
        found = list(TOKEN.finditer(text))
        counts.append(len(found) + 1)
        bounds.append(np.fromiter(chain((0, 0), *(token.span() for token in found)), np.int32))
        hashes.append(np.array([0, *(hashed(token[0]) for token in found)], np.uint32))
    return View(
        pl.DataFrame({"text": texts, "context": joined(state.categories + state.questions)}),
        np.array([hashed(cell) for cell in joined(state.categories)], np.uint32),
        offsets_of(counts),
        np.concatenate(bounds).reshape(-1, 2),
        np.concatenate(hashes),
    )


def token_hash(token: str) -> int:
    return zlib.crc32(token.lower().encode())


def _state(source: Source) -> State:
    schema, train = source.schema, source.rows.main[: source.train_count]
    assert schema.regions
    # With no test rows, nothing else says that the answer's place will not be given.
    unread = {schema.regions.column, schema.regions.traits.get("starts")}
    others = [name for name in schema.names("category", "text", "number") if name not in unread]
    few = [name for name in others if train[name].n_unique() <= min(MOST_CATEGORIES, len(train) / 4)]
    # A question may repeat often enough to be read as a category.
    spaced = [name for name in schema.names("category") if train[name].str.contains(" ").sum() > len(train) / 2]
    wordy = [name for name in others if name not in few and name in (*schema.names("text"), *spaced)]
    categories = [name for name in few if train[name].n_unique() > 1]
    return State(schema.regions.column, tuple(categories[:MOST_CONTEXT_COLUMNS]), tuple(wordy[:MOST_CONTEXT_COLUMNS]))
