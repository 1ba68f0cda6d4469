"""Recognises masks in a download, and lays train out as a row for each picture and a column for each class."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

import polars as pl

from medalist.competition.attachments.index import class_folder_table
from medalist.competition.options import Options
from medalist.competition.roles.assignment import Roles, columns_of
from medalist.competition.roles.sources import TableSource
from medalist.competition.targets.choice import BOX_NAMES, MASK_NAMES
from medalist.competition.targets.regions import Arranged
from medalist.files.blanks import is_constant
from medalist.files.download import File
from medalist.files.kinds import attachment_suffixes
from medalist.files.names import match_names, plain
from medalist.files.tables import Table
from medalist.modalities.masks.run_lengths import RUNS, is_empty

SAMPLED_CELLS = 300
LEAST_RUNS_SHARE = 0.8
"""Of a column's filled cells. A set of labels has an odd number of them half of the time."""
TELLING_RUNS = 3
"""Fewer may be a box."""


def arrange(roles: Roles, attachments: list[File], options: Options) -> Arranged | None:
    suffixes = attachment_suffixes()
    if not (files := [file for file in attachments if suffixes.get(file.name.suffix.lower()) == "image"]):
        return None
    holder, sample = roles.labels or roles.train, roles.sample.table if roles.sample else None
    asked = sample.columns[1:] if sample else []
    if not options.target and any(re.fullmatch(BOX_NAMES, plain(name)) for name in asked):
        return None
    is_asked = options.metric is not None or any(map(_is_named_so, asked))
    columns = _run_columns(holder.glimpse, roles.test, sample, options, is_asked) if holder else []
    if not (columns or is_asked or _has_only_mask_files(holder, sample, files)):
        return None
    # Other downloads of pictures need not wait for Pillow.
    from medalist.modalities.masks import tables

    if holder and columns:
        laid = tables.from_cells(holder.table, columns, sample, files)
    else:
        laid = tables.from_files(holder.table if holder else None, sample, files)
    if laid is None:
        return None
    if holder and holder is roles.labels:
        roles.labels = _as_source(laid.train, holder)
    else:
        roles.train = _as_source(laid.train, holder)
    if test := tables.rows_to_test(roles.test.table if roles.test else None, sample, laid, files):
        roles.test = _as_source(test, roles.test)
    return Arranged("mask", laid.key, laid.targets, laid.reason, laid.decisions)


def _run_columns(
    train: Table, test: TableSource | None, sample: Table | None, options: Options, is_asked: bool
) -> list[str]:
    """A column of masks beside the labels that the sample asks for is no target."""
    names = list(match_names(options.target, train.columns).values()) or train.columns
    names = [name for name in names if not re.fullmatch(BOX_NAMES, plain(name))]
    found = [
        name for name in names if _has_runs(train.frame[name], 1 if is_asked or _is_named_so(name) else TELLING_RUNS)
    ]
    if options.target or not found:
        return found
    if sample is None:
        filled = [cells.name for cells in test.glimpse.frame if not is_constant(cells)] if test else []
        given = match_names(filled, train.columns).values()
        hidden = [name for name in train.columns if name not in given] or train.columns
        return found if is_asked or found[-1] == hidden[-1] else []
    asked = list(match_names(sample.columns[1:], names).values())
    if set(asked) & set(found):
        return [name for name in asked if _has_runs(train.frame[name], 1) or is_empty(train.text(name)).all()]
    return found if is_asked else []


def _has_only_mask_files(train: TableSource | None, sample: Table | None, files: list[File]) -> bool:
    """Whether nothing but such files could say what is to be predicted."""
    if sample and _has_runs(sample.frame[:, -1], 1):
        return not (train and match_names(sample.columns[-1:], columns_of(train)))
    if train or (sample and not is_empty(sample.text(sample.columns[-1])).all()):
        return False
    return any("mask" in str(file.name).lower() for file in files) and class_folder_table(files) is None


def _has_runs(cells: pl.Series, usually: int) -> bool:
    """Whether the cells are pairs of numbers, and most hold at least `usually` of them."""
    if cells.dtype != pl.String:
        return False
    some = cells.filter(~is_empty(cells)).head(SAMPLED_CELLS)
    long = (some.str.count_matches(" ", literal=True) >= 2 * usually - 1).sum()
    return some.str.contains(RUNS).sum() > LEAST_RUNS_SHARE * len(some) and long > len(some) / 2


def _is_named_so(name: str) -> bool:
    return bool(re.fullmatch(MASK_NAMES, plain(name)))


def _as_source(table: Table, source: TableSource | None) -> TableSource:
    return replace(source, frame=table) if source else TableSource(PurePosixPath(table.name), frame=table)
