"""Figures of a text that take no model, by which rows are weighted for shift and for stacking."""

import numpy as np
import polars as pl

SAMPLED_CHARACTERS = 1000


def plain_features(frame: pl.DataFrame, columns: list[str]) -> np.ndarray:
    """A few figures about each row's texts taken together; the first is the log of their length."""
    if not columns:
        return np.empty((frame.height, 0), np.float32)
    text = joined(columns)
    sample = text.str.slice(0, SAMPLED_CHARACTERS // 4)
    figures = [text.str.len_chars().log1p(), *(share_matching(sample, pattern) for pattern in ("[A-Z]", "[[:punct:]]"))]
    return frame.select(figure.alias(str(at)).cast(pl.Float32) for at, figure in enumerate(figures)).to_numpy()


def joined(columns: list[str]) -> pl.Expr:
    return pl.concat_str(columns, separator=" ", ignore_nulls=True).fill_null("")


def share_matching(text: pl.Expr, pattern: str) -> pl.Expr:
    return text.str.count_matches(pattern) / text.str.len_chars().clip(1)
