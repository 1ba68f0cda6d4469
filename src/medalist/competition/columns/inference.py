"""The columns of the main table and of the side tables, with the user's overrides applied."""

from collections.abc import Collection, Sequence

import polars as pl
from msgspec.structs import replace

from medalist.competition.attachments.index import FileFinder, find_files
from medalist.competition.columns.kinds import infer_columns
from medalist.competition.links.sides import key_columns
from medalist.competition.options import Options
from medalist.competition.schema import Column, Kind, Link
from medalist.errors import InputError
from medalist.files.kinds import VALUE_KINDS, ColumnKind, attached_kinds
from medalist.files.names import find_name
from medalist.registry import imported, offered


def told_kinds(options: Options, known: list[str]) -> dict[str, Kind]:
    told = {find_name(name, known, "columns", "the tables"): kind for name, kind in options.columns.items()}
    return told | {find_name(name, known, "--ignore", "the tables"): "ignored" for name in options.ignore}


def main_columns(
    train: pl.DataFrame,
    test: pl.DataFrame | None,
    told: dict[str, Kind],
    ids: Sequence[str],
    keys: Collection[str],
    attachments: FileFinder,
    categories: Collection[str] = (),
) -> list[Column]:
    """For the columns of `train`, all of which `test` has too."""
    special: list[Column] = []
    plain = train
    for kind in offered(ColumnKind):
        if kind.find:
            own = [name for name in plain.columns if told.get(name) == kind.name]
            free = plain.drop(name for name in plain.columns if name not in own and (name in told or name in ids))
            found = imported(kind.find)(free, own)
            special += found
            sources = [name for column in found for name in column.sources or [column.name]]
            if kind.keeps_sources:
                told = told | dict.fromkeys(own, "number")
            else:
                plain = plain.drop(sources)
    told_files = {name: told[name] for name in plain.columns if told.get(name) in attached_kinds()}
    files = find_files(plain.drop(told.keys() - told_files.keys(), strict=False), attachments, ids, told_files)
    plain = plain.drop([column.name for column in files], strict=False)
    columns = infer_columns(
        plain, test, told=told, row_id=ids[0] if len(ids) == 1 else None, keys=keys, categories=categories
    )
    order = {name: position for position, name in enumerate(train.columns)}
    return sorted([*columns, *files, *special], key=lambda column: order.get(column.name, len(order)))


def side_columns(
    frames: dict[str, pl.DataFrame], links: Sequence[Link], main_name: str, main: list[Column], told: dict[str, Kind]
) -> dict[str, tuple[Column, ...]]:
    """For the one-to-many tables. A key is read as it is at the link's other end."""
    columns = {main_name: tuple(main)}
    for link in links:
        if link.many:
            own = {name: kind for name, kind in told.items() if kind in VALUE_KINDS}
            inferred = infer_columns(frames[link.table], told=own, keys=key_columns(links, link.table))
            theirs = {column.name: column for column in columns[link.host]}
            ends = {name: theirs[to_name] for name, to_name in zip(link.columns, link.host_columns, strict=True)}
            if unusable := [end.name for end in ends.values() if end.kind in {"ignored", *attached_kinds()}]:
                raise InputError(
                    f"{unusable[0]!r} links {link.table}, so it must stay a key. Use forbid_links instead."
                )
            columns[link.table] = tuple(
                replace(ends[column.name], name=column.name, reason="a key") if column.name in ends else column
                for column in inferred
            )
    del columns[main_name]
    return columns
