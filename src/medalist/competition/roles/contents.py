"""A download's tables by role, read and in one spelling."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl
from msgspec import structs

from medalist.competition.attachments.index import class_folder_table, unlabelled_file_table
from medalist.competition.attachments.sorting import sort_files
from medalist.competition.columns.spelling import tidy
from medalist.competition.options import Options
from medalist.competition.reshaping.clock import clock_decision, find_clock, with_clock
from medalist.competition.reshaping.discovery import Reshaped, find_reshaping
from medalist.competition.reshaping.forms import Reshaping, Spread
from medalist.competition.reshaping.gathering import find_gathering, gathered, gathering_decision
from medalist.competition.roles.assignment import LIGHTER_REASON, assign_roles, file_sources, frame_sources
from medalist.competition.roles.one_file import split_halves
from medalist.competition.roles.sources import TableSource
from medalist.competition.roles.unread import MANY_FILES, Unread, describe, unreadable_files
from medalist.competition.schema import TestMark
from medalist.competition.share.choice import Share, share_decisions
from medalist.competition.share.latest import find_time_order
from medalist.competition.share.training_rows import Given, latest_before, read_training_rows
from medalist.competition.submission.stacking import Unstacked, find_stacking
from medalist.competition.targets.choice import attach_labels
from medalist.competition.targets.regions import Arranged, arranged_regions
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.download import File, list_download
from medalist.files.kinds import lighter_versions
from medalist.files.names import listing, match_names, words
from medalist.files.tables import Table


@dataclass(frozen=True)
class Contents:
    train: Table
    test: Table | None
    sample: Table | None
    others: list[TableSource]
    attachments: list[File]
    from_folders: bool
    """Train was made from files sorted into classes."""
    inputs: list[Path]
    share: Share
    decisions: list[Decision]
    test_mark: TestMark | None
    """Where the test rows came from train's file."""
    unstacked: Unstacked | None
    """Where the sample has a row for each answer. `sample` then has a column for each."""
    unread: list[Unread]
    used_files: list[File]
    reshaping: Reshaping
    spread: Spread | None
    """Where the sample has a column for each period. `sample` then has a row for each."""
    arranged: Arranged | None
    """Where a kind of answer laid train out."""


