"""The loops that count n-grams. They release the GIL, and each call covers the texts that `starts` bounds."""

import numpy as np

from medalist.compiled import compiled

PAIR_SHIFT = 32


@compiled(nogil=True)
def tally(
    symbols: np.ndarray,
    starts: np.ndarray,
    counted_end: int,
    endings: np.ndarray,
    least_id: int,
    keys: np.ndarray,
    counts: np.ndarray,
    slots: np.ndarray,
) -> bool:
    """Enter the next order's n-grams in the hash table `keys`, and note each position's slot. False if it fills up.

    An n-gram is the pair of the two that overlap to make it, whose ids are `least_id` or more; with a `least_id` of
    0 it is a single symbol. Positions from `counted_end` on are entered but not counted.
    """
    mask, room = len(keys) - 1, len(keys) // 2
    for text in range(len(starts) - 1):
        before = 0
        for position in range(starts[text], starts[text + 1]):
            here, slot = int(endings[position]), -1
            if min(here, before) >= least_id:
                key = here << PAIR_SHIFT | before if least_id else int(symbols[position])
                slot = ((key ^ key >> 29) * 0x2545F4914F6CDD1D >> 33) & mask
                while keys[slot] != key and keys[slot] >= 0:
                    slot = (slot + 1) & mask
                if keys[slot] < 0:
                    keys[slot] = key
                    room -= 1
                    if room == 0:
                        return False
                counts[slot] += position < counted_end
            slots[position] = slot
            before = here
    return True


@compiled(nogil=True)
def relabel(endings: np.ndarray, slots: np.ndarray, ids: np.ndarray) -> None:
    """Give each position the id of its slot, where it has a slot and the slot has an id."""
    for position in range(len(slots)):
        if slots[position] >= 0 and ids[slots[position]] > 0:
            endings[position] = ids[slots[position]]


@compiled(nogil=True)
def list_distinct(
    endings: np.ndarray, starts: np.ndarray, links: np.ndarray, ends: np.ndarray, listed: np.ndarray
) -> None:
    """List each text's distinct n-grams, and note where its list ends.

    A row of `links` holds an n-gram's next shorter one, whether to list it, and the last text that it was seen in.
    """
    count = 0
    for text in range(len(starts) - 1):
        links[0, 2] = starts[text]
        for position in range(starts[text], starts[text + 1]):
            ngram = endings[position]
            while links[ngram, 2] != starts[text]:
                links[ngram, 2] = starts[text]
                listed[count] = ngram
                count += links[ngram, 1]
                ngram = links[ngram, 0]
        ends[text] = count
