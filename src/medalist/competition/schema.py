"""What was understood about the columns and tables. A run stores this, and reads new rows by it."""

from typing import Literal

import polars as pl
from msgspec import Struct

Kind = Literal["number", "category", "text", "datetime", "pixel", "strokes", "image", "colour", "id", "ignored"]
PICTURE_KINDS: tuple[Kind, ...] = ("pixel", "image", "strokes")


class Decision(Struct, frozen=True):
    """One thing that was worked out or told, with the reason for it."""

    subject: str
    value: str
    reason: str
    guess: bool = False
    """The files could not settle it, so the user should confirm it."""

    def __str__(self) -> str:
        return f"{self.subject}: {self.value} ({'A GUESS: ' * self.guess}{self.reason})"


class Spelling(Struct, frozen=True):
    """How a file writes a column of numbers or dates. It settles only the cells that could be read in two ways."""

    dates: bool = False
    day_first: bool | None = None
    zone_minutes: int = 0
    """Times that state their offset from UTC are moved to this one."""
    decimal_comma: bool = False
    """1,234 is a little over one."""
    thousands_point: bool = False
    """1.234 is over a thousand."""


class Column(Struct, frozen=True):
    """A column as `Rows` holds it.

    By kind: `number` is Float64, finite or null; `datetime` is Datetime("us") with no zone; `pixel` is one
    Array(UInt8) column for the whole picture, in `shape`'s order; `image` is the file's absolute path; all others
    are String. Blank cells are null. `ignored` columns are in the schema only.
    """

    name: str
    kind: Kind
    reason: str
    shape: tuple[int, ...] = ()
    """Of a `pixel` column: height, width, channels."""
    sources: tuple[str, ...] = ()
    """The file's columns that a `pixel` or `image` column is made from."""
    scale: float = 1.0
    """What a `pixel` column's values are multiplied by to span 0 to 255."""
    form: Literal["plain", "code", "boolean"] = "plain"
    """Codes and booleans are respelt, so that 7.0 is 7 and TRUE is True."""


class Link(Struct, frozen=True):
    """Rows of the side table `table` belong to the rows of `to_table` that have the same key."""

    table: str
    columns: tuple[str, ...]
    to_table: str
    to_columns: tuple[str, ...]
    many: bool
    """Several rows may share a key, so they are summarised. Otherwise they are joined while reading."""
    coverage: float
    reason: str
    host: str = ""
    """The table of `Rows` that holds `to_table`'s columns: itself, unless it was joined into another."""
    host_columns: tuple[str, ...] = ()
    brought: dict[str, str] = {}
    """Of a joined table: each column's name in it, and in the host."""


class TestMark(Struct, frozen=True):
    """What sets the test rows apart, where one file holds both halves."""

    blank: tuple[str, ...] = ()
    """The targets, which they lack."""
    column: str = ""
    values: tuple[str, ...] = ()
    """What `column` says of them, in lower case."""


class Schema(Struct, frozen=True):
    main_table: str
    columns: tuple[Column, ...]
    """The main table's, those joined to it included. Never a target."""
    links: tuple[Link, ...] = ()
    side_columns: dict[str, tuple[Column, ...]] = {}
    """The columns of each table in `Rows.sides`."""
    file_columns: tuple[str, ...] = ()
    """The header of the test file, or of train without its targets."""
    spellings: dict[str, dict[str, Spelling]] = {}
    """By table and column."""
    test_mark: TestMark | None = None

    def names(self, *kinds: Kind) -> list[str]:
        return [column.name for column in self.columns if column.kind in kinds]


class Rows(Struct, frozen=True):
    """Typed rows without their targets."""

    main: pl.DataFrame
    sides: dict[str, pl.DataFrame] = {}
    """The one-to-many tables by name. A link's key columns have the same type and spelling at both ends."""
