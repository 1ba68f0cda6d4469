"""What was understood about the columns and tables. A run stores this, and reads new rows by it."""

from typing import Literal

import polars as pl
from msgspec import Struct

Kind = Literal["number", "category", "text", "datetime", "pixel", "strokes", "image", "colour", "id", "ignored"]


class Decision(Struct, frozen=True):
    """One thing that was worked out or told, with the reason for it."""

    subject: str
    value: str
    reason: str
    guess: bool = False
    """The files could not settle it, so the user should confirm it."""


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


class Schema(Struct, frozen=True):
    main_table: str
    columns: tuple[Column, ...]
    """The main table's, those joined to it included. Never a target."""
    links: tuple[Link, ...] = ()
    side_columns: dict[str, tuple[Column, ...]] = {}
    """The columns of each table in `Rows.sides`."""

    def names(self, *kinds: Kind) -> list[str]:
        return [column.name for column in self.columns if column.kind in kinds]


class Rows(Struct, frozen=True):
    """Typed rows without their targets."""

    main: pl.DataFrame
    sides: dict[str, pl.DataFrame] = {}
    """The one-to-many tables by name. A link's key columns have the same type and spelling at both ends."""
