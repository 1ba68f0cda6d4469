"""From a row's text columns to the one string that the models read."""

import numpy as np
import polars as pl
from msgspec import Struct

COLUMN_BREAK = " \x1f "
CONTEXT_BREAK = "\x1e"
LONGEST_TEXT = 100_000
MOST_CHARACTERS = 40_000_000

ENGLISH_STOP_WORDS = """
a about above after again against all am an and any are as at be because been before being below between both but by
could did do does doing down during each few for from further had has have having he her here hers herself him himself
his how i if in into is it its itself me more most my myself nor of on once only or other ought our ours ourselves out
over own same she should so some such than that the their theirs them themselves then there these they this those
through to too under until up very was we were what when where which while who whom why with would you your yours
yourself yourselves
"""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """All are off by default: case, punctuation and stop words carry an author's style."""

    lowercase: bool = False
    strip_punctuation: bool = False
    stop_words: bool | tuple[str, ...] = False
    """True removes the English ones; a list removes its words."""


class Cleaner(Struct, frozen=True):
    settings: Settings
    columns: list[str]
    longest: int
    """Each cell is cut to this many characters."""

    def texts(self, frame: pl.DataFrame) -> list[str]:
        cells = [pl.col(column).str.slice(0, self.longest) for column in self.columns]
        text = pl.concat_str(cells, separator=COLUMN_BREAK, ignore_nulls=True).fill_null("")
        if self.settings.lowercase:
            text = text.str.to_lowercase()
        if stop_words := self.settings.stop_words:
            words = ENGLISH_STOP_WORDS.split() if stop_words is True else stop_words
            text = text.str.replace_all(rf"(?i)\b(?:{'|'.join(map(pl.escape_regex, words))})\b ?", "")
        if self.settings.strip_punctuation:
            text = text.str.replace_all(r" ?[\p{P}\p{S}]+ ?", " ")
        return frame.select(text).to_series().to_list()


def make_cleaner(settings: Settings, columns: list[str], known: pl.DataFrame, longest: int = LONGEST_TEXT) -> Cleaner:
    """The longest texts are cut until all of them fit in `MOST_CHARACTERS`."""
    lengths = np.concatenate([known[column].str.len_chars().fill_null(0).to_numpy() for column in columns])
    while longest > 32 and np.minimum(lengths, longest).sum() > MOST_CHARACTERS:
        longest = longest * 4 // 5
    return Cleaner(settings, columns, longest)
