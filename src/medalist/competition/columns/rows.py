"""The typed rows of train and test, with the side tables linked to them."""

from collections.abc import Sequence

import polars as pl

from medalist.competition.attachments.index import NAME_COLUMNS, FileFinder, files_by_kind
from medalist.competition.columns.inference import main_columns, side_columns, told_kinds
from medalist.competition.columns.typed import type_columns, unread_cells
from medalist.competition.links.discovery import find_links
from medalist.competition.links.reach import is_trains_alone, links_that_reach_test
from medalist.competition.links.readings import with_sampling
from medalist.competition.links.sides import Sides, join_lookups, key_columns, place_links
from medalist.competition.options import Options
from medalist.competition.roles.contents import Contents
from medalist.competition.roles.unread import MANY_FILES, Unread, describe, without_file_names
from medalist.competition.schema import Column, Link, Rows, Schema
from medalist.competition.submission.layout import Layout
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.kinds import attached_kinds, kind_of_tables
from medalist.files.names import listing, match_names
from medalist.files.tables import Table

# Ends test's keys where train uses the same ones for other rows.
_TEST_MARK = "'"


def read_rows(
    contents: Contents,
    features: list[str],
    unused: dict[str, str],
    sides: Sides,
    layout: Layout,
    options: Options,
    stub: bool,
) -> tuple[Schema, Rows, list[Decision]]:
    """`unused` gives the reason for each column of train that is neither a feature nor a target.

    A `stub` of a test file has no say in the links and kinds.
    """
    train, test = contents.train, contents.test
    if not features:
        raise InputError(f"{train.label}: has no column to learn from that test has too. Check --train and --test.")
    halves = [table for table in (train, test) if table]
    frames = [table.frame.select(features) for table in halves]
    links = _links(train, frames, sides, options, stub)
    restarting = [link for link in links if link.many and link.host == train.name and _restarts(link, frames, sides)]
    sides.apart.update(link.table for link in restarting)
    frames = [
        join_lookups(frame, train.name, links, sides.seen_from(test=bool(half))) for half, frame in enumerate(frames)
    ]
    tables = sides.seen_from(test=False)
    many = {link.table: join_lookups(tables[link.table], link.table, links, tables) for link in links if link.many}

    known = [name for frame in (train.frame, frames[0], *many.values()) for name in frame.columns]
    told = told_kinds(options, list(dict.fromkeys(known)))
    # Told to be the time, a saved row index is no longer noise.
    told |= {name: "number" for name in ("index", "level_0") if name == options.time_column and name in features}
    if contents.from_folders:
        told |= dict.fromkeys(NAME_COLUMNS, "ignored")
    if gathering := contents.reshaping.gathering:
        told |= dict.fromkeys(gathering.channels, kind_of_tables(attached=False) or "ignored")
    keys = key_columns(links, train.name) | set(match_names([options.group or ""], frames[0].columns).values())
    keys |= set(contents.reshaping.melting.keys if contents.reshaping.melting else ())
    indexes = [FileFinder(contents.attachments, test=bool(half)) for half in range(len(halves))]
    columns = main_columns(
        frames[0], frames[1] if test and not stub else None, told, layout.id_sources, keys, indexes[0], train.categories
    )
    unread = unread_files(contents, columns)
    columns = list(without_file_names(columns, frames[0], unread, {*keys, *told}))
    if not many and all(column.kind in {"id", "ignored"} for column in columns):
        _refuse_bare_ids(contents, unread, sides)
    if all(column.kind == "ignored" for column in columns):
        raise InputError(f"{train.label}: every column is blank or ignored. Leave at least one to learn from.")
    by_side = side_columns(many, links, train.name, columns, told)

    typed = [type_columns(frame, columns, index.resolve) for frame, index in zip(frames, indexes, strict=True)]
    if len(typed) > 1 and (lacking := _attached_for_train_alone(columns, *typed)):
        unused = unused | dict.fromkeys(lacking, "test has no such files")
        columns = [column for column in columns if column.name not in lacking]
        typed = [frame.drop(lacking) for frame in typed]
    typed_sides = {name: type_columns(frame, by_side[name]) for name, frame in many.items()}
    notes = []
    for table, text, values in zip(halves, frames, typed, strict=True):
        notes += unread_cells(text, values, columns, table.label)
    for name, text in many.items():
        notes += unread_cells(text, typed_sides[name], by_side[name], name)
    links = [with_sampling(link, typed[0], train.name, columns, typed_sides) for link in links]
    main = pl.concat(typed)
    for key in {link.host_columns[0] for link in restarting}:
        main = _marked_from(main, key, len(train.frame))
    for link in restarting:
        typed_sides[link.table] = _marked_from(typed_sides[link.table], link.columns[0], sides.train_rows[link.table])
    spellings = {link.table: sides.spellings[link.table] for link in links}
    schema = Schema(
        main_table=train.name,
        columns=(*columns, *(Column(name, "ignored", reason) for name, reason in unused.items())),
        links=tuple(links),
        side_columns=by_side,
        file_columns=tuple(test.columns if test else features),
        spellings=spellings | {train.name: train.spellings | (test.spellings if test else {})},
        test_mark=contents.test_mark,
        reshaping=contents.reshaping,
    )
    return schema, Rows(main, typed_sides), notes


