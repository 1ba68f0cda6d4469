"""Lags and rolling means of the numbers within a series, looked up in the history that the run saw."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature, as_floats
from medalist.features.steps import draft_of
from medalist.features.view import Source
from medalist.validation.folds import Folds

WINDOWS = (1, 4, 12, 26)
MOST_NUMBERS = 24
MOST_CELLS = 100_000_000
STALE_STEPS = 4


class History(Struct, frozen=True):
    time_column: str
    series: tuple[str, ...]
    names: list[str]
    recent: pl.DataFrame
    """For each series and time, the mean of each number over each window that ends there."""
    step: float
    """The usual time between rows."""


State = History | None


def build(source: Source) -> tuple[State, list[Feature]]:
    # Without the test rows, nothing can be known of the later rows of a series.
    if source.known_count == source.train_count:
        return None, []
    names = [number.name for number in draft_of(source).plain_numbers]
    history = _learn_history(source.rows.main, source.folds, names)
    return history, transform(history, source.rows)


def _learn_history(frame: pl.DataFrame, folds: Folds, names: list[str]) -> History | None:
    if folds.kind != "time" or folds.column not in frame.columns or not folds.column:
        return None
    names = [name for name in names if name not in {folds.column, *folds.series}]
    names = names[: min(MOST_NUMBERS, MOST_CELLS // (len(WINDOWS) * len(frame)))]
    series = [column for column in folds.series if column in frame.columns]
    if not names or frame[folds.column].dtype == pl.String:
        return None
    moments = _moments(frame, folds.column, tuple(series))
    values = moments.with_columns(frame[name].alias(str(at)) for at, name in enumerate(names)).drop_nulls("time")
    history = values.group_by("series", "time").mean().sort("time", "series")
    step = history.select(pl.col("time").diff().over("series").median()).item()
    recent = history.select(
        "series",
        "time",
        *(
            pl.col(str(at)).rolling_mean(window, min_samples=1).over("series").cast(pl.Float32).alias(f"{at} {window}")
            for at in range(len(names))
            for window in WINDOWS
        ),
    )
    return History(folds.column, tuple(series), names, recent, step) if step else None


def transform(history: State, rows: Rows) -> list[Feature]:
    if history is None:
        return []
    moments = _moments(rows.main, history.time_column, history.series).with_row_index().sort("time")
    found = moments.join_asof(
        history.recent,
        on="time",
        by="series",
        tolerance=STALE_STEPS * history.step,
        allow_exact_matches=False,
        check_sortedness=False,
    ).sort("index")
    return [
        Feature(f"{name} (last {window})", (name,), as_floats(found[f"{at} {window}"]))
        for at, name in enumerate(history.names)
        for window in WINDOWS
    ]


def _moments(frame: pl.DataFrame, time_column: str, series: tuple[str, ...]) -> pl.DataFrame:
    label = pl.Series(np.full(len(frame), ""))
    for column in series:
        label = label + "\x1f" + frame[column].cast(pl.String).fill_null("")
    return pl.DataFrame({"series": label, "time": frame[time_column].to_physical().cast(pl.Float64)})
