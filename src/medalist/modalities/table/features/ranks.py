"""A row's place in time among the known rows of its group: a maker's nth work, and the wait since the one before."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.linked.bags import positions
from medalist.features.moments import Moment, find_moments
from medalist.features.view import Source
from medalist.modalities.table.features.grouping import grouping_fields

MOST_GROUPINGS = 3
STRIDE = 20_000.0
"""More years than any date has, so that one number can order rows by group and then by time."""


class Career(Struct, frozen=True):
    column: str
    names: list[str]
    moment: Moment
    places: np.ndarray
    """Of the known rows, ascending."""
    looks_ahead: bool
    """Later rows count too. Not where validation is by time: the last rows would all look alike."""


State = list[Career]


def build(source: Source) -> tuple[State, list[Feature]]:
    state, known = [], source.rows.main[: source.known_count]
    for moment in find_moments(source)[:1]:
        for field in grouping_fields(source, MOST_GROUPINGS):
            places = np.add(*_place(known, field.column, field.names, moment))
            if len(places := np.sort(places[~np.isnan(places)])):
                state.append(Career(field.column, field.names, moment, places, source.folds.kind != "time"))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for line in state:
        floor, years = _place(rows.main, line.column, line.names, line.moment)
        own, last = floor + years, len(line.places) - 1
        first, earlier, end = (np.searchsorted(line.places, value) for value in (floor, own, floor + STRIDE))
        figures = {
            "rank": earlier - first,
            "years since first": np.where(earlier > first, own - line.places[first.clip(max=last)], 0),
            "years since previous": np.where(earlier > first, own - line.places[earlier - 1], np.nan),
        }
        if line.looks_ahead:
            figures["relative rank"] = (earlier - first) / (end - first).clip(1)
            figures["years to last"] = np.where(end > earlier, line.places[end - 1] - own, 0)
            figures["rows at the same time"] = (np.searchsorted(line.places, own, "right") - earlier).clip(1)
        for name, values in figures.items():
            title, sources = f"{name} by {line.moment.name} in {line.column}", (line.column, line.moment.column)
            features.append(Feature(title, sources, np.where(np.isnan(own), np.nan, values).astype(np.float32)))
    return features


def _place(frame: pl.DataFrame, column: str, names: list[str], moment: Moment) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's group begins, NaN for a rare group; and the row's time."""
    codes = positions(frame[column], names)
    return np.where(codes < len(names), codes * STRIDE, np.nan), moment.years(frame).clip(0, STRIDE - 1)
