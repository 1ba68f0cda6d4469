"""A sample with a column for each period: read as a row for each, and written back."""

from dataclasses import replace

import numpy as np
import polars as pl

from medalist.competition.reshaping.forms import Spread
from medalist.competition.reshaping.headers import period_columns
from medalist.files.expressions import stacked
from medalist.files.names import match_names, unused_name
from medalist.files.tables import Table


def find_spread(sample: Table, train_columns: list[str]) -> Spread | None:
    """Keys lead, and all the other columns are periods that train has no column for."""
    periods = period_columns(sample.columns[1:])
    keys = sample.columns[: sample.frame.width - len(periods.names)]
    if not periods.names or set(keys) & set(periods.names) or sample.frame.select(keys).is_duplicated().any():
        return None
    if match_names(periods.names, train_columns):
        return None
    taken = [*keys, *train_columns]
    return Spread(tuple(keys), unused_name("period of the sample", taken), unused_name("value", taken))


def melted(frame: pl.DataFrame, keys: list[str], periods: pl.Series, value: str) -> pl.DataFrame:
    """A row for each cell, series by series. `periods` has a cell for each column that is not a key."""
    rows, columns = np.divmod(np.arange(len(frame) * len(periods), dtype=np.uint32), np.uint32(len(periods)))
    cells = stacked(frame.drop(keys)).gather(columns * np.uint32(len(frame)) + rows).alias(value)
    # Gathered text shares its bytes, so a long key costs no more than a short one.
    return pl.DataFrame([*(frame[key].cast(pl.String).gather(rows) for key in keys), periods.gather(columns), cells])


def long_sample(sample: Table, spread: Spread) -> Table:
    periods = pl.Series(spread.column, [name for name in sample.columns if name not in spread.keys])
    return replace(sample, frame=melted(sample.frame, list(spread.keys), periods, spread.value))


def widened(frame: pl.DataFrame, spread: Spread) -> pl.DataFrame:
    return frame.pivot(spread.column, index=list(spread.keys), values=spread.value, aggregate_function="first")
