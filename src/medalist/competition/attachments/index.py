"""Files named by a column or sorted into class folders. Cells only ever choose among the listed files."""

import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from pathlib import PurePath

import polars as pl

from medalist.competition.attachments.companions import TEST, find_companions, folder_subject, half_of
from medalist.competition.attachments.labels import folder_labels, name_labels, pictures_among
from medalist.competition.schema import Column
from medalist.files.download import File
from medalist.files.kinds import attachment_suffixes, kind_of_file
from medalist.files.names import TRAIN_WORDS, sounds_like_key, unused_name, words
from medalist.files.tables import Table

NAME_COLUMNS = ("file", "id")
"""Of a table made of files, beside the column of their paths, which is called as their kind is."""
CLASS_COLUMN = "label"
_PART_MARKS, _NTH = "_-. /", "#"
_MOST_PARTS = 8
_FEWEST_WITH_PARTS = 0.2
"""The share of rows that must have a further file, for it to be worth a column."""
_SAMPLED_CELLS = 200


class FileIndex:
    """Finds the file that a cell of train, or of test, names by its stem or by any ending of its path.

    The files are all of one kind.
    """

    def __init__(self, attachments: Sequence[File], test: bool) -> None:
        self.paths: dict[str, str] = {}
        own_kind = kind_of_file(attachments[0].name.name) if attachments else None
        self.suffixes = (
            *(suffix for suffix, kind in attachment_suffixes().items() if kind == own_kind),
            *{file.name.suffix.lower() for file in attachments},
        )
        self.companions = find_companions(attachments, across_folders=True)
        names = {str(file.path): unicodedata.normalize("NFC", str(file.name)) for file in attachments}
        folders = {path: name.rpartition("/")[0] for path, name in names.items()}
        with_pictures = {folder for path, folder in folders.items() if path not in self.companions}
        # The same name may occur in both halves, and this half's own file wins.
        own, subject = 1 if test else -1, cache(lambda folder: " ".join(folder_subject(folder)))
        by_folder: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
        for path in sorted(names, key=lambda path: (path not in self.companions, own * half_of(folders[path]))):
            parts = names[path].split("/")
            if path not in self.companions:
                by_folder[parts[-1].rpartition(".")[0], half_of(folders[path])][subject(folders[path])] = path
            # A mask is found only by a name that cannot mean its picture.
            for start in range(len(parts) - (folders[path] not in with_pictures)):
                ending = "/".join(parts[start:])
                self.paths[ending] = path
                if path not in self.companions or start < len(parts) - 1:
                    self.paths[ending.rpartition(".")[0]] = path
        self.views = {stem: paths for (stem, _), paths in by_folder.items() if len(paths) > 1}
        """For a stem that sibling folders share, as front/17.jpg and side/17.jpg do: its path in each."""

    def resolve(self, cells: pl.Series, part: str = "") -> pl.Series:
        names = cells.cast(pl.String).str.normalize("NFC").str.replace_all("\\", "/", literal=True)
        return pl.Series(cells.name, [self._find(name, part) if name else None for name in names], pl.String)

    def parts(self, name: str) -> dict[str, str]:
        """The paths of the files called `name` and more, as 17_kitchen.jpg and 17/kitchen.jpg are, by that more."""
        found = dict(self.views.get(name, {}))
        for mark in _PART_MARKS:
            first, end = (bisect_left(self._stems, name + each) for each in (mark, chr(ord(mark) + 1)))
            for stem in self._stems[first:end]:
                if "/" not in (part := stem[len(name) + 1 :]):
                    found[part] = self.paths[stem]
        return found

    @cached_property
    def _stems(self) -> list[str]:
        return sorted(
            name
            for name, path in self.paths.items()
            if not name.lower().endswith(self.suffixes) and path not in self.companions
        )

    def _find(self, name: str, part: str) -> str | None:
        if part.startswith(_NTH):
            parts = self.parts(name)
            ordered = [parts[each] for each in sorted(parts, key=lambda each: (len(each), each))]
            return next(iter(ordered[int(part.removeprefix(_NTH)) - 1 :]), None)
        if part:
            return self.parts(name).get(part)
        file = name.rpartition("/")[2]
        stem = file.rpartition(".")[0] if file.lower().endswith(self.suffixes) else file
        return self.paths.get(name.removeprefix("./")) or self.paths.get(file) or self.paths.get(stem)


class FileFinder:
    """An index for each kind of file, as a row's picture and its sound may have the same name."""

    def __init__(self, attachments: Sequence[File], test: bool) -> None:
        self.indexes = {kind: FileIndex(files, test) for kind, files in files_by_kind(attachments).items()}

    def index(self, kind: str) -> FileIndex:
        return self.indexes.get(kind) or FileIndex([], test=False)

    def resolve(self, cells: pl.Series, column: Column) -> pl.Series:
        return self.index(column.kind).resolve(cells, column.part)


def files_by_kind(attachments: Sequence[File]) -> dict[str, list[File]]:
    found = defaultdict(list)
    for file in attachments:
        found[kind_of_file(file.name.name) or ""].append(file)
    return found


