"""The first layer of the table: the user's columns, with the parts of their dates and strings."""

import math
from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows, Schema
from medalist.features.feature import Feature, Key, as_floats
from medalist.features.view import Source
from medalist.files.expressions import applied, by_distinct
from medalist.files.names import folded
from medalist.modalities.table.features.keys import Labels, encode, learn_levels
from medalist.modalities.table.features.strings import Part, learn_parts

MOST_NUMBER_LEVELS = 24
PERIODS = {"month": 12, "day of year": 365.25, "weekday": 7, "hour": 24}


class Columns(Struct, frozen=True):
    numbers: list[str]
    stepped: list[str]
    """Numbers with so few values that each can also be a level of a key."""
    categories: list[str]
    dates: dict[str, list[str]]
    """For each date column, the parts of it that vary."""
    parts: list[Part]


class State(Struct, frozen=True):
    layout: Columns
    levels: list[list[str]]
    """For each key."""


def build(source: Source) -> tuple[State, list[Feature | Key]]:
    layout = _learn_columns(source.schema, source.rows.main[: source.known_count])
    numbers, labels = _read_columns(layout, source.rows.main)
    levels = [learn_levels(label.values[: source.known_count]) for label in labels]
    return State(layout, levels), [*numbers, *map(encode, labels, levels, strict=True)]


def transform(state: State, rows: Rows) -> list[Feature | Key]:
    numbers, labels = _read_columns(state.layout, rows.main)
    return [*numbers, *map(encode, labels, state.levels, strict=True)]


def _learn_columns(schema: Schema, frame: pl.DataFrame) -> Columns:
    names = schema.names("number", "category", "text", "colour")
    distinct = frame.select(pl.nth(frame.get_column_index(name)).n_unique() for name in names)
    varied = [name for name in names if distinct[name][0] > 1]
    numbers = [name for name in varied if frame[name].dtype.is_numeric()]
    texts, ids = schema.names("text"), schema.names("id")
    strings = [name for name in varied if frame[name].dtype == pl.String]
    return Columns(
        numbers=numbers,
        stepped=[name for name in numbers if distinct[name][0] <= MOST_NUMBER_LEVELS],
        categories=[name for name in strings if name not in texts or distinct[name][0] < 0.8 * frame[name].count()],
        dates={
            name: [title for title, values in _date_parts(frame[name]).items() if values.drop_nulls().n_unique() > 1]
            for name in schema.names("datetime")
        },
        parts=[part for name in strings + ids for part in learn_parts(frame[name], is_id=name in ids)],
    )


def _read_columns(columns: Columns, frame: pl.DataFrame) -> tuple[list[Feature], list[Labels]]:
    numbers: dict[str, list[Feature]] = {"plain": [], "date": [], "cycle": [], "part": []}
    numbers["plain"] = [Feature(name, (name,), as_floats(frame[name])) for name in columns.numbers]
    categories = [by_distinct(partial(applied, folded), frame[name]) for name in columns.categories]
    labels = [Labels(values.name, (values.name,), "plain", values) for values in categories]
    labels += [Labels(f"{name} (level)", (name,), "level", frame[name].cast(pl.String)) for name in columns.stepped]
    for name, titles in columns.dates.items():
        parts = _date_parts(frame[name])
        for title in titles:
            values = as_floats(parts[title])
            numbers["date"].append(Feature(f"{name} ({title})", (name,), values))
            if title in PERIODS:
                numbers["cycle"] += [
                    Feature(f"{name} ({wave.__name__} {title})", (name,), wave(values * (math.tau / PERIODS[title])))
                    for wave in (np.sin, np.cos)
                ]
            if title in {"month", "weekday", "hour"}:
                labels.append(Labels(f"{name} ({title} level)", (name,), "level", parts[title].cast(pl.String)))
    for part in columns.parts:
        text = frame[part.column].str.extract(part.pattern)
        if part.as_number:
            numbers["part"].append(Feature(part.name, (part.column,), as_floats(text.cast(pl.Float64, strict=False))))
        if part.as_key:
            labels.append(Labels(f"{part.name} key", (part.column,), "part", text))
    return [number._replace(family=family) for family, members in numbers.items() for number in members], labels


def _date_parts(dates: pl.Series) -> dict[str, pl.Series]:
    return {
        "time": dates.dt.epoch("s") / 86400,
        "year": dates.dt.year(),
        "month": dates.dt.month(),
        "day of year": dates.dt.ordinal_day(),
        "day": dates.dt.day(),
        "weekday": dates.dt.weekday(),
        "hour": dates.dt.hour(),
        "minute": dates.dt.minute(),
    }
