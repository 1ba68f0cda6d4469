"""A long table, with many readings to an id that has one answer, as a row for each id."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from medalist.competition.columns.spelling import replay, tidy
from medalist.competition.links.sides import joined_key
from medalist.competition.options import Options
from medalist.competition.reshaping.forms import Gathering
from medalist.competition.reshaping.sampling import FEWEST_READINGS, find_sampling, in_time_order
from medalist.competition.roles.sources import TableSource
from medalist.competition.share.choice import Share
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.blanks import blank_columns
from medalist.files.cells import trimmed
from medalist.files.expressions import by_distinct
from medalist.files.kinds import READING_MARK, VALUE_KINDS
from medalist.files.names import listing, match_names, sounds_like_key
from medalist.files.tables import Table


def find_gathering(
    train: TableSource, test: Table | None, sample: Table | None, labels: Table | None, options: Options
) -> Gathering | None:
    asker = sample or labels
    if asker is None or asker.frame.width < 2:
        return None
    # Half, as a few long runs may be missing from a table's estimated length, or a few ids from the table.
    if (len(test.frame) if test and sample else train.extent.rows) < FEWEST_READINGS / 2 * len(asker.frame):
        return None
    header = train.glimpse.columns
    test = test and test.named_like(header)
    shared = [name for name in header if test is None or name in test.columns]
    keys = list(match_names(asker.columns[:-1] if test or labels else asker.columns[:1], shared).values())
    if not keys or not all(_has_one_row_each(table, keys) for table in (sample, labels) if table):
        return None
    # A glimpse of a large table may hold only scraps of each run.
    table = tidy(test if test and train.is_large else train.glimpse, options)
    if not labels and not _has_one_answer_each(train.glimpse, keys, shared, asker, options.target):
        return None
    sampling = find_sampling(table.frame.select(shared), keys)
    if sampling is None:
        return None
    told = [name for name, kind in options.columns.items() if kind in VALUE_KINDS]
    withheld = blank_columns(test.frame) if test else []
    left_out = match_names([*told, *options.ignore, *withheld], sampling.channels)
    channels = tuple(name for name in sampling.channels if name not in left_out.values())
    spellings = {name: each for name, each in table.spellings.items() if name in (*channels, sampling.order)}
    return Gathering(tuple(keys), sampling.order, channels, sampling.counters, spellings) if channels else None


def gathered(table: Table, gathering: Gathering) -> Table:
    """Each channel's cell holds all its readings, and any other column's its commonest value."""
    needed = [*gathering.keys, *gathering.channels, *filter(None, [gathering.order])]
    table = table.named_like(needed)
    if missing := [name for name in needed if name not in table.columns]:
        raise InputError(f"{table.label}: lacks the columns {listing(missing)}. Give it those that the run had.")
    frame = replay(table, gathering.spellings, needed[len(gathering.keys) :]).frame
    ids = frame.select(gathering.keys).unique(maintain_order=True)
    frame = in_time_order(frame, gathering.order, gathering.keys)

    def cell(name: str) -> pl.Expr:
        if name in gathering.channels:
            # A note such as "no data" would be split into two readings.
            is_number = pl.col(name).cast(pl.Float64, strict=False).is_not_null()
            return pl.when(is_number).then(pl.col(name).cast(pl.String)).fill_null("").str.join(READING_MARK)
        return pl.col(name).first() if name in gathering.counters else pl.col(name).drop_nulls().mode().sort().first()

    rows = frame.group_by(gathering.keys).agg(cell(name) for name in frame.columns if name not in gathering.keys)
    rows = ids.join(rows, on=gathering.keys, maintain_order="left").select(frame.columns)
    return replace(table, frame=rows, stands_for=None)


def read_gathered(train: TableSource, gathering: Gathering, share: Share, wanted: Table | None, seed: int) -> Table:
    """A share is of the ids, each with all its readings. The ids that are `wanted` are always among them."""
    random, keys = np.random.default_rng(seed), list(gathering.keys)
    if share.fraction == 1:
        return gathered(train.table, gathering)
    listed = joined_key(wanted.named_like(keys).frame.select(keys)) if wanted else pl.Series(dtype=pl.String)

    def draws(ids: pl.Series) -> pl.Series:
        return pl.Series([zlib.crc32(f"{each} {seed}".encode()) / 2**32 for each in ids])

    def keep(piece: Table) -> pl.Series:
        ids = joined_key(trimmed(piece.frame.select(keys)))
        return (by_distinct(draws, ids) < share.fraction) | ids.is_in(listed.implode())

    # Scraps of runs are enough to decide by, and spare a pass over the file.
    part = train.part(share.fraction, random) if share.glance and not wanted else train.part(1, random, keep)
    table = gathered(part, gathering)
    stands_for = train.extent.rows / len(part.frame) if share.glance else 1 / share.fraction
    return replace(table, stands_for=np.full(len(table.frame), stands_for))


def gathering_decision(gathering: Gathering) -> Decision:
    ids, order = listing(gathering.keys), gathering.order or "the file"
    value = f"one for each {ids}, with its readings of {listing(gathering.channels)} in the order of {order}"
    return Decision("rows", value, f"each {ids} has one answer, and many readings sampled in time")


def _has_one_row_each(table: Table, keys: list[str]) -> bool:
    frame = table.named_like(keys).frame
    return set(keys) <= set(frame.columns) and not frame.unique().select(keys).is_duplicated().any()


def _has_one_answer_each(train: Table, keys: list[str], shared: list[str], sample: Table, told: Sequence[str]) -> bool:
    """Every column that may be the target must be constant, or its values would be lost to their commonest."""
    named = [name for name in match_names(told or sample.columns, train.columns).values() if name not in keys]
    own = [name for name in train.columns if name not in shared]
    # A sample shows classes in its header, or as words in its cells. A number there could be any column's.
    cells = sample.text(sample.columns[-1])
    shown = [*sample.columns, *cells.filter(cells.cast(pl.Float64, strict=False).is_null()).drop_nulls().unique()]
    classes = [name for name in own if train.text(name).is_in(shown).any()]
    answers = named or classes or [name for name in own if not sounds_like_key(name)] or own
    counts = train.frame.group_by(keys).agg(pl.col(answers).drop_nulls().n_unique())
    return bool(answers) and all((counts[name] <= 1).all() for name in answers)
