"""What a booster knows of each token: its place, its look, how often its like were in a span, and the same nearby."""

import numpy as np
from msgspec import Struct

from medalist.features.ragged import offsets_of
from medalist.modalities.spans.view import TOKEN, View, token_hash

SMOOTHING = 4
NEARBY = (-2, -1, 1, 2)
QUESTION_REACHES = (3, 10, 30)
MARKS = 4
"""The look of a token that is no word is this or more."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Rates(Struct, frozen=True):
    """For each sort of token: how much more often than usual it lay in a span, started one and ended one."""

    keys: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, signals: np.ndarray) -> Rates:
        distinct, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        sums = np.column_stack([np.bincount(places, signal) for signal in signals.T])
        return cls(distinct, (sums / (counts + SMOOTHING)[:, None]).astype(np.float32))

    def at(self, keys: np.ndarray) -> np.ndarray:
        places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return self.values[places] * (self.keys[places] == keys)[:, None]


class Tokens:
    """Those of some rows, end to end."""

    def __init__(self, view: View, rows: np.ndarray) -> None:
        self._view, self._rows, self._tokens = view, rows, view.tokens(rows)
        self.counts = view.counts[rows]
        self.firsts = offsets_of(self.counts)[:-1]
        self.place = np.arange(len(self._tokens)) - self.spread(self.firsts)
        self._to_end = self.spread(self.counts) - 1 - self.place

    def spread(self, by_row: np.ndarray) -> np.ndarray:
        return by_row.repeat(self.counts, axis=0)

    def sorts(self) -> list[np.ndarray]:
        """Keys of the token; of it in the row's category; of that after the token before it; of the category alone."""
        word = self._view.hashes[self._tokens].astype(np.uint64)
        group = self.spread(self._view.groups[self._rows]).astype(np.uint64)
        in_group = word * _MIXER + group
        return [word, in_group, in_group * _MIXER + self._shifted(word, -1, 0), group]

    def signals(self, spans: np.ndarray) -> np.ndarray:
        """(tokens, 3): what `Rates` averages. A short span says more of each of its tokens than a long one."""
        start, end = self.spread(spans).T
        inside = (self.place >= start) & (self.place <= end)
        chance = 1 / self.spread(self.counts)
        return np.column_stack([inside / (end - start + 1), self.place == start, self.place == end]) - chance[:, None]

    def features(self, rates: list[np.ndarray]) -> np.ndarray:
        """`rates` are those of each of `sorts`."""
        view, tokens = self._view, self._tokens
        begins_word = view.begins_word[tokens]
        gap = view.bounds[tokens, 0] - self._shifted(view.bounds[tokens, 1], -1, 0)
        look = [gap, self._shifted(gap, 1, -1), np.diff(view.bounds[tokens])[:, 0], self._looks()]
        merit = np.where(self.place > 0, rates[1][:, 0], -1)
        best = self.spread(np.maximum.reduceat(merit, self.firsts))
        peak = self.spread(np.maximum.reduceat(np.where(merit == best, self.place, 0), self.firsts))
        before = self._running(merit.clip(0))
        columns = [
            *(self.place, self._to_end, self.spread(np.add.reduceat(begins_word, self.firsts, dtype=np.int64))),
            *look,
            *np.hstack(rates).T,
            *(self._shifted(each, step) for each in (merit, look[3]) for step in NEARBY),
            *(self._shifted(rates[1][:, 1], step) for step in (-1, 1)),
            *(self._shifted(rates[1][:, 2], step) for step in (-1, 1)),
            *(best, best - merit, self.place - peak, before, self._from_end(before) - before),
            # Marks between a token and the peak end the clause that holds it.
            (marks := self._running(look[3] >= MARKS)) - marks[self.spread(self.firsts) + peak],
            *self._question_features(),
        ]
        return np.stack(columns, axis=1, dtype=np.float32, casting="unsafe")

    def _looks(self) -> np.ndarray:
        """A code for a token's first character: one for each of small letters, capitals and digits, or a mark's own."""
        texts = [self._view.texts[row] + " " for row in self._rows]
        codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
        starts = self.spread(offsets_of([len(text) for text in texts])[:-1]) + self._view.bounds[self._tokens, 0]
        distinct, places = np.unique(codes[starts], return_inverse=True)
        return np.array([_look(chr(code)) for code in distinct])[places] * (self.place > 0)

    def _question_features(self) -> list[np.ndarray]:
        """Whether the row's context has the token too, and how much of it lies just before and just after."""
        contexts = [self._view.contexts[row] for row in self._rows]
        known = {context: {token_hash(token) for token in TOKEN.findall(context)} for context in set(contexts)}
        asked = [row << 32 | word for row, context in enumerate(contexts) for word in known[context]]
        own = self.spread(np.arange(len(contexts))) << 32 | self._view.hashes[self._tokens]
        _, sort, repeats = np.unique(own, return_inverse=True, return_counts=True)
        # A word that the text repeats says little about where to look.
        matched = np.isin(own, asked) / repeats[sort]
        total, at = self._running(matched), np.arange(len(own))
        sides = [
            side
            for reach in QUESTION_REACHES
            for side in (
                total - matched - total[at - np.minimum(reach + 1, self.place)],
                total[at + np.minimum(reach, self._to_end)] - total,
            )
        ]
        near = sides[2] + sides[3]
        return [matched, *sides, self.spread(np.maximum.reduceat(near, self.firsts)) - near]

    def _shifted(self, values: np.ndarray, step: int, beyond: float = np.nan) -> np.ndarray:
        return np.where((self.place + step > 0) & (self._to_end >= step), np.roll(values, -step), beyond)

    def _running(self, values: np.ndarray) -> np.ndarray:
        """The sum up to each token, within its row. Whole numbers keep it free of the other rows' rounding."""
        total = (values * 1024.0).astype(np.int64).cumsum()
        return (total - self.spread(total[self.firsts])) / 1024

    def _from_end(self, values: np.ndarray) -> np.ndarray:
        return self.spread(values[self.firsts + self.counts - 1])


def _look(character: str) -> int:
    if character.isalnum():
        return 1 + character.isupper() + 2 * character.isdigit()
    return MARKS + ord(character)
