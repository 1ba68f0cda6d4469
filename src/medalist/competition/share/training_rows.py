"""Train as ordinary rows: all of them, the latest, or a share from all through."""

from typing import NamedTuple

from medalist.competition.options import Options
from medalist.competition.reshaping.forms import Gathering, Melting
from medalist.competition.reshaping.gathering import read_gathered
from medalist.competition.reshaping.times import as_count
from medalist.competition.reshaping.wide_train import long_extent, read_melted
from medalist.competition.roles.one_file import Halves, split_halves
from medalist.competition.roles.sources import TableSource
from medalist.competition.share.choice import Share, choose_share, read_share
from medalist.competition.share.latest import fewest_rows, find_time_order, kept_from, latest_decision, read_latest
from medalist.competition.share.streamable import most_held, obstacle_to_streaming
from medalist.decision import Decision
from medalist.files.download import File
from medalist.files.names import match_names
from medalist.files.tables import Table

MOST_LATEST_ROWS = 10_000_000
"""Older rows add little to a forecast, and these fit in 5 GB."""


class Given(NamedTuple):
    """What a download holds beside train."""

    test: Table | None
    sample: Table | None
    labels: Table | None
    others: list[TableSource]
    attachments: list[File]


class TrainingRows(NamedTuple):
    table: Table
    labels: Table | None
    share: Share
    sides: list[TableSource]
    """The side tables that were made from train."""
    decisions: list[Decision]


def read_training_rows(
    train: TableSource, given: Given, form: Melting | Gathering | None, options: Options, allowance: float
) -> TrainingRows:
    melting = form if isinstance(form, Melting) else None
    extent = long_extent(train, melting) if melting else None
    share = choose_share(train, given.others, given.attachments, options.share, allowance, extent)
    test, sample, labels = given.test, given.sample, given.labels
    if isinstance(form, Gathering):
        return TrainingRows(
            read_gathered(train, form, share, None if test else sample, options.seed), labels, share, [], []
        )
    if melting and extent and test:
        share = _bounded(share, fewest_rows(len(test.frame), test.frame[melting.time].n_unique()), extent.rows, options)
        table, sides = read_melted(train, melting, share.fraction)
        times = table.frame[melting.time].unique()
        start = (times if melting.stem is None or melting.calendar else as_count(times)).min()
        decision = latest_decision(table, extent.rows, kept_from(start, melting.time))
        return TrainingRows(table, labels, share, sides, [decision] * (share.fraction < 1))
    held, most = share, most_held(train)
    obstacle = obstacle_to_streaming(train, labels, options) if share.fraction < 1 or most < allowance else ""
    if most < allowance and not obstacle:
        held = choose_share(train, given.others, given.attachments, options.share, most)
    if held.fraction < 1 and test and _is_one_dated_table(train, labels):
        test = test.named_like(train.glimpse.columns)
        if order := find_time_order(train.glimpse, test, options):
            share = _bounded(share, fewest_rows(len(test.frame), order.horizon), train.extent.rows, options)
            if share.fraction < 1:
                table, decision = read_latest(train, order, share.fraction, test, None if labels else sample, options)
                return TrainingRows(table, labels, share, [], [decision])
            held = share
    held = held._replace(obstacle=obstacle) if obstacle else held._replace(source=train)
    return TrainingRows(*read_share(train, held, given.test, sample, labels, options), held, [], [])


def latest_before(
    source: TableSource, halves: Halves, share: Share, given: Given, options: Options
) -> tuple[Halves, Share, list[Decision]] | None:
    """One file's halves again, with the latest rows for train, if a share of it showed that test comes later."""
    if share.fraction == 1 or given.labels or not _is_one_dated_table(source, None):
        return None
    test, total = halves.test, source.extent.rows
    if not (order := find_time_order(halves.train, test, options)):
        return None
    share = _bounded(share, fewest_rows(len(test.frame), order.horizon) + len(test.frame), total, options)
    share = share._replace(source=None)
    table, decision = read_latest(source, order, share.fraction, test, given.sample, options)
    latest = split_halves(source, table, given.sample, None, options)
    return latest and (latest._replace(test=test), share, [decision] * (share.fraction < 1))


def _bounded(share: Share, fewest: float, total: float, options: Options) -> Share:
    rows = max(min(share.fraction * total, MOST_LATEST_ROWS), fewest)
    return share if options.share else share._replace(fraction=min(rows / total, 1))


def _is_one_dated_table(train: TableSource, labels: Table | None) -> bool:
    """Files of classes are balanced, and labels with no key find their rows by number alone."""
    has_classes = len(train.glimpse.columns) > len(train.extent.columns) or bool(train.most_rows)
    return not has_classes and (labels is None or bool(match_names(labels.columns, train.extent.columns)))
