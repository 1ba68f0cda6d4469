"""Which of a download's files are tables, which belong to single rows, and which cannot be used."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from medalist.competition.roles.assignment import columns_of
from medalist.competition.roles.sources import TableSource
from medalist.competition.roles.unread import MANY_FILES, Unread, names_of, stems_of
from medalist.competition.schema import Schema
from medalist.errors import InputError
from medalist.files.download import Download, File
from medalist.files.kinds import ColumnKind, kind_of_file, kind_of_tables
from medalist.files.names import HALF_WORDS, match_names, words
from medalist.registry import imported, offered

_TRIED_FILES, _FEWEST_NAMED = 32, 5
_LISTING_WORDS = HALF_WORDS | {"sample", "submission", "labels", "metadata"}


class SortedFiles(NamedTuple):
    tables: list[File]
    attachments: list[File]
    refused: list[Unread]


def sort_files(download: Download) -> SortedFiles:
    single = tables_of_single_rows(download.tables, expected=False)
    by_kind: dict[tuple[str | None, bool], list[File]] = defaultdict(list)
    for file in download.attachments:
        by_kind[kind_of_file(file.name.name), False].append(file)
    if single:
        by_kind[kind_of_tables(), True] = single
    attachments, refused = [], []
    refusals = {kind.name: kind.refusal for kind in offered(ColumnKind)}
    for (kind, are_tables), files in by_kind.items():
        paths = [str(file.path) for file in files]
        refusal = refusals.get(kind or "")
        if reason := refusal and imported(refusal)(paths[:: 1 + len(paths) // _TRIED_FILES]):
            what = "tables of one row each" if are_tables else f"{kind} files"
            refused.append(Unread(f"{len(paths):,} {what} ({reason})", paths))
        else:
            attachments += files
    return SortedFiles(_without(download.tables, single), attachments, refused)


def sort_new_files(download: Download, schema: Schema) -> SortedFiles:
    """Those of the kinds that the run read, however few they are."""
    kinds, single = {column.kind for column in schema.columns}, []
    if kind_of_tables() in kinds and not any(kind_of_file(file.name.name) in kinds for file in download.attachments):
        single = tables_of_single_rows(download.tables, expected=True)
        few = download.tables[:MANY_FILES]
        if not single and not any(match_names(schema.file_columns, _header(file)) for file in few):
            single = download.tables
    attachments = [file for file in download.attachments if kind_of_file(file.name.name) in kinds]
    return SortedFiles(_without(download.tables, single), attachments + single, [])


def tables_of_single_rows(files: list[File], expected: bool) -> list[File]:
    """The table files that a column of train, test or the sample names, one for each row, and those like them.

    Where they are `expected`, one is enough, and any table may name it.
    """
    crowds = Counter(file.name.parent for file in files)
    nested = [file for file in files if file.name.parent.name]
    if len(nested) < (1 if expected else MANY_FILES):
        return []
    lists = [file for file in files if crowds[file.name.parent] < MANY_FILES and (expected or _lists_rows(file))]
    lists.sort(key=lambda file: (len(file.name.parts), not _lists_rows(file)))
    names = {file: names_of(file.name) for file in nested}
    known = pl.Series(list({name for each in names.values() for name in each}), dtype=pl.String).implode()
    named: set[str] = set()
    listing = []
    for file in lists[:MANY_FILES]:
        with suppress(InputError):
            for cells in [] if named & names.get(file, set()) else TableSource(file.name, [file]).glimpse.frame:
                stems = stems_of(cells.drop_nulls().unique())
                # Classes name their files too, but each has many rows.
                if stems.is_in(known).sum() >= max(1 if expected else _FEWEST_NAMED, 0.5 * len(cells)):
                    named.update(stems)
                    listing.append(file)
    found = [file for file in _without(nested, listing) if named & names[file]]
    if not found:
        return []
    # Training files that are sorted into class folders are named by no table.
    folders, header = {file.name.parent for file in found}, _header(found[0])
    others = {file.name.parent: file for file in nested if file.name.suffix == found[0].name.suffix}
    folders |= {folder for folder, file in others.items() if folder not in folders and _header(file) == header}
    halves = [file for file in lists if _lists_rows(file) and _header(file) != header]
    found = [file for file in _without(nested, listing + halves) if file.name.parent in folders]
    return found if expected or len(found) >= MANY_FILES else []


def _lists_rows(file: File) -> bool:
    return not _LISTING_WORDS.isdisjoint(words(file.name.stem))


def _header(file: File) -> list[str]:
    return columns_of(TableSource(file.name, [file]))


def _without(files: list[File], others: Sequence[File]) -> list[File]:
    left_out = set(others)
    return [file for file in files if file not in left_out]
