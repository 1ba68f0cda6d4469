"""What every view's module offers: `build` learns a state and the view of the rows it saw; `transform` replays it.

States and views are values that `medalist.storage` can keep. Neither ever sees a target. A row's part of a view
depends on that row and the state alone, never on the other rows given to `transform`.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from msgspec import Struct

if TYPE_CHECKING:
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


class Built[StateT, ViewT](Struct, frozen=True):
    state: StateT
    view: ViewT
    broken: np.ndarray | None = None
    """For each row, whether it could not be read. Such rows are blank in the view, and neither train nor validate."""


class ViewModule(Protocol):
    Settings: type[Any]
    State: type[Any]
    View: type[Any]

    def build(self, source: Source) -> Built[Any, Any]: ...

    def transform(self, state: Any, rows: Rows) -> Any: ...
