"""The `series` view: each row's series, step and known covariates. It holds no training target."""

import numpy as np
import polars as pl
from msgspec import Struct, structs

from medalist.competition.schema import Rows
from medalist.features.view import Built, Source
from medalist.modalities.series import public_holidays
from medalist.modalities.series.rows import UNDATED, Observed, SeriesRows
from medalist.validation.grid import Forecast

MOST_GROUPINGS = 6
MOST_COVARIATES = 30
MOST_COVARIATE_CELLS = 100_000_000
MOST_EVENTS = 3
SAMPLED_ROWS = 200_000

View = SeriesRows


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class State(Struct, frozen=True):
    forecast: Forecast
    time_column: str
    keys: tuple[str, ...]
    series: pl.DataFrame
    """For each series, its keys and the columns that never change within it."""
    groupings: list[str]
    traits: list[str]
    covariates: list[str]
    levels: dict[str, pl.DataFrame]
    """The values of each column that is coded."""
    events: dict[str, np.ndarray]
    raised: pl.DataFrame
    """One row: the value with which each event's column marks it."""
    country: str | None
    ends: np.ndarray
    """For each series, the step of its last training row."""


def build(source: Source) -> Built[State, View]:
    forecast, keys, time_column = source.folds.forecast, source.folds.series, source.folds.column
    assert forecast and time_column
    frame = source.rows.main[: source.known_count]
    some = frame if len(frame) <= SAMPLED_ROWS else frame.sample(SAMPLED_ROWS, seed=0)
    fixed = [name for name in forecast.known if _follows(some, name, keys)]
    series = frame.select(*keys, *fixed).unique(keys, keep="first", maintain_order=True) if keys else frame[:1, fixed]
    sizes = {name: series[name].n_unique() for name in series.columns}
    coded = {*keys, *(name for name in forecast.known if frame[name].dtype == pl.String)}
    groupings = [name for name in sizes if name in coded and 1 < sizes[name] < len(series)][:MOST_GROUPINGS]
    varying = [name for name in forecast.known if name not in fixed and name not in source.schema.names("id", "text")]
    varying = varying[: min(MOST_COVARIATES, MOST_COVARIATE_CELLS // len(source.rows.main))]
    events: dict[str, np.ndarray] = {}
    raised = []
    for name in varying:
        if len(events) < MOST_EVENTS and some[name].n_unique() == 2 and _follows(some, name, (time_column,)):
            rarer = some[name].value_counts(name=f"{name} count").sort(f"{name} count", name)[name][:1]
            raised.append(rarer)
            steps = np.unique(_steps(forecast, frame[time_column].filter(frame[name].eq_missing(rarer))))
            events |= {} if any(np.array_equal(steps, other) for other in events.values()) else {name: steps}
    state = State(
        forecast,
        time_column,
        keys,
        series,
        sorted(groupings, key=sizes.__getitem__),
        [name for name in fixed if name not in coded and sizes[name] > 1][:MOST_COVARIATES],
        varying,
        {name: frame.select(name).unique().drop_nulls().sort(name) for name in (*groupings, *varying) if name in coded},
        events,
        pl.DataFrame(raised),
        public_holidays.country_column(series, forecast.grid),
        np.full(max(len(series), 1), UNDATED, np.int32),
    )
    view, count = transform(state, source.rows), source.train_count
    np.maximum.at(state.ends, view.series[:count], view.steps[:count])
    return Built(state, view)


def with_history(state: State, rows: Rows, history: Rows, targets: np.ndarray) -> View:
    """Of `history`, only the rows that are later than their series' last training row count."""
    count = len(rows.main)
    names = list(dict.fromkeys([state.time_column, *state.series.columns, *state.covariates]))
    view = transform(state, Rows(pl.concat([rows.main.select(names), history.main.select(names)]), {}))
    series, steps = view.series[count:], view.steps[count:]
    new = steps > np.pad(state.ends, (0, view.series_count), constant_values=UNDATED)[series]
    return structs.replace(view, newer=Observed(series[new], steps[new], targets[new]))


def transform(state: State, rows: Rows) -> View:
    """Series that the state lacks are numbered after its own."""
    frame, series, keys = rows.main, state.series, state.keys
    index = np.zeros(len(frame), np.int32)
    if keys:
        new = frame.select(series.columns).join(series, on=keys, how="anti", nulls_equal=True, maintain_order="left")
        series = pl.concat([series, new.unique(keys, keep="first", maintain_order=True)])
        index = _places(frame, series.select(keys))
    steps = _steps(state.forecast, frame[state.time_column])
    covariates = {name: _numbers(state, frame, name) for name in state.covariates}
    if state.country:
        covariates |= public_holidays.columns(series[state.country], index, steps, state.forecast.grid)
    groups = [_places(series, state.levels[name]) + 1 for name in state.groupings]
    return View(
        forecast=state.forecast,
        series=index,
        steps=steps,
        covariates=covariates,
        groups=dict(zip(state.groupings, groups, strict=True)),
        traits={name: _numbers(state, series, name) for name in state.traits},
        events={
            name: np.union1d(known, steps[frame[name].eq_missing(state.raised[name]).to_numpy()])
            for name, known in state.events.items()
        },
        series_count=max(len(series), 1),
    )


def _follows(frame: pl.DataFrame, name: str, others: tuple[str, ...]) -> bool:
    """Whether the other columns settle its value."""
    return frame.select(*others, name).n_unique() == (frame.select(others).n_unique() if others else 1)


def _steps(forecast: Forecast, times: pl.Series) -> np.ndarray:
    steps = forecast.grid.steps(times.to_physical().cast(pl.Float64).to_numpy())
    return np.nan_to_num(steps, nan=UNDATED).clip(UNDATED, -UNDATED).astype(np.int32)


def _places(frame: pl.DataFrame, values: pl.DataFrame) -> np.ndarray:
    """The row of `values` that each row of `frame` matches, or -1."""
    numbered = values.with_row_index(place := "#".join(["place", *values.columns]))
    found = frame.select(values.columns).join(
        numbered, on=values.columns, how="left", nulls_equal=True, maintain_order="left"
    )
    return found[place].cast(pl.Int32).fill_null(-1).to_numpy()


def _numbers(state: State, frame: pl.DataFrame, name: str) -> np.ndarray:
    if name in state.levels:
        return _places(frame, state.levels[name]).astype(np.float32)
    return frame[name].clip(-1e30, 1e30).cast(pl.Float32).to_numpy()
