"""From the chances of each token to start and to end a span, to the span with the best expected Jaccard index."""

from collections.abc import Sequence

import numpy as np

from medalist.features.ragged import offsets_of
from medalist.metrics.regions import Rule

LIKELIEST = 6
"""The spans between this many starts and ends are the candidates, and stand for all that the truth could be."""
CHUNK_ROWS = 128


def best_spans(chances: np.ndarray, counts: np.ndarray, begins_word: np.ndarray, rules: Sequence[Rule]) -> np.ndarray:
    """(rules, rows, 2): the first and last token, as places in `chances`.

    `chances` are (tokens, 2), for rows of `counts` tokens. A row's first token stands for the empty answer.
    A rule has an exponent, which above 1 trusts the likelier spans more, and a factor for the chance of one word alone:
    its start and end go together, which their separate chances do not show.
    """
    firsts, words = offsets_of(counts)[:-1], begins_word.cumsum(dtype=np.int32)
    ends_word = np.append(begins_word[1:], True)
    (starts, start_chances), (ends, end_chances) = (_likeliest(each, firsts, counts) for each in chances.T)
    best = np.empty((len(rules), len(counts), 2), np.int64)
    for chunk in (slice(first, first + CHUNK_ROWS) for first in range(0, len(counts), CHUNK_ROWS)):
        start, end, none = starts[chunk, :, None], ends[chunk, None], firsts[chunk, None, None]
        possible = (start <= end) & ((start == none) == (end == none))
        joint = (start_chances[chunk, :, None] * end_chances[chunk, None] * possible).reshape(len(start), -1)
        # Where no likely end follows a likely start, the answer is the whole text.
        lost = ~joint.any(1)
        joint /= joint.max(1, keepdims=True).clip(1e-30)
        is_one_word = (words[start] == words[end]).reshape(joint.shape)
        likeness = _likeness(starts[chunk], ends[chunk], words, begins_word, ends_word)
        for spans, (exponent, factor) in zip(best, rules, strict=True):
            expected = (likeness @ (np.where(is_one_word, factor * joint, joint) ** exponent)[..., None])[..., 0]
            choice = np.where(joint > 0, expected, -1).argmax(1)[:, None]
            pairs = zip((starts[chunk], ends[chunk]), np.divmod(choice, LIKELIEST), strict=True)
            spans[chunk] = np.hstack([np.take_along_axis(places, at, 1) for places, at in pairs])
            whole = firsts[chunk, None] + np.column_stack([counts[chunk] > 1, counts[chunk] - 1])
            spans[chunk][lost] = whole[lost]
    return best


def _likeliest(chances: np.ndarray, firsts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(rows, `LIKELIEST`): places and their chances. A short row repeats its last with no chance."""
    order, ranks = np.lexsort((-chances, firsts.repeat(counts))), np.arange(LIKELIEST)
    places = order[firsts[:, None] + np.minimum(ranks, counts[:, None] - 1)]
    return places.astype(np.int32), np.where(ranks < counts[:, None], chances[places], 0).astype(np.float32)


def _likeness(
    starts: np.ndarray, ends: np.ndarray, words: np.ndarray, begins_word: np.ndarray, ends_word: np.ndarray
) -> np.ndarray:
    """(rows, candidates, candidates): the Jaccard index of their words. A word that they cut differently differs."""
    later, earlier = np.maximum(starts[:, :, None], starts[:, None]), np.minimum(ends[:, :, None], ends[:, None])
    first_shared = words[later] + ((starts[:, :, None] != starts[:, None]) & ~begins_word[later])
    last_shared = words[earlier] - ((ends[:, :, None] != ends[:, None]) & ~ends_word[earlier])
    shared = (last_shared[:, None, :, None, :] - first_shared[:, :, None, :, None] + 1).clip(0)
    shared = shared.reshape(len(starts), LIKELIEST**2, LIKELIEST**2).astype(np.float32)
    sizes = (words[ends][:, None] - words[starts][:, :, None] + 1).clip(1).reshape(len(starts), -1).astype(np.float32)
    return shared / (sizes[:, :, None] + sizes[:, None] - shared).clip(1)
