"""The columns that hold drawings."""

import polars as pl
import polars.selectors as cs

from medalist.competition.schema import Column
from medalist.files.expressions import columns_where

SAMPLED_ROWS = 200


def find_strokes(frame: pl.DataFrame, told: list[str]) -> list[Column]:
    sample = frame.gather_every(1 + len(frame) // SAMPLED_ROWS)
    found = columns_where(sample, cs.string().str.head(40).str.contains(r"^\[\s*\[\s*\[\s*-?[0-9]").mean() >= 0.5)
    reasons = dict.fromkeys(found, "lists of pen strokes") | dict.fromkeys(told, "as told")
    return [Column(name, "strokes", reason) for name, reason in reasons.items()]
