"""New rows, read as the run's own test rows were."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from medalist.competition.attachments.index import FileFinder, file_table, files_by_kind, unlabelled_file_table
from medalist.competition.attachments.sorting import sort_new_files
from medalist.competition.columns.spelling import replay
from medalist.competition.columns.typed import FindFiles, type_columns
from medalist.competition.links.sides import join_lookups, stack_versions
from medalist.competition.reshaping.clock import with_clock
from medalist.competition.reshaping.gathering import gathered
from medalist.competition.reshaping.replay import find_wide_history, reshaped_rows
from medalist.competition.reshaping.wide_train import ATTRIBUTES, attribute_tables, series_table
from medalist.competition.roles.assignment import columns_of, file_sources, named_sample
from medalist.competition.roles.one_file import rows_to_predict
from medalist.competition.roles.samples import sounds_like_sample
from medalist.competition.roles.sources import TableSource
from medalist.competition.schema import Column, Rows, Schema
from medalist.competition.submission.layout import Layout
from medalist.competition.submission.sheet import Sheet, own_sheet, sample_sheet
from medalist.competition.submission.stacking import unstack
from medalist.errors import InputError
from medalist.files.download import File, attachments_under, list_download
from medalist.files.kinds import kind_of_tables, lighter_versions
from medalist.files.names import HALF_WORDS, TEST_WORDS, TRAIN_WORDS, listing, match_names, words
from medalist.files.tables import Table, from_frame

FEWEST_ROWS_WITH_FILES = 10


def read_new_rows(
    source: Path | Any, schema: Schema, layout: Layout, stored_sides: dict[str, pl.DataFrame], scratch: Path
) -> tuple[Rows, Sheet]:
    """Read a frame, a file, a folder or an archive. A folder's own side tables replace the stored ones."""
    sample, unstacked, sides = None, None, stored_sides
    find_files: FindFiles = _given_paths
    melting, asking = schema.reshaping.melting, schema.reshaping.asking
    if isinstance(source, Path):
        download = list_download(source, scratch)
        tables, attachments, _ = sort_new_files(download, schema)
        sources = file_sources(tables, train_known=True)
        if source.is_file() and not attachments and schema.attached:
            attachments = attachments_under(source.parent, with_tables=bool(schema.names(kind_of_tables() or "")))
        find_files = FileFinder(attachments, test=True).resolve
        if len(sources) > 1 or (schema.regions and source.is_dir()):
            sides = folder_sides(sources, schema, stored_sides)
            melting = melting and find_wide_history(sources, melting, schema.main_table).melting
            sample = _find_sample(sources, layout)
        if sample and layout.stacking:
            unstacked = unstack(sample, layout.stacking)
            sample = unstacked and unstacked.sample
        # A test table may have a row for each region, and a folder may hold files that nobody asks about.
        is_enough = sample and schema.regions and set(schema.file_columns) <= set(sample.columns)
        by_sample = is_enough or (asking and asking.by_sample)
        test = sample if sample and by_sample else _find_test(sources, attachments, schema, source)
    else:
        test = from_frame(source, "test", "the frame")
    if asking:
        test, asker = reshaped_rows(test, asking, melting, layout.spread)
        sample = asker if asking.by_sample else sample
    test = test.named_like(schema.file_columns)
    if gathering := schema.reshaping.gathering:
        test = gathered(test, gathering)
    if mark := schema.test_mark:
        # A caller who hands over a frame has chosen its rows, unless some lack their targets and some do not.
        test = rows_to_predict(test, mark if isinstance(source, Path) else replace(mark, column=""), sample)
    spellings = schema.spellings.get(schema.main_table, {})
    test = with_clock(replay(test, spellings, schema.names("number")), schema.reshaping.clock)
    _require_columns(test, _needed(schema, layout))
    if schema.regions and len(layout.answers) > 1 and layout.id_sources and isinstance(source, Path) and not sample:
        # Test may have a row for each region, where the submission has a column for each.
        test = Table(test.name, test.label, test.frame.unique(layout.id_sources, keep="first", maintain_order=True))
    rows = typed_rows(test, schema, sides, find_files)
    _require_files(rows.main, test, schema)
    if sample and all(column.name in sample.columns for column in layout.ids):
        like = {
            column.name: spellings[column.sources[0]]
            for column in layout.ids
            if len(column.sources) == 1 and column.sources[0] in spellings
        }
        sheet = sample_sheet(layout, test, replay(sample, like, []))
        if unstacked and layout.stacking:
            places = np.array([layout.stacking.names.index(name) for name in unstacked.stacking.names])
            sheet = replace(sheet, stacked_rows=replace(unstacked.rows, answers=places[unstacked.rows.answers]))
        return rows, sheet
    return rows, own_sheet(layout, test)


def typed_rows(table: Table, schema: Schema, sides: dict[str, pl.DataFrame], find_files: FindFiles) -> Rows:
    """`table` has the run's columns, in plain spelling."""
    main = type_columns(join_lookups(table.frame, schema.main_table, schema.links, sides), schema.columns, find_files)
    many = {
        name: type_columns(join_lookups(_rows_for(main, name, schema, sides), name, schema.links, sides), columns)
        for name, columns in schema.side_columns.items()
    }
    return Rows(main, many)


