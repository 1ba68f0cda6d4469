"""How much of train is read where time or memory cannot cover it all, and which rows."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.options import Options
from medalist.competition.roles import sources
from medalist.competition.roles.sources import Extent, TableSource, balanced_rates
from medalist.competition.share.census import FEWEST_CLASS_ROWS
from medalist.competition.share.rare_classes import is_quantity, rates_by_order, with_rare_classes
from medalist.competition.targets.choice import find_targets
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.download import File
from medalist.files.names import match_names
from medalist.files.tables import Table

GLANCE = 0.0
"""The allowance that is only enough to understand the tables."""
FEWEST_ROWS, FEWEST_BYTES = 100_000, 160e6
"""Whatever the allowance, reading goes on to one of these."""
_SURVEYED_ROWS = 10_000
_FURTHEST_SEARCH = 4
"""For rows of the rare classes, this many times the share is parsed."""
_FEWEST_TOLD_ROWS = 10
_MEASURED_FILES = 200


class Share(NamedTuple):
    fraction: float
    """Of train's rows."""
    glance: bool = False
    """Large side tables are sampled too, so the rows are good for decisions but not for training."""
    counted: tuple[TableSource, ...] = ()
    """The side tables that the fraction leaves room for."""
    source: TableSource | None = None
    """Train, where the rest of it can be streamed."""
    obstacle: str = "only its latest or its reshaped rows are of use"
    """Why it cannot be."""


def choose_share(
    train: TableSource,
    others: list[TableSource],
    attachments: list[File],
    told: float | None,
    allowance: float,
    melted: Extent | None = None,
) -> Share:
    """`allowance` is in the units of `Extent.cost`. `melted` is train's extent, where each cell becomes a row."""
    large = []
    for source in others:
        # What is no table is reported when the side tables are gathered.
        with suppress(InputError):
            large += [source] * source.is_large
    counted = tuple(source for source in large if _may_be_side_table(source, train, large))
    fraction = told or 1.0
    if fraction < 1 and fraction * (count := (melted or train.extent).rows) < _FEWEST_TOLD_ROWS:
        raise InputError(f"--share: {told} of about {count:,.0f} rows is too few. Give a larger share.")
    if not told and (melted or train.is_large or counted or attachments):
        extents = [melted or train.extent, *(source.extent for source in counted), _attachment_extent(attachments)]
        rows, size, cost = (max(sum(figures), 1) for figures in zip(*(extent[:3] for extent in extents), strict=True))
        least = max(min(FEWEST_ROWS / rows, FEWEST_BYTES / size), _SURVEYED_ROWS / max(extents[0].rows, 1))
        fraction = min(max(max(allowance, sources.SMALL_COST) / cost, least), 1)
    return Share(float(fraction), allowance == GLANCE, counted)


def read_share(
    train: TableSource, share: Share, test: Table | None, sample: Table | None, labels: Table | None, options: Options
) -> tuple[Table, Table | None]:
    """Train's share, and the labels that go with it."""
    rng, fraction = np.random.default_rng(options.seed), share.fraction
    if fraction == 1:
        return train.part(fraction, rng), labels
    if len(train.files) <= 1 and labels and not match_names(labels.columns, train.extent.columns):
        return _matched_by_order(train, fraction, labels, options, rng)
    if len(train.files) > 1 or labels:
        table = train.part(fraction, rng)
    else:
        table = _balanced(train, fraction, test, sample, options, rng)
    return with_rare_classes(table, train, fraction, test, sample, labels, options), labels


def share_decisions(train: Table, share: Share, told: bool) -> list[Decision]:
    if train.stands_for is None:
        return []
    reason = "as told, or as this run began" if told else "all that the time and memory cover; --share sets it"
    if share.glance and not told:
        reason = "a sample to decide by; a run reads all that its time and memory cover"
    if train.stands_for.max() > 2 * train.stands_for.min():
        reason += "; classes are balanced, and weighted back to their true sizes"
    held, total = len(train.frame), train.stands_for.sum()
    rounded = round(total, 1 - int(math.log10(total)))
    return [Decision("share", f"{held:,} of about {rounded:,.0f} rows of {train.label} ({held / total:.1%})", reason)]


def _may_be_side_table(source: TableSource, train: TableSource, large: list[TableSource]) -> bool:
    """It shares a column's name with another table, but does not just hold other rows of train's kind."""
    columns = source.extent.columns
    shared = match_names(columns, train.extent.columns)
    if len(shared) > max(2, 0.8 * len(train.extent.columns) - 1):
        return False
    return bool(shared) or any(match_names(columns, other.extent.columns) for other in large if other is not source)


def _attachment_extent(attachments: list[File]) -> Extent:
    measured = attachments[:: 1 + len(attachments) // _MEASURED_FILES]
    size = sum(file.path.stat().st_size for file in measured) * len(attachments) / max(len(measured), 1)
    # Decoding a byte takes about a tenth of the work that a byte of a table brings.
    return Extent(0, size, 0.1 * size + 1000 * len(attachments), [])


def _balanced(
    train: TableSource,
    fraction: float,
    test: Table | None,
    sample: Table | None,
    options: Options,
    rng: np.random.Generator,
) -> Table:
    survey = train.part(min(fraction, _SURVEYED_ROWS / max(train.extent.rows, 1)), rng)
    names = find_targets(survey, test and test.named_like(survey.columns), sample, options).names

    def classes(table: Table) -> pl.Series:
        return table.text(names[0]).str.strip_chars().fill_null("").alias("class")

    labels, counts = classes(survey).value_counts().sort("class")
    if len(names) > 1 or not _is_worth_balancing(labels, counts.to_numpy(), options):
        return train.part(fraction, rng)
    searched = min(_FURTHEST_SEARCH * fraction, 1)
    rates = balanced_rates(counts.to_numpy(), len(survey.frame) * fraction / searched)

    def row_rates(table: Table) -> np.ndarray:
        return classes(table).replace_strict(labels, rates, default=1, return_dtype=pl.Float64).to_numpy()

    table = train.part(searched, rng, lambda piece: pl.Series(rng.random(len(piece.frame)) < row_rates(piece)))
    return replace(table, stands_for=1 / (searched * row_rates(table)))


def _is_worth_balancing(labels: pl.Series, counts: np.ndarray, options: Options) -> bool:
    uneven = len(counts) == 1 or counts.max() > 3 * counts.min()
    return not is_quantity(labels, options) and uneven and counts.mean() >= FEWEST_CLASS_ROWS


def _matched_by_order(
    train: TableSource, fraction: float, labels: Table, options: Options, rng: np.random.Generator
) -> tuple[Table, Table]:
    """Only a row's number finds its label, so every row is parsed."""
    draws = rng.random(len(labels.frame))
    rates = rates_by_order(labels, draws < fraction, fraction, options)
    chosen, seen = draws < rates, 0

    def keep(piece: Table) -> pl.Series:
        nonlocal seen
        first, seen = seen, seen + len(piece.frame)
        # Rows past the last label are kept, for the mismatch to be reported.
        return pl.Series(chosen[first:seen]).extend_constant(True, seen - first - len(chosen[first:seen]))

    table = train.part(1, rng, keep)
    stands_for = np.resize(1 / rates[chosen], len(table.frame))
    return replace(table, stands_for=stands_for), replace(labels, frame=labels.frame.filter(chosen))
