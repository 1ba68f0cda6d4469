"""A line on each column of the main table, and on each linked table."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.schema import Column, Link
from medalist.report.stored import MOST_COLUMNS, StoredRun, Unavailable, sample
from medalist.report.wording import cell, number, percent

MOST_CELLS = 400_000
MOST_ROWS = 10_000


class ColumnSummary(NamedTuple):
    column: Column
    missing: str = ""
    missing_in_test: str = ""
    distinct: str = ""
    values: str = ""


class ColumnFacts(NamedTuple):
    summaries: list[ColumnSummary]
    unlisted: int
    sampled_rows: int | None
    """The distinct and typical values are of this many training rows; None if of all."""
    measured: bool
    """Without the cache, only kinds and reasons are known."""


def columns(run: StoredRun) -> ColumnFacts:
    try:
        series = run.columns
    except Unavailable:
        series, measured = {}, False
    else:
        measured = True
    listed = run.schema.columns[:MOST_COLUMNS]
    rows = sample(run.train_count, min(MOST_ROWS, MOST_CELLS // max(len(series), 1)))
    summaries = [
        _summary(column, series[column], run.train_count, rows)
        if column in series
        else ColumnSummary(column, values=" × ".join(map(str, column.shape)))
        for column in listed
    ]
    sampled_rows = len(rows) if series and len(rows) < run.train_count else None
    return ColumnFacts(summaries, len(run.schema.columns) - len(listed), sampled_rows, measured)


def links(run: StoredRun) -> list[tuple[Link, int | None]]:
    """Each with its table's length, where that is kept."""
    return [(link, run.side_length(link.table)) for link in run.schema.links]


def _summary(column: Column, values: pl.Series, train_count: int, rows: np.ndarray) -> ColumnSummary:
    train, test = (
        percent(part.null_count() / len(part)) if len(part) else ""
        for part in (values[:train_count], values[train_count:])
    )
    present = values.gather(rows).drop_nulls()
    return ColumnSummary(
        column, train, test, f"{present.n_unique():,}", _typical(column, present) if len(present) else ""
    )


def _typical(column: Column, present: pl.Series) -> str:
    if column.kind == "number":
        ordered = np.sort(present.to_numpy())
        return f"{number(ordered[0])} to {number(ordered[-1])}, median {number(ordered[len(ordered) // 2])}"
    if column.kind == "datetime":
        return f"{cell(present.min())} to {cell(present.max())}"
    if column.kind == "text":
        return f"about {np.median(present.str.len_chars().to_numpy()):,.0f} characters: {cell(present[0], 60)}"
    if column.kind == "id":
        return f"such as {cell(present[0])}"
    commonest = Counter(present.to_list()).most_common(3)
    return ", ".join(f"{cell(value, 24)} ({percent(round(count / len(present), 3))})" for value, count in commonest)
