"""Train's table with a row for each picture, from rows for each picture and class or from mask files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

import polars as pl

from medalist.competition.attachments.index import FileIndex
from medalist.competition.targets.labels import in_natural_order
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files import limits
from medalist.files.download import File
from medalist.files.names import listing, plain, words
from medalist.files.tables import Table
from medalist.modalities.masks.files import is_test, pictures_and_masks
from medalist.modalities.masks.keys import MOST_CLASSES, KeyFinder, Keys, names_of, spelt_like
from medalist.modalities.masks.run_lengths import is_empty

FILE = "file:"
"""Begins a cell that holds the path of a mask file. With no path, the file is missing."""


class Laid(NamedTuple):
    train: Table
    key: str
    """The column that names the pictures."""
    targets: tuple[str, ...]
    reason: str
    decisions: list[Decision]


def from_cells(table: Table, columns: list[str], sample: Table | None, files: list[File]) -> Laid | None:
    finder = KeyFinder(files, sample)
    if (keys := finder.keys(table, columns)) is None:
        return None
    key = keys.pictures.name
    if keys.classes is None or len(columns) > 1:
        _refuse_repeats(keys.pictures.to_frame(), table.label)
        return Laid(table, key, _within_limit(columns, table.label), "its cells are runs of pixels", [])
    if sample and not finder.asked_classes and columns[0] in sample.columns:
        raise InputError(
            f"{sample.label}: train has a mask for each picture and class. Give the sample a row for each picture and "
            "class too, with the masks in its last column, or else a column for each class."
        )
    long = pl.DataFrame({"key": keys.pictures, "class": keys.classes, "cell": table.text(columns[0])})
    _refuse_repeats(long.select("key", "class"), table.label)
    classes = _within_limit(in_natural_order(list({*keys.classes.drop_nulls(), *finder.asked_classes})), table.label)
    frame = _row_for_each_picture(table, keys, columns)
    decisions = [Decision("train's rows", "one for each picture and class", f"read as {len(classes)} masks a picture")]
    omits_empty = not is_empty(long["cell"]).any() and len(long) < len(frame) * len(classes)
    if omits_empty and len(unlisted := _unlisted(keys, finder.asked, files)):
        frame = pl.concat([frame, unlisted.to_frame()], how="diagonal_relaxed")
        reason = "train lists only the masks that are not empty"
        decisions.append(Decision("unlisted pictures", f"{len(unlisted):,}, with empty masks", reason, guess=True))
    for name in classes:
        own = long.filter(pl.col("class") == name)
        cells = frame[key].replace_strict(own["key"], own["cell"], default=None, return_dtype=pl.String)
        frame = frame.with_columns(cells.alias(name))
    return Laid(replace(table, frame=frame), key, classes, f"the classes of {columns[0]}", decisions)


def from_files(table: Table | None, sample: Table | None, files: list[File]) -> Laid | None:
    masks = {picture: own for picture, own in pictures_and_masks(files).items() if not is_test(picture)}
    finder = KeyFinder(files, sample)
    listed = [name for name in table.columns if finder.names_masks(table.text(name))] if table else []
    if not (listed or any(masks.values())):
        return None
    if table is None:
        asked = finder.asked or Keys(pl.Series("id", [""]), None)
        untested = asked.names
        pictures = [picture for picture, own in masks.items() if own or untested.isdisjoint(names_of(picture))]
        table = Table("train", str(pictures[0].name.parent), spelt_like(asked.pictures, pictures).to_frame())
    if (keys := finder.keys(table, [])) is None:
        return None
    index = FileIndex(files, test=False)
    if listed:
        by_path = {str(file.path): [file] for file in files}
    else:
        by_path = {str(picture.path): own for picture, own in masks.items()}
    targets = _within_limit(finder.asked_classes or (sample.columns[1:] if sample else ["mask"]), table.label)
    # A picture's files may be named by several rows or columns.
    owned: dict[str | None, dict[File, None]] = {picture: {} for picture in keys.pictures}
    for naming in list(map(table.text, listed[: len(targets)])) or [keys.pictures]:
        for picture, path in zip(keys.pictures, index.resolve(naming), strict=True):
            owned[picture] |= dict.fromkeys(by_path.get(path, []))
    cells = pl.DataFrame(_cells_of_files(owned, targets), dict.fromkeys(targets, pl.String), orient="row")
    frame = _row_for_each_picture(table, keys, listed).with_columns(cells)
    return Laid(replace(table, frame=frame), keys.pictures.name, targets, "train has mask files", [])


def rows_to_test(test: Table | None, sample: Table | None, laid: Laid, files: list[File]) -> Table | None:
    """A row for each test picture. None where the download's own tables give that."""
    if test is None and sample is None:
        pictures = [file for file in pictures_and_masks(files) if is_test(file)]
        names = spelt_like(laid.train.text(laid.key), pictures)
        return Table("test", str(pictures[0].name.parent), names.to_frame()) if pictures else None
    if test and (keys := KeyFinder(files, sample).keys(test, [])) and keys.classes is not None:
        return replace(test, frame=keys.pictures.unique(maintain_order=True).to_frame())
    return None


