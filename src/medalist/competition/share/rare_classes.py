"""A share of train that holds every class, however rare it is and wherever in the file it lies."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from medalist.competition.options import Options
from medalist.competition.roles import sources
from medalist.competition.roles.sources import TableSource
from medalist.competition.share.census import (
    FEWEST_CLASS_ROWS,
    Census,
    count_cells,
    count_source,
    row_rates,
    take_census,
)
from medalist.competition.targets.choice import find_targets
from medalist.competition.targets.metric_guess import MOST_GUESSED_CLASSES
from medalist.errors import InputError
from medalist.files.cells import trimmed
from medalist.files.names import match_names
from medalist.files.numbers import as_key
from medalist.files.tables import Table
from medalist.metrics.registry import find_metric


def is_quantity(distinct: pl.Series, options: Options) -> bool:
    """From some of a target's distinct cells."""
    numbers = distinct.cast(pl.Float64, strict=False).null_count() <= 1
    if not options.metric or find_metric(options.metric).name == "gini":
        return numbers and len(distinct) > MOST_GUESSED_CLASSES
    return find_metric(options.metric).wants == "number"


def with_rare_classes(
    share: Table,
    train: TableSource,
    fraction: float,
    test: Table | None,
    sample: Table | None,
    labels: Table | None,
    options: Options,
) -> Table:
    """`share` itself if it has enough of each class. Otherwise all of train is gone through for one that does."""
    if train.most_rows:
        return share
    if labels:
        return _by_key(share, train, fraction, labels.named_like(share.columns), options)
    census = _census_of_train(share, train, test, sample, options)
    if census is None or census.is_met_by(share.frame):
        return share
    rates, names = census.rates(fraction), list(census.counts)
    return _read_at(train, fraction, lambda piece: row_rates(rates, piece.named_like(names).frame, fraction), options)


def classes_short_in(
    share: Table, train: TableSource, test: Table, sample: Table | None, options: Options
) -> list[pl.DataFrame]:
    """For each target that has any, the cells of which `share` holds too few."""
    census = _census_of_train(share, train, test, sample, options)
    if census is None or census.is_met_by(share.frame):
        return []
    short = []
    for name, held in count_cells(share.frame, list(census.counts)).items():
        enough = held.filter(pl.last() >= FEWEST_CLASS_ROWS)
        short.append(census.counts[name].join(enough, name, "anti").select(as_key(pl.col(name))))
    return short


def _census_of_train(
    share: Table, train: TableSource, test: Table | None, sample: Table | None, options: Options
) -> Census | None:
    try:
        targets = find_targets(share, test and test.named_like(share.columns), sample, options).names
    except InputError:
        # The targets are looked for again once the tables are complete, and the fault reported then.
        return None
    # A class that is its file's name is in no column, and every file is in the share.
    names = _class_columns(share, list(match_names(targets, train.extent.columns)), options)
    return take_census(count_source(train, names, share.format)) if names else None


def rates_by_order(labels: Table, chosen: np.ndarray, fraction: float, options: Options) -> np.ndarray:
    """Each row's chance of being kept, given those that would be `chosen` at `fraction`."""
    census = _census_of(labels, labels.columns, options)
    if census is None or census.is_met_by(labels.frame.filter(chosen)):
        return np.full(len(chosen), fraction)
    return row_rates(census.rates(fraction), labels.frame, fraction)


def _by_key(share: Table, train: TableSource, fraction: float, labels: Table, options: Options) -> Table:
    key = [name for name in labels.columns if name in share.columns]
    census = _census_of(labels, [name for name in labels.columns if name not in key], options)
    if census is None or not key:
        return share
    keyed = labels.frame.with_columns(as_key(pl.col(key).cast(pl.String))).unique(key, keep="first")

    def labels_of(rows: Table) -> pl.DataFrame:
        keys = trimmed(rows.named_like(key).frame.select(pl.col(key).cast(pl.String))).select(as_key(pl.col(key)))
        return keys.join(keyed, on=key, how="left", maintain_order="left")

    if census.is_met_by(labels_of(share)):
        return share
    rates = census.rates(fraction)
    return _read_at(train, fraction, lambda piece: row_rates(rates, labels_of(piece), fraction), options)


def _census_of(labels: Table, names: list[str], options: Options) -> Census | None:
    told = list(match_names(options.target, names).values())
    return take_census(count_cells(labels.frame, _class_columns(labels, told or names, options)))


def _class_columns(table: Table, names: list[str], options: Options) -> list[str]:
    return [name for name in names if not is_quantity(table.text(name).drop_nulls().unique(), options)]


def _read_at(train: TableSource, fraction: float, rates: Callable[[Table], np.ndarray], options: Options) -> Table:
    """Rows of the common classes come in runs, as in any share, so that neighbours stay together."""
    rng, seen = np.random.default_rng(options.seed), 0
    stretch = max(train.extent.rows / sources.MOST_RUNS, 1 / fraction)
    starts = rng.random(sources.MOST_RUNS)

    def keep(piece: Table) -> pl.Series:
        nonlocal seen
        places, seen = (seen + np.arange(len(piece.frame))) / stretch, seen + len(piece.frame)
        in_run = (places + starts[places.astype(np.int64) % len(starts)]) % 1 < fraction
        chances = rates(piece)
        return pl.Series(np.where(chances > fraction, rng.random(len(chances)) < chances, in_run))

    table = train.part(1, rng, keep)
    return replace(table, stands_for=1 / rates(table))