def read_contents(source: Path | Mapping[str, Any], options: Options, scratch: Path, allowance: float) -> Contents:
    decisions, unread = [], []
    if isinstance(source, Mapping):
        sources, attachments, place = frame_sources(source), list[File](), "The frames given"
    else:
        download = list_download(
            source, scratch, bool(lighter_versions().keys() & words(f"{options.train} {options.test}"))
        )
        if download.left_packed:
            decisions.append(Decision("not unpacked", listing(download.left_packed), LIGHTER_REASON))
        told_file = any(options.train in (str(file.name), file.name.name, file.name.stem) for file in download.tables)
        tables, attachments, refused = sort_files(download)
        unread, place = unreadable_files([source, scratch]) + refused, str(source)
        sources = file_sources(tables, options.rows_per_class, train_known=told_file)
    roles = assign_roles(sources, options, bool(attachments or unread))
    decisions += roles.decisions
    if arranged := arranged_regions(roles, attachments, options):
        decisions += arranged.decisions
    folders = None if roles.train else class_folder_table(attachments)
    whole_train = TableSource(PurePosixPath(folders.name), frame=folders) if folders else roles.train
    if whole_train is None:
        found = f"among {listing(str(each.name) for each in sources)}" if sources else "in it"
        found += f" (medalist does not read its {describe(unread)})" * bool(unread)
        raise InputError(f"{place}: found no training table {found}. Give the download's folder, or use --train.")
    test = roles.test.table if roles.test else None
    if folders:
        test = unlabelled_file_table(attachments, folders.columns[0])
        decisions.append(Decision("train", folders.label, "a row for each file, labelled by its folder or its name"))
    sample = roles.sample.table if roles.sample else None
    labels = roles.labels.table if roles.labels else None
    given = Given(test, sample, labels, roles.others, attachments)
    reshaped, unstacked = (None, None) if folders else _odd_layouts(whole_train, given, options)
    sample = reshaped.sample if reshaped else unstacked.sample if unstacked else sample
    melting = reshaped.melting if reshaped else None
    # Rows that are not later than train's may yet lie among them, with all their columns.
    unsplit = structs.replace(options, validation=None, group=None)
    if reshaped and (melting or find_time_order(whole_train.glimpse, reshaped.test, unsplit)):
        test = reshaped.test
    gathering = None if folders or reshaped else find_gathering(whole_train, test, sample, labels, options)
    test = gathered(test, gathering) if test and gathering else test
    given = given._replace(test=test, sample=sample)
    form = melting or gathering
    train, labels, share, made_sides, notes = read_training_rows(whole_train, given, form, options, allowance)
    if gathering:
        whole_train = TableSource(whole_train.name, frame=train)
        decisions.append(gathering_decision(gathering))
    for table in filter(None, (train, test, sample, labels)):
        if table.frame.is_empty():
            raise InputError(f"{table.label}: has no rows. Download or save it again.")
        decisions += table.odd_row_decisions()
    halves = None if test or folders or arranged else split_halves(whole_train, train, sample, labels, options)
    if halves and not gathering and (latest := latest_before(whole_train, halves, share, given, options)):
        halves, share, notes = latest
    if halves:
        train, test, reshaped = halves.train, halves.test, None
        sample = unstacked.sample if unstacked else roles.sample.table if roles.sample else None
        decisions.append(halves.decision)
    if reshaped:
        test = reshaped.test
        decisions += reshaped.decisions()
    decisions += notes + share_decisions(train, share, told=options.share is not None)
    if test and not reshaped and not test.format.header and test.frame.width != train.frame.width:
        raise InputError(f"{test.label}: has no header to match its columns to {train.label}'s. Add one to both files.")
    if test is None and sample:
        test = _rows_of_sample(train, sample, has_files=bool(attachments or unread))
    train = tidy(train, options)
    if labels:
        train = attach_labels(train, tidy(labels.named_like(train.columns), options, train.spellings))
    # Ids that were taken apart stay as they are written.
    asked = [parts for parts in reshaped.asking.ids if parts.names and parts.copy] if reshaped else []
    if test:
        test = tidy(
            test.named_like(train.columns), _ignoring(options, [parts.copy for parts in asked]), train.spellings
        )
    if sample:
        like = train.spellings | (test.spellings if test else {})
        names = match_names(sample.columns, list(like))
        verbatim = [parts.column for parts in asked]
        sample = tidy(sample, _ignoring(options, verbatim), {own: like[theirs] for own, theirs in names.items()})
    clock = find_clock(train, test, options) if test else None
    if clock and test:
        train, test = with_clock(train, clock), with_clock(test, clock)
        decisions.append(clock_decision(clock))
    used = filter(None, (roles.train, roles.test, roles.sample, roles.labels))
    files = [file for each in used for file in each.files]
    return Contents(
        train=train,
        test=test,
        sample=sample,
        others=roles.others + made_sides,
        attachments=attachments,
        from_folders=roles.train is None,
        inputs=[file.origin for file in files],
        share=share,
        decisions=decisions,
        test_mark=halves.mark if halves else None,
        unstacked=unstacked,
        unread=unread,
        used_files=files,
        reshaping=Reshaping(melting, reshaped.asking if reshaped else None, clock, gathering),
        spread=reshaped.spread if reshaped else None,
        arranged=arranged,
    )


def _ignoring(options: Options, names: list[str]) -> Options:
    return structs.replace(options, ignore=(*options.ignore, *names))


def _odd_layouts(train: TableSource, given: Given, options: Options) -> tuple[Reshaped | None, Unstacked | None]:
    """Series come first, as an id that ends in a day of the month might be taken to end in a class."""
    test, sample, labels, others, attachments = given
    # Beside many files, the sample's ids name those.
    reshaped = None if len(attachments) >= MANY_FILES else find_reshaping(train, test, sample, others, options)
    if reshaped or not (sample and sample.frame.width > 1 and len(sample.frame) > (len(test.frame) if test else 0)):
        return reshaped, None
    holders = [table for table in (train.glimpse, labels) if table]
    unstacked = find_stacking(sample, holders, test and test.named_like(holders[0].columns))
    return unstacked and find_reshaping(train, test, unstacked.sample, others, options), unstacked


def _rows_of_sample(train: Table, sample: Table, has_files: bool) -> Table:
    """With no test table, the sample's ids must lead to all that is known of the test rows."""
    ids = list(match_names(sample.columns[:1], train.columns))
    if len(match_names(train.columns[:-1], sample.columns)) == train.frame.width - 1 > 0 or (has_files and ids):
        return replace(sample, frame=sample.frame.select(ids))
    if has_files and train.frame.width == 2:
        return replace(sample, frame=sample.frame.select(pl.first().alias(train.columns[0])))
    raise InputError(
        f"{sample.label}: asks for rows such as {sample.frame.item(0, 0)!r}, but there is no test table, and they are "
        f"not unlabelled rows of {train.label}. Give a file of those rows, with train's columns, as --test."
    )
