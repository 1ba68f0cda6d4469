"""Image files that only accompany a picture: its mask, depth map, annotation or thumbnail."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import PurePath

from medalist.files.download import File
from medalist.files.names import HALF_WORDS, TEST_WORDS, TRAIN_WORDS, words

PICTURE_WORDS = frozenset(
    {"image", "images", "img", "imgs", "picture", "pictures", "pics", "photo", "photos", "rgb", "jpeg", "jpg", "png"}
)
_COMPANION = (
    r"(?:mask|seg|segmentation|annotation|anno|label|gt|groundtruth|truth|trimap|matte|alpha|outline|contour|depth"
    r"|disparity|thumb|thumbnail|preview|overlay)s?"
)
_COMPANION_NAME = re.compile(rf"(?i)[-_. ]{_COMPANION}(?:[-_ ]?\d+)?$|^{_COMPANION}[-_. ]")
_HELD_OUT_WORDS = {"val", "valid", "validation", "eval", "evaluation", "holdout", "predict", "unlabeled", "unlabelled"}
# More folders than this with the same names in them are classes or series, each numbered from the start.
_MOST_VERSIONS = 8
_MOST_MASK_SHADES = 32
_THUMBNAIL_SHARE = 0.3
TRAIN, HELD_OUT, TEST = range(3)

Family = tuple[tuple[str, ...], str]
"""The words of a folder, less those for its half, and a suffix: the same for train_images/ and test_images/."""


@lru_cache(maxsize=4096)
def half_of(folder: str) -> int:
    found = set(words(folder))
    if TRAIN_WORDS & found:
        return TRAIN
    return TEST if TEST_WORDS & found else HELD_OUT if _HELD_OUT_WORDS & found else TRAIN


class _Place:
    """A file's name, taken apart once."""

    def __init__(self, file: File, folder: str, half: int, subject: tuple[str, ...]) -> None:
        self.path, self.folder, self.half = str(file.path), folder, half
        self.stem, _, suffix = str(file.name).rpartition("/")[2].rpartition(".")
        self.family: Family = subject, suffix.lower()


def find_companions(files: Sequence[File], across_folders: bool) -> set[str]:
    """Their paths. Without `across_folders`, a stem that two folders share is no evidence by itself."""
    describe = cache(lambda folder: (folder, half_of(folder), folder_subject(folder)))
    places = [_Place(file, *describe(str(file.name).rpartition("/")[0])) for file in files]
    found = _called_companions(places)
    rest = [place for place in places if place.path not in found]
    across_folders = across_folders and len({place.family[0] for place in rest}) <= _MOST_VERSIONS
    return found | _lesser_versions(rest, across_folders)


def folder_subject(folder: str) -> tuple[str, ...]:
    return tuple(word for word in words(folder) if word not in HALF_WORDS and not word.isdigit())


def _called_companions(places: list[_Place]) -> set[str]:
    """Named as such, with a picture to belong to. Without one, "mask" is a class like any other."""
    subjects = {place.family[0] for place in places}
    everywhere = set.intersection(*map(set, subjects)) if subjects else set()
    marked = {each for each in subjects if any(re.fullmatch(_COMPANION, word) for word in set(each) - everywhere)}
    plain = [place for place in places if place.family[0] not in marked]
    stems = {(half, place.stem) for place in plain for half in (place.half, TEST)}
    found, folders = set(), defaultdict(list)
    for place in places:
        bare = _COMPANION_NAME.sub("", place.stem)
        if place.family[0] in marked:
            folders[place.family[0]].append((place.path, (place.half, bare) in stems))
        elif bare != place.stem and (place.half, bare) in stems:
            found.add(place.path)
    for members in folders.values():
        if 2 * sum(has_picture for _, has_picture in members) > len(members):
            found.update(path for path, _ in members)
    return found


def _lesser_versions(places: list[_Place], across_folders: bool) -> set[str]:
    """The families whose files mostly share their stem with a file that is likelier to be the picture."""
    versions: dict[tuple[int | str, str], set[Family]] = defaultdict(set)
    for place in places:
        versions[place.half if across_folders else place.folder, place.stem].add(place.family)
    sizes = Counter(place.family for place in places)
    tested = {place.family for place in places if place.half != TRAIN}
    examples = {place.family: place.path for place in places}
    detail = cache(lambda family: _detail(examples[family]))

    @cache
    def likeliest(families: frozenset[Family]) -> Family:
        evidence = {each: (each in tested, not PICTURE_WORDS.isdisjoint(each[0]), sizes[each]) for each in families}
        best = sorted(each for each in families if evidence[each] == max(evidence.values()))
        return max(best, key=detail) if len(best) > 1 else best[0]

    def is_peer(family: Family, best: Family) -> bool:
        """Another folder's view of the same thing, as side/ is beside front/."""
        (shaded, pixels, bands), (_, best_pixels, best_bands) = detail(family), detail(best)
        alike = shaded and bands >= best_bands and pixels > _THUMBNAIL_SHARE * best_pixels
        return alike and family[0] != best[0] and (family in tested) == (best in tested)

    losses: Counter[Family] = Counter()
    for families in versions.values():
        if len(families) > 1:
            best = likeliest(frozenset(families))
            losses.update(family for family in families - {best} if not is_peer(family, best))
    lesser = {family for family, lost in losses.items() if 2 * lost > sizes[family]}
    return {place.path for place in places if place.family in lesser}


def _detail(path: str) -> tuple[bool, int, int]:
    """A mask has few shades, a thumbnail few pixels and a depth map one channel. Files of other kinds are all alike."""
    from PIL import Image  # Tables never need it.

    if PurePath(path).suffix.lower() not in Image.registered_extensions():
        return True, 1, 1
    try:
        with Image.open(path) as image:
            plain = image.mode in {"1", "L", "P", "RGB", "RGBA"} and image.getcolors(_MOST_MASK_SHADES)
            return not plain, image.width * image.height, len(image.getbands())
    except OSError, ValueError, Image.DecompressionBombError:
        return False, 0, 0
