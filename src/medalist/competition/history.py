"""The training rows of a newer download, read as the run's own were, for forecasts to start from."""

import math
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.attachments.index import FileFinder
from medalist.competition.columns.spelling import tidy
from medalist.competition.new_rows import folder_sides, typed_rows
from medalist.competition.options import Options
from medalist.competition.reshaping.clock import clock_times, with_clock
from medalist.competition.reshaping.replay import find_wide_history, named_as_train
from medalist.competition.reshaping.times import ReadTimes, time_kinds, time_reader
from medalist.competition.reshaping.wide_train import long_extent, read_melted
from medalist.competition.roles.assignment import columns_of, file_sources
from medalist.competition.roles.sources import TableSource
from medalist.competition.schema import Rows, Schema
from medalist.competition.share.latest import rows_since
from medalist.competition.targets.choice import attach_labels
from medalist.competition.targets.task import encode_targets
from medalist.errors import InputError
from medalist.files.download import list_download
from medalist.files.names import listing, match_names
from medalist.files.tables import Table
from medalist.metrics.task import Task


class History(NamedTuple):
    rows: Rows
    targets: np.ndarray
    """As `Competition.targets`. Every row has at least one."""


def read_history(
    folder: Path,
    schema: Schema,
    task: Task,
    stored_sides: dict[str, pl.DataFrame],
    scratch: Path,
    *,
    time_column: str | None = None,
    most_rows: float = math.inf,
) -> History | None:
    """None where the folder or archive has no training table.

    Of a longer table, about the `most_rows` that are latest in `time_column` are read.
    """
    download = list_download(folder, scratch)
    sources = file_sources(download.tables, train_known=True)
    names = tuple(head.name for head in task.heads)
    if len(sources) < 2 or task.label_set:
        return None
    if melting := schema.reshaping.melting:
        source, melting = find_wide_history(sources, melting, schema.main_table)
        fraction = min(most_rows / long_extent(source, melting).rows, 1) if source else 0
        table = read_melted(source, melting, fraction)[0] if source else None
    else:
        table = _long_history(named_as_train(sources, schema.main_table), schema, names, time_column, most_rows)
    if table is None:
        return None
    like = schema.spellings.get(schema.main_table, {})
    table = tidy(table.named_like([*schema.file_columns, *names]), Options(), like)
    if not set(names) <= set(table.columns) and (labels := _labels(sources, table, names)):
        table = attach_labels(table, tidy(labels, Options(), table.spellings))
    table = with_clock(table, schema.reshaping.clock)
    if missing := [name for name in (*_features(schema), *names) if name not in table.frame]:
        raise InputError(f"{table.label}: lacks the columns {listing(missing)}. Give it those that the run had.")
    # Classes may have a column each.
    classes = task.heads[0].classes
    names = classes if names[0] in classes and set(classes) <= set(table.columns) else names
    targets = encode_targets(table, names, task)
    kept = np.isfinite(targets).any(1)
    blanks = [pl.lit(None, pl.String).alias(name) for name in schema.names("id") if name not in table.frame]
    table = replace(table, frame=table.frame.filter(kept).with_columns(blanks))
    sides = folder_sides(sources, schema, stored_sides)
    return History(
        typed_rows(table, schema, sides, FileFinder(download.attachments, test=False).resolve), targets[kept]
    )


def _features(schema: Schema) -> list[str]:
    unneeded = set(schema.names("id", "ignored"))
    return [column.name for column in schema.columns if column.name in set(schema.file_columns) - unneeded]


def _long_history(
    trains: list[TableSource], schema: Schema, targets: tuple[str, ...], time_column: str | None, most_rows: float
) -> Table | None:
    source = max(trains, key=lambda each: len(match_names(_features(schema), columns_of(each))), default=None)
    if source is None or not match_names([*_features(schema), *targets], columns_of(source)):
        return None
    if source.extent.rows > most_rows and time_column and (read := _time_reader(source, schema, time_column)):
        return rows_since(source, read, most_rows / source.extent.rows)
    return source.table


def _time_reader(source: TableSource, schema: Schema, name: str) -> ReadTimes | None:
    clock, glimpse = schema.reshaping.clock, source.glimpse
    if clock and name == clock.name:
        if "year" in clock.parts and set(clock.parts.values()) <= set(glimpse.columns):
            return lambda rows: clock_times(clock, rows)
        name = clock.parts.get("date", name)
    like = schema.spellings.get(schema.main_table, {}).get(name)
    kind = time_kinds(glimpse.frame).get(name)
    return time_reader(glimpse, name, kind, Options(), like) if kind else None


def _labels(sources: list[TableSource], train: Table, names: tuple[str, ...]) -> Table | None:
    holders = (each for each in named_as_train(sources, "labels") if match_names(names, columns_of(each)))
    return next((each.table.named_like([*train.columns, *names]) for each in holders), None)
