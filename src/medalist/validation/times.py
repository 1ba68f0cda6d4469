"""Time folds: whether test comes later than train, and windows that are placed as it is."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from medalist.competition.reading import Competition
from medalist.errors import InputError
from medalist.files.names import TIME_WORDS, words
from medalist.validation.folds import PARTS, Folds
from medalist.validation.groups import group_codes, whole_number_columns

_PERIODS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w", "day": "1d"}
_LATER = 0.95
_FEWEST_ORDERED_TIMES = 20
_SCREENED_ROWS = 50_000
# The share of the training rows that all the windows together may take.
_VALIDATED = 0.6


@dataclass(frozen=True)
class Timeline:
    column: str
    times: np.ndarray
    """Of training and test rows; NaN where blank."""
    blocks: np.ndarray
    """The series or period within which test comes later."""
    reason: str
    series: tuple[str, ...] = ()


def find_timeline(competition: Competition, told: str | None) -> Timeline | None:
    main, schema, count = competition.rows.main, competition.schema, competition.train_count
    counters = [name for name in schema.names("number") if TIME_WORDS.intersection(words(name))]
    names = [told] if told else sorted(schema.names("datetime"), key=lambda name: main[name].null_count()) + counters
    one_block = np.zeros(len(main), np.int64)
    some = np.arange(0, len(main), 1 + len(main) // _SCREENED_ROWS)
    candidates = cache(lambda: _series_candidates(competition, "", len(main) // 10))
    screened_blocks = cache(lambda other: group_codes(main[other].gather(some)))
    for name in names:
        times = times_of(main[name])
        if np.isnan(times).mean() > 0.2 or len(np.unique(times[:count])) < 3 or not competition.test_count:
            continue
        if competition.test_is_stub:
            if (np.diff(times[:count]) < 0).mean() < 1 - _LATER and len(
                np.unique(times[:count])
            ) >= _FEWEST_ORDERED_TIMES:
                return Timeline(name, times, one_block, f"train is in the order of {name}, and test is a stub")
            continue
        if _later_share(times, one_block, count) >= _LATER:
            return Timeline(name, times, one_block, f"test comes after train in {name}")
        for other in (other for other in candidates() if other != name):
            if len(some) < len(main) and _is_interleaved(
                times[some], screened_blocks(other), int((some < count).sum())
            ):
                continue
            blocks = group_codes(main[other])
            if _later_share(times, blocks, count) >= _LATER:
                return Timeline(name, times, blocks, f"test comes after train in {name}, within each {other}", (other,))
        for period, every in _PERIODS.items() if main[name].dtype == pl.Datetime else ():
            blocks = group_codes(main[name].dt.truncate(every))
            if _later_share(times, blocks, count) >= _LATER:
                return Timeline(name, times, blocks, f"test comes after train in {name}, within each {period}")
    return Timeline(told, times_of(main[told]), one_block, "as told") if told else None


def time_folds(competition: Competition, timeline: Timeline, wanted: int | None) -> Folds:
    count = competition.train_count
    rows = pl.DataFrame({"time": timeline.times, "block": timeline.blocks}).fill_nan(None)
    time = pl.col("time")
    steps = rows[:count].select(
        back=(time.rank("dense", descending=True).over("block").cast(pl.Int64) - 1).fill_null(-1),
        length=time.drop_nulls().n_unique().over("block"),
    )
    back, length = steps["back"].to_numpy(), steps["length"].to_numpy()
    horizon = rows[count:].n_unique() / rows[:count].n_unique() if competition.has_real_test else 0.15
    folds = wanted or (3 if horizon > _VALIDATED / 4 else 4)
    # A window much shorter than this would score mostly noise.
    share = min(max(horizon, min(200 / count, 0.1)), _VALIDATED / folds)
    width = np.maximum(1, np.round(share * length)).astype(np.int64)
    window = np.where(back >= 0, back // width, folds)
    fold = np.where((window < folds) & ((window + 1) * width < length), window, -1)
    if fold.max() < 0:
        raise InputError(f"--time-column: {timeline.column!r} has too few different times to split. Name another.")
    trains = np.stack([window > index for index in range(fold.max() + 1)])
    parts = time_parts(timeline.times[:count])
    reason = f"{timeline.reason}; {len(trains)} expanding windows"
    return Folds("time", timeline.column, reason, fold, trains, parts, _series(competition, timeline))


def time_parts(times: np.ndarray) -> np.ndarray:
    order = pl.Series(times).fill_nan(-np.inf).rank("dense").cast(pl.Int64).to_numpy() - 1
    stretches = min(8 * PARTS, order.max() + 1)
    return order * stretches // (order.max() + 1) % PARTS


def times_of(cells: pl.Series) -> np.ndarray:
    ordered = cells.rank("dense") if cells.dtype == pl.String else cells.to_physical()
    numbers = cells.cast(pl.Float64, strict=False) if cells.dtype == pl.String else ordered
    return (numbers if numbers.null_count() == cells.null_count() else ordered).cast(pl.Float64).to_numpy()


def _later_share(times: np.ndarray, blocks: np.ndarray, count: int) -> float:
    """The share of test rows at or after the last training row of their block; 0 if that shows no passing of time."""
    train, test = _time_past_train(times, blocks, count)
    known = test[~np.isnan(test)]
    time_passes = len(known) >= max(5, 0.5 * len(test)) and np.mean(known > 0) > 0.5 and np.mean(train < 0) > 0.5
    return float(np.mean(known >= 0)) if time_passes else 0


def _is_interleaved(times: np.ndarray, blocks: np.ndarray, count: int) -> bool:
    """Whether many test rows come before a training row of their block. More rows could only confirm that."""
    _, test = _time_past_train(times, blocks, count)
    return bool((test < 0).sum() > 2 * (1 - _LATER) * len(test))


def _time_past_train(times: np.ndarray, blocks: np.ndarray, count: int) -> list[np.ndarray]:
    """For the `count` training rows and for the test rows, the time since the last training row of their block."""
    last = np.full(blocks.max() + 1, np.nan)
    np.fmax.at(last, blocks[:count], times[:count])
    return np.split(times - last[blocks], [count])


def _series_candidates(competition: Competition, time_column: str, most: int) -> list[str]:
    """Columns with few values, fewest first."""
    main, schema = competition.rows.main, competition.schema
    numbers = [name for name in schema.names("number") if not TIME_WORDS.intersection(words(name))]
    whole = whole_number_columns(main, numbers)
    names = [name for name in (*schema.names("category", "id"), *whole) if name != time_column]
    sizes = {column.name: column.item() for column in main.select(pl.col(names).n_unique())}
    return sorted((name for name in names if 1 < sizes[name] <= most), key=lambda name: (name in whole, sizes[name]))


def _series(competition: Competition, timeline: Timeline) -> tuple[str, ...]:
    """The fewest columns that, with the time, tell nearly every row from the others."""
    train = competition.rows.main[: competition.train_count]
    series = list(timeline.series)
    candidates = _series_candidates(competition, timeline.column, len(train) // 3)[:30]

    times = train[timeline.column].n_unique()

    @cache
    def distinct(*names: str) -> int:
        return train.select(names).n_unique()

    while (told_apart := distinct(timeline.column, *series)) < 0.99 * len(train):
        sizes = {name: distinct(*series, name) for name in candidates if name not in series}
        filled = {name: distinct(timeline.column, *series, name) for name in sizes if 3 * sizes[name] <= len(train)}
        # Every series goes on through time, so a column that merely adds variety does not qualify.
        steady = [name for name in filled if filled[name] > max(told_apart, 0.3 * times * sizes[name])]
        if not steady or len(series) == 3:
            return timeline.series
        series.append(max(steady, key=lambda name: filled[name] ** 2 / sizes[name]))
    return tuple(series)
