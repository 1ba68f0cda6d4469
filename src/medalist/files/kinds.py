"""What a kind of data tells the reader: its kinds of column, and how hosts name its files."""

import math
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from medalist.registry import offered

VALUE_KINDS = ("number", "category", "text", "datetime", "colour", "id", "ignored")
"""Those of one plain value a cell, which the reader tells apart by itself."""
READING_MARK = "|"


@dataclass(frozen=True)
class ColumnKind:
    """A kind of column that holds more than one plain value."""

    name: str
    find: str | None = None
    """Names a function from a frame of text, and the columns told to be of this kind, to a list of `Column`s."""
    pack: str | None = None
    """Names a function from a frame of text and a `Column` to its typed values. By default the text stays."""
    suffixes: tuple[str, ...] = ()
    """Of the files that its cells name. The typed value is then the file's absolute path."""
    refusal: str | None = None
    """Names a function from some such files' paths to the reason why they cannot be used, or to None."""
    readings: bool = False
    """It takes readings that come as tables: with `suffixes`, a table for each row; without, the channels of a long
    table, each cell holding an id's readings joined by `READING_MARK`."""
    recorded: bool = False
    """It holds recordings, which are often of a few people. The names of its files may say of whom."""
    keeps_sources: bool = False
    """The columns that it is made of stay in the table too."""
    streams: bool = False
    """Its cells are all that its view needs, so a network can stream the rows that are not in the share."""
    most_held: float = math.inf
    """The largest share of a train that can be streamed for it, in the units of `Extent.cost`."""


@dataclass(frozen=True)
class Convention:
    """How hosts lay out a kind of data."""

    lighter_versions: dict[str, str] = field(default_factory=dict)
    """For a word in a file's name, the word that marks a smaller file with the same rows."""
    target_names: tuple[str, ...] = ()


def known_kinds() -> list[str]:
    return [*VALUE_KINDS, *(kind.name for kind in offered(ColumnKind))]


def attached_kinds() -> list[str]:
    return [kind.name for kind in offered(ColumnKind) if kind.suffixes]


def attachment_suffixes() -> dict[str, str]:
    """With the kind of column that names such files."""
    return {suffix: kind.name for kind in offered(ColumnKind) for suffix in kind.suffixes}


def kind_of_tables(attached: bool = True) -> str | None:
    """The kind that takes a table of readings for each row, or else the readings of a long table."""
    return next((kind.name for kind in offered(ColumnKind) if kind.readings and bool(kind.suffixes) == attached), None)


def kind_of_file(name: str) -> str | None:
    """Of an attached file."""
    suffix = name[name.rfind(".") :].lower()
    return next((kind.name for kind in offered(ColumnKind) if suffix in kind.suffixes), None) or kind_of_tables()


def lighter_versions() -> dict[str, str]:
    return {bulky: light for each in offered(Convention) for bulky, light in each.lighter_versions.items()}


def lighter_name(name: PurePosixPath) -> PurePosixPath:
    """What the smaller version of a file would be called."""
    for bulky, light in lighter_versions().items():
        name = PurePosixPath(re.sub(rf"(?<![a-z]){bulky}(?![a-z])", light, str(name)))
    return name