def folder_sides(
    sources: list[TableSource], schema: Schema, stored: dict[str, pl.DataFrame]
) -> dict[str, pl.DataFrame]:
    """The stored side tables, each replaced by the folder's own if it has one."""
    if (melting := schema.reshaping.melting) and ATTRIBUTES in stored:
        train = find_wide_history(sources, melting, schema.main_table).source
        sources = sources + (attribute_tables(series_table(train, melting), melting) if train else [])
    return stored | _own_sides(sources, schema, stored)


def _find_sample(sources: list[TableSource], layout: Layout) -> Table | None:
    header = layout.stacking.header if layout.stacking else layout.header
    unmarked = [each for each in sources if not each.words & TRAIN_WORDS]
    found = named_sample(unmarked)
    if found is None and layout.from_sample:
        found = next((each for each in unmarked if tuple(columns_of(each)) == header and _may_be_sample(each)), None)
    if found is None and layout.spread:
        found = next((each for each in unmarked if sounds_like_sample(each.name.stem)), None)
    return found.table.named_like(header) if found else None


def _may_be_sample(source: TableSource) -> bool:
    return sounds_like_sample(source.name.stem) or not source.words & TEST_WORDS


def _given_paths(cells: pl.Series, column: Column) -> pl.Series:
    """A frame has no folder: its paths are the caller's own."""
    paths = [Path(cell) if cell and not column.part else None for cell in cells.cast(pl.String)]
    return pl.Series([str(path.absolute()) if path and path.is_file() else None for path in paths], dtype=pl.String)


def _require_files(main: pl.DataFrame, test: Table, schema: Schema) -> None:
    """One row may lack its file. If many do, and none has one, the files were left behind."""
    if (
        schema.attached
        and len(main) >= FEWEST_ROWS_WITH_FILES
        and not any(main[name].count() for name in schema.attached)
    ):
        raise InputError(
            f"{test.label}: no row's {schema.attached[0]} file was found. Give the folder that holds them."
        )


def _needed(schema: Schema, layout: Layout) -> list[str]:
    columns = [column for column in schema.columns if column.kind != "ignored"]
    used = {name for column in columns for name in column.sources or (column.name,)}
    used |= {*layout.id_sources, *(name for link in schema.links for name in link.host_columns)}
    return [name for name in schema.file_columns if name in used]


def _require_columns(table: Table, names: list[str]) -> None:
    present = set(table.columns)
    if missing := [name for name in names if name not in present]:
        raise InputError(f"{table.label}: lacks the columns {listing(missing)}. Give it those that the run had.")


def _find_test(sources: list[TableSource], attachments: list[File], schema: Schema, source: Path) -> Table:
    if len(sources) == 1 and source.is_file():
        return sources[0].table
    names = schema.file_columns
    marked = [each for each in sources if each.words & TEST_WORDS and each.words.isdisjoint(lighter_versions())]
    candidates = marked or [each for each in sources if not each.words & TRAIN_WORDS and each.name.suffix != ".txt"]
    if schema.test_mark and not marked:
        candidates = [each for each in sources if match_names(names, columns_of(each))]
    tables = [each.table for each in candidates]
    if attachments and not marked:
        kind, own = max(files_by_kind(attachments).items(), key=lambda each: len(each[1]))
        files = unlabelled_file_table(own, kind) or file_table(own)
        if len(names) == 1:
            by_id = schema.attached != list(names)
            files = Table(
                files.name, files.label, files.frame.select(pl.col("id" if by_id else "file").alias(names[0]))
            )
        tables.append(files)
    if not tables:
        raise InputError(f"{source}: found no test table in it. Give the test file itself.")
    return max(tables, key=lambda table: (len(match_names(names, table.columns)), table.name != schema.main_table))


def _own_sides(sources: list[TableSource], schema: Schema, stored: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    numbers = [
        column.name
        for columns in (schema.columns, *schema.side_columns.values())
        for column in columns
        if column.kind == "number"
    ]
    sides = {}
    for name, frame in stored.items():
        subject = set(words(name)) - HALF_WORDS
        versions = [each for each in sources if each.words - HALF_WORDS == subject]
        frames = []
        for version in sorted(versions, key=lambda each: not each.words & TEST_WORDS):
            table = version.table.named_like(frame.columns)
            _require_columns(table, frame.columns)
            frames.append(
                replay(table, schema.spellings.get(name, {}), numbers).frame.select(frame.columns).cast(pl.String)
            )
        # Train's version has nothing to add about rows that have their own, and may use their keys for others.
        if frames:
            sides[name] = frames[0] if name in schema.side_columns else stack_versions(frames)
    return sides


def _rows_for(main: pl.DataFrame, name: str, schema: Schema, sides: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """The rows of a one-to-many table that can belong to `main`'s. Typing all the others would slow one row down."""
    link = next(link for link in schema.links if link.table == name)
    keys = main[link.host_columns[0]] if link.host == schema.main_table else None
    if keys is None or keys.dtype != pl.String:
        return sides[name]
    key = pl.col(link.columns[0])
    # A key spelt as 7.0 matches only once it is typed.
    return sides[name].filter(key.is_in(keys.implode()) | key.str.contains(".0", literal=True))
