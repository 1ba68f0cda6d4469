"""Image files, named by a column or sorted into class folders. Cells only ever choose among the listed files."""

import unicodedata
from collections.abc import Sequence

import polars as pl

from medalist.competition.companions import TEST, find_companions, half_of
from medalist.competition.files import IMAGE_SUFFIXES, File
from medalist.competition.image_labels import folder_labels, name_labels, pictures_among
from medalist.competition.names import TRAIN_WORDS, sounds_like_key, unused_name, words
from medalist.competition.schema import Column
from medalist.competition.tables import Table

FILE_COLUMNS = ("image", "file", "id")
CLASS_COLUMN = "label"


class ImageIndex:
    """Finds the image that a cell of train, or of test, names by its stem or by any ending of its path."""

    def __init__(self, images: Sequence[File], test: bool) -> None:
        self.paths: dict[str, str] = {}
        self.companions = find_companions(images, across_folders=True)
        names = {str(image.path): unicodedata.normalize("NFC", str(image.name)) for image in images}
        folders = {path: name.rpartition("/")[0] for path, name in names.items()}
        with_pictures = {folder for path, folder in folders.items() if path not in self.companions}
        # The same name may occur in both halves, and this half's own file wins.
        own = 1 if test else -1
        for path in sorted(names, key=lambda path: (path not in self.companions, own * half_of(folders[path]))):
            parts = names[path].split("/")
            # A mask is found only by a name that cannot mean its picture.
            for start in range(len(parts) - (folders[path] not in with_pictures)):
                ending = "/".join(parts[start:])
                self.paths[ending] = path
                if path not in self.companions or start < len(parts) - 1:
                    self.paths[ending.rpartition(".")[0]] = path

    def resolve(self, cells: pl.Series) -> pl.Series:
        names = cells.cast(pl.String).str.normalize("NFC").str.replace_all("\\", "/", literal=True)
        return pl.Series(cells.name, [self._find(name) if name else None for name in names], pl.String)

    def _find(self, name: str) -> str | None:
        file = name.rpartition("/")[2]
        stem, point, suffix = file.rpartition(".")
        stem = stem if (point + suffix).lower() in IMAGE_SUFFIXES else file
        return self.paths.get(name.removeprefix("./")) or self.paths.get(file) or self.paths.get(stem)


def find_images(frame: pl.DataFrame, index: ImageIndex, ids: Sequence[str], told: Sequence[str]) -> list[Column]:
    if not index.paths and not told:
        return []
    by_name, by_id, masks = [], [], []
    for name in frame.columns:
        sample = frame[name].cast(pl.String).drop_nulls().unique().sort()
        sample = sample.gather_every(len(sample) // 200 + 1)
        paths = index.resolve(sample).drop_nulls()
        found = len(paths) > 0.5 * len(sample)
        has_suffix = any(cell.lower().endswith(tuple(IMAGE_SUFFIXES)) for cell in sample)
        if name not in told and found and has_suffix and index.companions.issuperset(paths):
            masks.append(Column(name, "image", "names image files", sources=(name,)))
        elif name in told or (found and has_suffix):
            by_name.append(Column(name, "image", "names image files", sources=(name,)))
        elif found and (name in ids or (sounds_like_key(name) and frame[name].n_unique() > 0.5 * len(frame))):
            reason = f"image files are named after {name}"
            by_id.append(Column(unused_name("image", frame.columns), "image", reason, sources=(name,)))
    pictures = by_name or by_id[:1]
    if not pictures:
        return masks
    return pictures + [Column(mask.name, "ignored", "names files that only accompany the pictures") for mask in masks]


def class_folder_table(images: Sequence[File]) -> Table | None:
    """A row for each training image, labelled by its folder or else by its name."""
    marked = [image for image in images if TRAIN_WORDS.intersection(words(str(image.name.parent)))]
    files = pictures_among(marked or [image for image in images if _half(image) != TEST])
    labels: Sequence[str | None] | None
    if labels := folder_labels(files):
        place = str(files[0].name.parent.parent)
    elif labels := name_labels(files):
        place = f"{files[0].name.parent} (labels from names such as {files[0].name.name})"
    else:
        return None
    return Table("train", place, _file_frame(files).with_columns(pl.Series(CLASS_COLUMN, labels, pl.String)))


def unlabelled_image_table(images: Sequence[File]) -> Table | None:
    """A row for each test image."""
    files = [image for image in images if _half(image) == TEST]
    return image_table(files) if files else None


def image_table(files: Sequence[File]) -> Table:
    files = pictures_among(files)
    return Table("test", str(files[0].name.parent), _file_frame(files))


def _file_frame(files: Sequence[File]) -> pl.DataFrame:
    rows = [(str(file.name), file.name.name, file.name.stem) for file in files]
    return pl.DataFrame(rows, schema=FILE_COLUMNS, orient="row")


def _half(image: File) -> int:
    return half_of(str(image.name).rpartition("/")[0])