def unread_files(contents: Contents, columns: Sequence[Column]) -> list[Unread]:
    used = {column.kind for column in columns}
    # A few pictures may be diagrams, but a few arrays may be all of the data.
    return contents.unread + [
        Unread(f"{len(files):,} {kind} files", [str(file.path) for file in files])
        for kind, files in files_by_kind(contents.attachments).items()
        if kind not in used and (len(files) >= MANY_FILES or kind == kind_of_tables())
    ]


def _attached_for_train_alone(columns: list[Column], train: pl.DataFrame, test: pl.DataFrame) -> list[str]:
    """Such files may give the answer away. Where test has none at all, its files are missing, and that is told."""
    names = [column.name for column in columns if column.kind in attached_kinds()]
    lacking = [
        name for name in names if is_trains_alone(train[name].count() / len(train), test[name].count(), len(test))
    ]
    return lacking if len(lacking) < len(names) else []


def _refuse_bare_ids(contents: Contents, unread: list[Unread], sides: Sides) -> None:
    start = f"{contents.train.label}: test rows have only ids and file names to learn from"
    if unread:
        raise InputError(
            f"{start}, as medalist cannot use the download's {describe(unread)}. Add columns that describe them to "
            "train and test; for pictures, sound or arrays within the limits, a column of their file names is enough."
        )
    if sides.frames:
        raise InputError(f"{start}, as no key ties {listing(sides.frames)} to them. Name the key under `links`.")


def _links(train: Table, frames: list[pl.DataFrame], sides: Sides, options: Options, stub: bool) -> list[Link]:
    if not (sides.frames or options.links or options.forbid_links):
        return []
    main = pl.concat(frames[:1] if stub else frames, how="vertical_relaxed")
    unread = len(train.frame) * (1 / train.share - 1)
    links = find_links(train.name, main, len(main) / (len(main) + unread), sides, options)
    links = links_that_reach_test(links, train.name, frames, sides, stub)
    headers = {train.name: train.columns} | {name: frame.columns for name, frame in sides.frames.items()}
    return place_links(links, train.name, headers)


def _restarts(link: Link, frames: list[pl.DataFrame], sides: Sides) -> bool:
    """Whether train and test each number their rows afresh, and each have their own version of the side table."""
    paired = sides.train_rows[link.table] < len(sides.frames[link.table])
    if not paired or len(frames) < 2 or len(link.columns) > 1 or link.host_columns[0] not in frames[0].columns:
        return False
    train, test = (frame[link.host_columns[0]] for frame in frames)
    return train.is_unique().all() and test.is_in(train.implode()).any()


def _marked_from(frame: pl.DataFrame, key: str, start: int) -> pl.DataFrame:
    if frame[key].dtype != pl.String:
        return frame
    return frame.with_columns(pl.concat([frame[key][:start], frame[key][start:] + _TEST_MARK]))