def _row_for_each_picture(table: Table, keys: Keys, masks: list[str]) -> pl.DataFrame:
    frame = table.frame.drop(masks if keys.classes is None else [*masks, keys.classes.name])
    return frame.with_columns(keys.pictures).unique(keys.pictures.name, keep="first", maintain_order=True)


def _within_limit(classes: Iterable[str], label: str) -> tuple[str, ...]:
    limits.require_within(MOST_CLASSES, len(names := tuple(classes)), label, "classes of mask", "Keep the commonest.")
    return names


def _refuse_repeats(keys: pl.DataFrame, label: str) -> None:
    if len(repeated := keys.filter(keys.is_duplicated())):
        raise _instances(label, listing(map(str, repeated.row(0))))


def _instances(label: str, picture: str) -> InputError:
    return InputError(
        f"{label}: has several masks for {picture}. Those are separate instances, which medalist does not predict. "
        "If their union is wanted, merge them into one mask for each picture and class."
    )


def _unlisted(listed: Keys, asked: Keys | None, files: list[File]) -> pl.Series:
    """The pictures that lie among train's, and that neither train nor the sample names."""
    trained = listed.names
    taken = trained | (asked.names if asked else set())
    pictures = [file for file in pictures_and_masks(files) if not is_test(file)]
    folders = {file.name.parent for file in pictures if names_of(file) & trained}
    others = [file for file in pictures if file.name.parent in folders and not names_of(file) & taken]
    # With no sample, the others in the same folder may be the test pictures.
    return spelt_like(listed.pictures, others if asked or any(map(is_test, files)) else [])


def _cells_of_files(owned: dict[str | None, dict[File, None]], classes: tuple[str, ...]) -> list[list[str | None]]:
    """A row for each picture. Files are of one class each if most are named after one."""
    named = {mask: _classes_named(mask, picture or "", classes) for picture, own in owned.items() for mask in own}
    by_name = len(classes) > 1 and 2 * sum(map(bool, named.values())) > len(named)
    return [_file_cells(list(own), classes, named if by_name else None) for own in owned.values()]


def _classes_named(mask: File, picture: str, classes: tuple[str, ...]) -> list[str]:
    """By its folders or its stem, apart from the picture's name, which may hold a class's number by chance."""
    folders, picture = set(map(plain, mask.name.parts[:-1])), PurePosixPath(picture).stem
    before, found, after = _spaced(mask.name.stem).partition(_spaced(picture))
    if not found:
        folders.discard(plain(picture))
    rest = f"{before} {after}"
    return [name for name in classes if _spaced(name) in rest or plain(name) in {*folders, *rest.split()}]


def _spaced(name: str) -> str:
    return f" {' '.join(words(name))} "


def _file_cells(masks: list[File], classes: tuple[str, ...], named: dict[File, list[str]] | None) -> list[str | None]:
    """A class with no file of its own is empty. One file for all classes has each one's number as its shade."""
    by_class = [[mask for mask in masks if name in named[mask]] for name in classes] if named and masks else []
    if len(most := max(by_class, key=len) if by_class else masks) > 1:
        raise _instances(str(most[0].name.parent), f"one picture ({listing((mask.name.name for mask in most), 3)})")
    if by_class:
        return [FILE + str(own[0].path) if own else None for own in by_class]
    if masks and len(classes) > 1 and not all(map(str.isdecimal, classes)):
        raise InputError(
            f"{masks[0].name}: cannot tell which of its shades are {listing(classes)}. Give each class its own mask "
            "files, in a folder of its name, or name the sample's classes by their shades."
        )
    return [FILE + (str(masks[0].path) if masks else "")] * len(classes)
