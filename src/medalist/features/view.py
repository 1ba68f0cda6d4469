"""What every view's module offers: `build` learns a state and the view of the rows it saw; `transform` replays it.

States and views are values that `medalist.storage` can keep. Neither ever sees a target. A row's part of a view
depends on that row and the state alone, never on the other rows given to `transform`.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from medalist.errors import InputError
from medalist.features.table import EMBEDDED, FeatureTable
from medalist.registry import imported, offered

if TYPE_CHECKING:
    from markupsafe import Markup

    from medalist.competition.schema import Rows, Schema
    from medalist.validation.folds import Folds


class Source(NamedTuple):
    schema: Schema
    rows: Rows
    """The training rows, then the test rows."""
    train_count: int
    known_count: int
    """How many leading rows may inform the state: all, or with `--train-only` the training rows."""
    folds: Folds
    settings: dict[str, Any]
    """The user's settings for this view, which its module converts to its own `Settings`."""
    seed: int
    threads: int
    position: int = 0
    """Of a view that reads one column at a time: which of those that it could read."""
    stored: Any = None
    """The state that an earlier call stored. Models rest on it, so the view must be the one that it gives."""
    seconds: float = math.inf
    """What a view that is sized to the clock may take."""


class Built[StateT, ViewT](Struct, frozen=True):
    state: StateT
    view: ViewT
    broken: np.ndarray | None = None
    """For each row, whether it could not be read. Such rows are blank in the view, and neither train nor validate."""


class Embedding(Struct, frozen=True):
    """A view that the table's models can read as further columns."""

    vectors: np.ndarray
    summary: np.ndarray | None = None
    """What the table reads in place of vectors that are too long for it."""
    last_layer: int | None = None
    """Of vectors from several layers of an encoder: how many of the first columns come from its last."""

    @property
    def columns(self) -> np.ndarray:
        return self.vectors if self.summary is None else self.summary

    def joined_to(self, table: FeatureTable, name: str) -> FeatureTable:
        return table.with_numbers(name, EMBEDDED, self.columns)


class Shown(Protocol):
    """A view whose rows the report can show."""

    def markup(self, row: int) -> Markup:
        """A small figure that needs no other file."""

    def mapped(self, rows: np.ndarray) -> tuple[str, np.ndarray]:
        """What the map of rows is drawn from: a word for it, and a row of numbers for each."""


class ViewModule(Protocol):
    Settings: type[Any]
    State: type[Any]
    View: type[Any]

    def build(self, source: Source) -> Built[Any, Any]: ...

    def transform(self, state: Any, rows: Rows) -> Any: ...


class Streamable(Protocol):
    """The module of a view that is made of the one column that its state names as `column`."""

    def read(self, state: Any, rows: Rows, threads: int) -> tuple[Any, np.ndarray]:
        """As `transform`, and which rows are broken."""


@dataclass(frozen=True)
class ViewSpec:
    """What is known about a view without importing it."""

    name: str
    module: str
    view_type: str | None = None
    """Where its `View` is defined, if that is lighter to import than what builds it."""
    shows_rows: bool = False
    """Its `View` is `Shown`."""
    with_history: str | None = None
    """Names a `transform` that also takes newer training rows and their targets, for forecasts to start from."""
    names_files: bool = False
    """Its `View` holds paths, and has `moved(rows)`, which gives it those of `rows`."""
    encodes: str | None = None
    """What the pretrained model that makes it reads. Its setting `pretrained` names that model."""

    def load(self) -> ViewModule:
        return imported(self.module)

    def load_view_type(self) -> type[Any]:
        return imported(self.view_type) if self.view_type else self.load().View


def numbered(view: str, position: int) -> str:
    """The name under which a view of the second or a later column is stored, such as `images.2`."""
    return f"{view}.{position + 1}" if position else view


def split_view_name(name: str) -> tuple[str, int]:
    view, _, number = name.partition(".")
    return view, int(number or 1) - 1


def find_view(name: str) -> ViewSpec:
    view = split_view_name(name)[0]
    if spec := next((spec for spec in offered(ViewSpec) if spec.name == view), None):
        return spec
    raise InputError(f"There is no view {view!r}. Choose from {', '.join(spec.name for spec in offered(ViewSpec))}.")
