"""The labels that training files carry in their folders or in their own names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from medalist.competition.attachments.companions import PICTURE_WORDS, find_companions
from medalist.files.download import File
from medalist.files.names import HALF_WORDS, words

_FILLER_WORDS = PICTURE_WORDS | HALF_WORDS | {"part", "batch", "shard", "chunk", "data", "set"}
_FILLER_WORDS |= {"audio", "wav", "wavs", "clips", "sounds", "recordings", "signals"}
_CAMERA_WORDS = {"img", "image", "dsc", "dscn", "dscf", "pxl", "dji", "screenshot"}
_GAP = r"[-_. (]"
# The first that gives repeated labels is taken.
_LABELLED_NAMES = [
    re.compile(pattern)
    for pattern in (
        rf"(.+?)(?:{_GAP}+\d+\)?)+",  # great_dane_12
        rf"(.+?){_GAP}*\d+\)?",  # dog12, type_3_12
        rf"\d+{_GAP}*(\D.*)",  # 12_cat
        rf"(.+){_GAP}.+",  # great_dane_9f3a
        rf".+?{_GAP}(.+)",  # 9f3a_great_dane
    )
]
_FEWEST_FILES_A_LABEL = 2
_MOST_UNLABELLED = 0.02


def pictures_among(files: Sequence[File]) -> list[File]:
    """Without masks and their like. A folder of people in masks, beside other classes, stays."""
    companions = find_companions(files, across_folders=False)
    pictures = [file for file in files if str(file.path) not in companions]
    folders = {file.name.parent for file in pictures}
    restarts = len(folders) == 1 or len({file.name.stem for file in pictures}) < len(pictures)
    if not companions or not restarts or any(map(_is_filler, (folder.name for folder in folders))):
        return pictures
    above = {folder.parent for folder in folders}
    classes = {folder for file in files if (folder := file.name.parent) not in folders and folder.parent in above}
    return [file for file in files if str(file.path) not in companions or file.name.parent in classes]


def folder_labels(files: Sequence[File]) -> list[str] | None:
    """By the innermost folder that says something, so that cat/images/1.png is a cat."""
    folders: dict[PurePosixPath, PurePosixPath] = {file.name.parent: file.name.parent for file in files}
    while any(each.name for each in folders.values()) and all(_is_filler(each.name) for each in folders.values()):
        folders = {own: each.parent for own, each in folders.items()}
    labels = {own: unicodedata.normalize("NFC", each.name) for own, each in folders.items()}
    return [labels[file.name.parent] for file in files] if len(set(labels.values())) > 1 else None


def name_labels(files: Sequence[File]) -> list[str | None] | None:
    """The words that many files' names share beside a number of their own. None for a stray file."""
    stems = [unicodedata.normalize("NFC", file.name.stem) for file in files]
    for pattern in _LABELLED_NAMES:
        labels = [found[1] if (found := pattern.fullmatch(stem)) else None for stem in stems]
        counts = Counter(label for label in labels if label and any(map(str.isalpha, label)))
        repeated = sum(count for count in counts.values() if count >= _FEWEST_FILES_A_LABEL)
        if len(counts) < 2 or counts.total() < (1 - _MOST_UNLABELLED) * len(stems) or repeated < 0.9 * len(stems):
            continue
        if not any(words(label)[0] in _CAMERA_WORDS for label in counts):
            return [label if label in counts else None for label in labels]
    return None


def _is_filler(folder: str) -> bool:
    found = {word for word in words(folder) if not word.isdigit()}
    return not folder or (bool(found) and found <= _FILLER_WORDS)
