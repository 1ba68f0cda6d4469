"""How a text is written, whatever it says: lengths, punctuation, case, scripts and language."""

import numpy as np
import polars as pl

from medalist.features.feature import Feature
from medalist.features.plain_text import SAMPLED_CHARACTERS, joined, share_matching

# Shares settle long before this many characters.

CHARACTER_GROUPS = {
    "capitals": r"\p{Lu}",
    "digits": r"\d",
    "punctuation": r"[\p{P}\p{S}]",
    "commas": "[,、，]",
    "stops": "[.。]",
    "exclamations and questions": "[!?！？]",
    "colons": "[:;：；]",
    "quotes": "[\"'“”‘’«»「」]",
    "brackets": r"[\p{Ps}\p{Pe}]",
    "accented letters": r"[\p{Latin}&&[^a-zA-Z]]",
    "Cyrillic": r"\p{Cyrillic}",
    "Han": r"\p{Han}",
    "kana": r"[\p{Hiragana}\p{Katakana}]",
    "Hangul": r"\p{Hangul}",
    "other scripts": r"[\p{L}&&[^\p{Latin}\p{Cyrillic}\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]]",
}

LANGUAGE_MARKERS = {
    "English": "the and of with to is his her that",
    "French": "le les et des du une est dans avec",
    "German": "der und das ein eine mit ist nicht auf",
    "Spanish": "el los las y una por para con del",
    "Dutch": "het een van op met voor zijn aan uit",
    "Italian": "il di che gli della per nel sono",
}


def style_features(texts: pl.Series) -> list[Feature]:
    """Every statistic of one column. A missing text has a length of 0 and no shares."""
    text = pl.col("text")
    sample = text.str.slice(0, SAMPLED_CHARACTERS)
    words = text.str.count_matches(" ", literal=True) + 1
    figures = {
        "length": text.str.len_chars().fill_null(0),
        "words": words.fill_null(0),
        "word length": text.str.len_chars() / words,
        **{f"share of {group}": share_matching(sample, pattern) for group, pattern in CHARACTER_GROUPS.items()},
    }
    table = pl.DataFrame({"text": texts}).select(**figures).cast(pl.Float32)
    return [Feature(f"{texts.name}: {figure.name}", (texts.name,), figure.to_numpy()) for figure in table]


def language_features(texts: pl.Series) -> list[Feature]:
    """The share of each language's commonest words among those of all; scripts tell other languages apart."""
    spaced = " " + texts.str.slice(0, SAMPLED_CHARACTERS).str.to_lowercase() + " "
    hits = {
        language: spaced.str.find_many([f" {word} " for word in words.split()]).list.len().cast(pl.Float32).to_numpy()
        for language, words in LANGUAGE_MARKERS.items()
    }
    total = np.maximum(sum(hits.values()), 1)
    return [Feature(f"{texts.name}: looks {name}", (texts.name,), count / total) for name, count in hits.items()]


def is_english(frame: pl.DataFrame, columns: list[str]) -> bool:
    """Whether a sample of the rows is almost all in English, as far as its letters and commonest words tell."""
    texts = frame.gather_every(1 + frame.height // 2000).select(joined(columns)).to_series()
    foreign_letters = texts.str.count_matches(r"[\p{L}&&[^a-zA-Z]]").sum()
    english, *others = (float(feature.values.sum()) for feature in language_features(texts))
    return foreign_letters <= 0.02 * int(texts.str.len_chars().sum()) and sum(others) <= 0.1 * english
