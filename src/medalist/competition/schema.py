"""What was understood about the columns and tables. A run stores this, and reads new rows by it."""

from typing import Literal

import polars as pl
from msgspec import Struct

from medalist.competition.reshaping.forms import Reshaping
from medalist.files.formats import Spelling
from medalist.files.kinds import VALUE_KINDS, attached_kinds
from medalist.metrics.regions import RegionForm

Kind = str
"""One of `VALUE_KINDS`, or the name of a `ColumnKind`."""


class Column(Struct, frozen=True):
    """A column as `Rows` holds it.

    By kind: `number` is Float64, finite or null; `datetime` is Datetime("us") with no zone; a `ColumnKind`
    says what its own are; all others are String. Blank cells are null. `ignored` columns are in the schema only.
    """

    name: str
    kind: Kind
    reason: str
    shape: tuple[int, ...] = ()
    """Of a cell that holds an array."""
    sources: tuple[str, ...] = ()
    """The file's columns that it is made from, if not the one of its own name."""
    scale: float = 1.0
    """What an array's values are multiplied by when they are packed."""
    form: Literal["plain", "code", "boolean"] = "plain"
    """Codes and booleans are respelt, so that 7.0 is 7 and TRUE is True."""
    part: str = ""
    """Where a row has several files: what follows its id in this one's name, or `#2` for the second in order."""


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
    channels: tuple[str, ...] = ()
    """Where a key's rows are readings sampled in time: the columns that were measured."""
    order: str | None = None
    """The column that sorts those readings."""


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
    reshaping: Reshaping = Reshaping()
    regions: RegionForm | None = None
    """Where the answers are regions of a column."""

    def names(self, *kinds: Kind) -> list[str]:
        return [column.name for column in self.columns if column.kind in kinds]

    @property
    def special(self) -> list[str]:
        """The columns of a registered `ColumnKind`."""
        return [column.name for column in self.columns if column.kind not in VALUE_KINDS]

    @property
    def attached(self) -> list[str]:
        """The columns that hold paths of files."""
        return self.names(*attached_kinds())


class Rows(Struct, frozen=True):
    """Typed rows without their targets."""

    main: pl.DataFrame
    sides: dict[str, pl.DataFrame] = {}
    """The one-to-many tables by name. A link's key columns have the same type and spelling at both ends."""
