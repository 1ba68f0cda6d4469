"""The first layer of the table: the user's columns, with the parts of their dates and strings."""

import math

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.names import folded
from medalist.competition.schema import Schema
from medalist.features.feature import Feature
from medalist.features.table.keys import Labels
from medalist.features.table.strings import Part, learn_parts

MOST_NUMBER_LEVELS = 24
PERIODS = {"month": 12, "day of year": 365.25, "weekday": 7, "hour": 24}
FLOAT32_LIMIT = 1e30


class Columns(Struct, frozen=True):
    numbers: list[str]
    stepped: list[str]
    """Numbers with so few values that each can also be a level of a key."""
    categories: list[str]
    dates: dict[str, list[str]]
    """For each date column, the parts of it that vary."""
    parts: list[Part]


def learn_columns(schema: Schema, frame: pl.DataFrame) -> Columns:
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


def read_columns(columns: Columns, frame: pl.DataFrame) -> tuple[dict[str, list[Feature]], list[Labels]]:
    """The numbers by family, and the keys."""
    numbers: dict[str, list[Feature]] = {"plain": [], "date": [], "cycle": [], "part": []}
    numbers["plain"] = [Feature(name, (name,), as_floats(frame[name])) for name in columns.numbers]
    categories = pl.DataFrame([frame[name] for name in columns.categories]).select(folded(pl.all()))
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
    return numbers, labels


def as_floats(values: pl.Series) -> np.ndarray:
    return values.cast(pl.Float64).to_numpy().clip(-FLOAT32_LIMIT, FLOAT32_LIMIT).astype(np.float32)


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
