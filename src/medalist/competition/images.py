"""Image files, named by a column or sorted into class folders. Cells only ever choose among the listed files."""

import unicodedata
from collections.abc import Sequence

import polars as pl

from medalist.competition.files import IMAGE_SUFFIXES, File
from medalist.competition.names import TEST_WORDS, TRAIN_WORDS, sounds_like_key, unused_name, words
from medalist.competition.schema import Column
from medalist.competition.tables import Table

FILE_COLUMNS = ("image", "file", "id")
CLASS_COLUMN = "label"


class ImageIndex:
    """Finds the image that a cell of train, or of test, names by its stem or by any ending of its path."""

    def __init__(self, images: Sequence[File], test: bool) -> None:
        self.paths: dict[str, str] = {}
        # The same name may occur in both halves, and this half's own file wins.
        for image in sorted(images, key=lambda image: _is_test(image) == test):
            parts = unicodedata.normalize("NFC", str(image.name)).split("/")
            for start in range(len(parts)):
                ending = "/".join(parts[start:])
                self.paths[ending] = self.paths[ending.rpartition(".")[0]] = str(image.path)

    def resolve(self, cells: pl.Series) -> pl.Series:
        names = cells.cast(pl.String).str.normalize("NFC").str.replace_all("\\", "/", literal=True)
        return pl.Series(cells.name, [self._find(name) if name else None for name in names], pl.String)

    def _find(self, name: str) -> str | None:
        return self.paths.get(name.removeprefix("./")) or self.paths.get(name.rpartition("/")[2])


def find_images(frame: pl.DataFrame, index: ImageIndex, ids: Sequence[str], told: Sequence[str]) -> list[Column]:
    if not index.paths and not told:
        return []
    by_name, by_id = [], []
    for name in frame.columns:
        sample = frame[name].cast(pl.String).drop_nulls().unique().sort()
        sample = sample.gather_every(len(sample) // 200 + 1)
        found = len(sample) - index.resolve(sample).null_count() > 0.5 * len(sample)
        has_suffix = any(cell.lower().endswith(tuple(IMAGE_SUFFIXES)) for cell in sample)
        if name in told or (found and has_suffix):
            by_name.append(Column(name, "image", "names image files", sources=(name,)))
        elif found and (name in ids or (sounds_like_key(name) and frame[name].n_unique() > 0.5 * len(frame))):
            reason = f"image files are named after {name}"
            by_id.append(Column(unused_name("image", frame.columns), "image", reason, sources=(name,)))
    return by_name or by_id[:1]


def class_folder_table(images: Sequence[File]) -> Table | None:
    """A row for each training image, labelled by its folder."""
    marked = [image for image in images if TRAIN_WORDS.intersection(words(str(image.name.parent)))]
    files = marked or [image for image in images if not _is_test(image)]
    classes = [image.name.parent.name for image in files]
    if len(set(classes)) < 2:
        return None
    frame = _file_frame(files).with_columns(pl.Series(CLASS_COLUMN, classes))
    return Table("train", str(files[0].name.parent.parent), frame)


def unlabelled_image_table(images: Sequence[File]) -> Table | None:
    """A row for each test image."""
    files = [image for image in images if _is_test(image)]
    return image_table(files) if files else None


def image_table(files: Sequence[File]) -> Table:
    return Table("test", str(files[0].name.parent), _file_frame(files))


def _file_frame(files: Sequence[File]) -> pl.DataFrame:
    rows = [(str(file.name), file.name.name, file.name.stem) for file in files]
    return pl.DataFrame(rows, schema=FILE_COLUMNS, orient="row")


def _is_test(image: File) -> bool:
    folder_words = set(words(str(image.name.parent)))
    return bool(TEST_WORDS & folder_words) and not TRAIN_WORDS & folder_words
