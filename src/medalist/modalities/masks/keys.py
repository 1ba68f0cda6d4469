"""Which picture, and which class, each row of a table is about."""

from typing import NamedTuple

import polars as pl

from medalist.files.download import File
from medalist.files.names import match_names, words
from medalist.files.tables import Table
from medalist.modalities.masks.files import speaks_of_masks

MOST_CLASSES = 32
_FOLDERS = r"^.*[/\\]"
_CLASS_WORDS = {"class", "classid", "label", "category", "type", "organ"}


class Keys(NamedTuple):
    pictures: pl.Series
    classes: pl.Series | None
    """Where a picture has a row for each class."""

    @property
    def names(self) -> set[str]:
        return set(self.pictures.str.replace(_FOLDERS, ""))


class KeyFinder:
    def __init__(self, files: list[File], sample: Table | None) -> None:
        self._names = pl.Series(list({name for file in files for name in names_of(file)})).implode()
        self._sample = sample
        self.asked = self.keys(sample, sample.columns[-1:]) if sample else None
        """The sample's keys."""

    @property
    def asked_classes(self) -> list[str]:
        """Those that the sample has a row for."""
        if not self.asked or self.asked.classes is None or self.asked.pictures.is_unique().all():
            return []
        return self.asked.classes.drop_nulls().unique().to_list()

    def keys(self, table: Table, masks: list[str]) -> Keys | None:
        """`masks` are the columns that hold them."""
        others = [table.text(name) for name in table.columns if name not in masks]
        naming = [cells for cells in others if self._names_files(cells) and not self.names_masks(cells)]
        if (pictures := max(naming, key=pl.Series.n_unique, default=None)) is not None:
            classes = (cells for cells in others if cells is not pictures and self._names_classes(cells, pictures))
            return Keys(pictures, next(classes, None))
        for cells in others:
            for joiner in map(pl.escape_regex, "_-|: "):
                # A picture's name may hold the joiner, and so may a class's.
                for label in (f"[^{joiner}]+", ".+"):
                    parts = cells.str.extract_groups(f"^(?P<key>.+?){joiner}(?P<label>{label})$").struct.unnest()
                    if self._names_files(parts["key"]):
                        return Keys(parts["key"].alias(cells.name), parts["label"].alias(cells.name))
        return None

    def names_masks(self, cells: pl.Series) -> bool:
        has_suffixes = cells.str.contains(".", literal=True).all()
        return speaks_of_masks(cells.name) and has_suffixes and self._names_files(cells.drop_nulls())

    def _names_files(self, cells: pl.Series) -> bool:
        return cells.str.replace(_FOLDERS, "").is_in(self._names).sum() > len(cells) / 2

    def _names_classes(self, cells: pl.Series, pictures: pl.Series) -> bool:
        """Numbered instances would tell a picture's rows apart as well, so the sample or the name must say so."""
        if len(values := cells.drop_nulls().unique()) < 2:
            return False
        if self._sample:
            return bool(match_names([cells.name, *values.head(MOST_CLASSES)], self._sample.columns[1:]))
        return pictures.is_duplicated().any() and not _CLASS_WORDS.isdisjoint(words(cells.name))


def names_of(file: File) -> set[str]:
    return {file.name.name, file.name.stem}


def spelt_like(keys: pl.Series, pictures: list[File]) -> pl.Series:
    with_suffix = (keys[0] or "").endswith(tuple({file.name.suffix for file in pictures}))
    return pl.Series(keys.name, [file.name.name if with_suffix else file.name.stem for file in pictures], pl.String)