def find_files(frame: pl.DataFrame, finder: FileFinder, ids: Sequence[str], told: dict[str, str]) -> list[Column]:
    """The columns that name files, or else those that the files named after a key make. `told` are kinds by column."""
    columns: dict[str, Column] = {}
    for kind in dict.fromkeys([*finder.indexes, *told.values()]):
        own = frame.drop(name for name, other in told.items() if other != kind)
        for column in _find_kind(own, kind, finder.index(kind), ids, told):
            columns.setdefault(column.name, column)
    return list(columns.values())


def _find_kind(
    frame: pl.DataFrame, kind: str, index: FileIndex, ids: Sequence[str], told: Collection[str]
) -> list[Column]:
    by_name, by_id, masks = list[Column](), list[Column](), list[Column]()
    for name in frame.columns:
        values = frame[name].cast(pl.String).drop_nulls().unique().sort()
        sample = values.gather_every(len(values) // _SAMPLED_CELLS + 1)
        paths = index.resolve(sample).drop_nulls()
        found = len(paths) > 0.5 * len(sample)
        has_suffix = any(cell.lower().endswith(index.suffixes) for cell in sample)
        if name in told or (found and has_suffix):
            is_mask = name not in told and index.companions.issuperset(paths)
            (masks if is_mask else by_name).append(Column(name, kind, f"names {kind} files", sources=(name,)))
        elif not by_id and (name in ids or (sounds_like_key(name) and len(values) > 0.5 * len(frame))):
            single = found and sum(cell in index.views for cell in sample) < 0.5 * len(sample)
            examples = ({"": paths[0]} if single else {}) | _usual_parts(index, sample, set(values))
            by_id = [_named_after(name, part, kind, frame.columns) for part in examples]
    if not (attached := by_name or by_id):
        return masks
    return attached + [Column(mask.name, "ignored", "names files that only accompany others") for mask in masks]


def _named_after(key: str, part: str, kind: str, taken: list[str]) -> Column:
    name, reason = f"{kind} {part}".strip(), f"{kind} files are named after {key}"
    return Column(unused_name(name, taken), kind, reason, sources=(key,), part=part)


def _usual_parts(index: FileIndex, sample: pl.Series, keys: set[str]) -> dict[str, str]:
    """Of rows with several files: the parts that recur, or failing that their places in order, each with an example."""
    rows = [
        {
            part: path
            for part, path in index.parts(key).items()
            if PurePath(path).stem not in keys or key in (PurePath(path).parent.name, PurePath(path).stem)
        }
        for key in sample
    ]
    if sum(map(bool, rows)) <= _FEWEST_WITH_PARTS * len(rows):
        return {}
    examples = {part: path for row in rows for part, path in row.items()}
    counts = Counter(part for row in rows for part in row)
    usual = sorted(part for part, count in counts.most_common(_MOST_PARTS) if count > _FEWEST_WITH_PARTS * len(rows))
    if sum(counts[part] for part in usual) > 0.5 * counts.total() and counts[
        max(usual, key=counts.__getitem__)
    ] > 0.5 * sum(map(bool, rows)):
        return {part: examples[part] for part in usual}
    places = sorted(map(len, rows), reverse=True)[int(_FEWEST_WITH_PARTS * len(rows))]
    return {f"{_NTH}{place + 1}": next(iter(examples.values())) for place in range(min(places, _MOST_PARTS))}


def class_folder_table(attachments: Sequence[File]) -> Table | None:
    """A row for each training file, labelled by its folder or else by its name. They are of the commonest kind."""
    attachments = max(files_by_kind(attachments).values(), key=len, default=[])
    marked = [file for file in attachments if TRAIN_WORDS.intersection(words(str(file.name.parent)))]
    files = pictures_among(marked or [file for file in attachments if _half(file) != TEST])
    labels: Sequence[str | None] | None
    if labels := folder_labels(files):
        place = str(files[0].name.parent.parent)
    elif labels := name_labels(files):
        place = f"{files[0].name.parent} (labels from names such as {files[0].name.name})"
    else:
        return None
    return Table("train", place, _file_frame(files).with_columns(pl.Series(CLASS_COLUMN, labels, pl.String)))


def unlabelled_file_table(attachments: Sequence[File], kind: str) -> Table | None:
    """A row for each test file."""
    files = [file for file in files_by_kind(attachments).get(kind, []) if _half(file) == TEST]
    return file_table(files) if files else None


def file_table(files: Sequence[File]) -> Table:
    files = pictures_among(files)
    return Table("test", str(files[0].name.parent), _file_frame(files))


def _file_frame(files: Sequence[File]) -> pl.DataFrame:
    rows = [(str(file.name), file.name.name, file.name.stem) for file in files]
    return pl.DataFrame(rows, schema=[kind_of_file(files[0].name.name) or "", *NAME_COLUMNS], orient="row")


def _half(file: File) -> int:
    return half_of(str(file.name).rpartition("/")[0])
