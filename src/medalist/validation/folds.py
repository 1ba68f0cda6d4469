"""The split of the training rows."""

from typing import Literal

import numpy as np
from msgspec import Struct

from medalist.validation.grid import Forecast

PARTS = 5
COPIES_TOGETHER = "identical rows share a fold"


class Folds(Struct, frozen=True, omit_defaults=True):
    """Defaults are left out when it is encoded, so a field that a run does not use leaves its fingerprint alone."""

    kind: Literal["stratified", "kfold", "group", "time"]
    column: str | None
    """The column that the groups or times derive from."""
    reason: str
    fold: np.ndarray
    """For each training row, the fold that validates on it, or -1. Of time folds, fold 0 is the latest."""
    trains: np.ndarray
    """(folds, rows): whether the row trains that fold's models."""
    parts: np.ndarray
    """A second split of all training rows into `PARTS`, for choices made inside a fold. It cuts across the folds
    and keeps each group, or stretch of time, together. Three or more folds of a forecast are each a part."""
    series: tuple[str, ...]
    """With time folds, the columns that tell one series from another."""
    forecast: Forecast | None = None
    """With time folds, where the rows are series on evenly spaced steps."""

    @property
    def relates_rows(self) -> bool:
        """Whether rows of one part may give away each other's targets, as a group, a time or copies do."""
        return self.kind in {"group", "time"} or COPIES_TOGETHER in self.reason

    def __len__(self) -> int:
        return len(self.trains)
