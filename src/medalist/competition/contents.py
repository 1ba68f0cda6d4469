"""A download's tables by role, read and in one spelling."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from medalist.competition.files import File, list_download
from medalist.competition.images import class_folder_table, unlabelled_image_table
from medalist.competition.names import listing, match_names, words
from medalist.competition.options import Options
from medalist.competition.roles import assign_roles, file_sources, frame_sources
from medalist.competition.schema import Decision
from medalist.competition.share import Share, choose_share, read_share, share_decisions
from medalist.competition.sources import Source
from medalist.competition.spelling import tidy
from medalist.competition.tables import Table
from medalist.competition.targets import attach_labels
from medalist.errors import InputError


@dataclass(frozen=True)
class Contents:
    train: Table
    test: Table | None
    sample: Table | None
    others: list[Source]
    images: list[File]
    from_folders: bool
    """Train was made from class folders of images."""
    inputs: list[Path]
    share: Share
    decisions: list[Decision]


def read_contents(source: Path | Mapping[str, Any], options: Options, scratch: Path, allowance: float) -> Contents:
    decisions = []
    if isinstance(source, Mapping):
        sources, images, place = frame_sources(source), [], "The frames given"
    else:
        download = list_download(source, scratch, with_raw="raw" in words(f"{options.train} {options.test}"))
        if download.left_packed:
            decisions.append(
                Decision("not unpacked", listing(download.left_packed), "the simplified files hold the same")
            )
        told_file = any(options.train in (str(file.name), file.name.name, file.name.stem) for file in download.tables)
        sources = file_sources(download.tables, options.rows_per_class, train_known=told_file)
        images, place = download.images, str(source)
    roles = assign_roles(sources, options, bool(images))
    decisions += roles.decisions
    folders = None if roles.train else class_folder_table(images)
    whole_train = Source(PurePosixPath(folders.name), frame=folders) if folders else roles.train
    if whole_train is None:
        found = f"among {listing(str(each.name) for each in sources)}" if sources else "in it"
        raise InputError(f"{place}: found no training table {found}. Give the download's folder, or use --train.")
    test = roles.test.table if roles.test else None
    if folders:
        test = unlabelled_image_table(images)
        decisions.append(Decision("train", folders.label, "a folder of images for each class"))
    sample = roles.sample.table if roles.sample else None
    labels = roles.labels.table if roles.labels else None
    share = choose_share(whole_train, roles.others, images, options.share, allowance)
    train, labels = read_share(whole_train, share, test, sample, labels, options)
    for table in filter(None, (train, test, sample, labels)):
        if table.frame.is_empty():
            raise InputError(f"{table.label}: has no rows. Download or save it again.")
        decisions += table.odd_row_decisions()
    decisions += share_decisions(train, share, told=options.share is not None)
    if test and not test.format.header and test.frame.width != train.frame.width:
        raise InputError(f"{test.label}: has no header to match its columns to {train.label}'s. Add one to both files.")
    if test is None and sample and len(match_names(train.columns[:-1], sample.columns)) == train.frame.width - 1 > 0:
        ids = list(match_names(sample.columns[:1], train.columns))
        test = replace(sample, frame=sample.frame.select(ids))
    elif test is None and sample and images and train.frame.width == 2:
        test = replace(sample, frame=sample.frame.select(pl.first().alias(train.columns[0])))
    train = tidy(train, options)
    if labels:
        train = attach_labels(train, tidy(labels.named_like(train.columns), options, train.spellings))
    if test:
        test = tidy(test.named_like(train.columns), options, train.spellings)
    if sample:
        like = train.spellings | (test.spellings if test else {})
        names = match_names(sample.columns, list(like))
        sample = tidy(sample, options, {own: like[theirs] for own, theirs in names.items()})
    used = filter(None, (roles.train, roles.test, roles.sample, roles.labels))
    inputs = [file.origin for each in used for file in each.files]
    return Contents(train, test, sample, roles.others, images, roles.train is None, inputs, share, decisions)
