"""The table view: the columns that every kind of data's steps make."""

from typing import TYPE_CHECKING, Any, TypedDict

import msgspec
import numpy as np
from msgspec import Raw, Struct, structs

from medalist.features import steps
from medalist.features.steps import Step, require_families, transform
from medalist.features.table import FeatureTable
from medalist.features.view import Built, Source
from medalist.registry import imported, offered

__all__ = ["Settings", "State", "View", "build", "migrated", "transform"]

View = FeatureTable

if TYPE_CHECKING:
    State = steps.States
else:
    # Storage reads each step's state back by its own type.
    State = TypedDict("State", {step.name: imported(step.module).State for step in offered(Step)}, total=False)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    skip: frozenset[str] = frozenset()
    """Families of features to leave out."""
    add: frozenset[str] = frozenset()
    """Families that are off by default."""

    def __post_init__(self) -> None:
        require_families(self.skip | self.add)


def build(source: Source) -> Built[State, FeatureTable]:
    settings = msgspec.convert(source.settings, Settings)
    if source.stored is None:
        state, table = steps.build(source, settings.skip, settings.add)
    else:
        state, table = source.stored, transform(source.stored, source.rows)
    constant = _constant(table.numbers[: source.train_count]) + _constant(table.codes[: source.train_count])
    origins = zip(table.number_origins + table.key_origins, constant, strict=True)
    useless = (origin.name for origin, flat in origins if flat or origin.family in settings.skip)
    return Built(state, structs.replace(table, left_out=frozenset(useless)))


def migrated(stored: dict[str, Raw]) -> dict[str, Any]:
    """Format 2 kept the first and last steps' states in fields of their own."""
    if "steps" not in stored:
        return stored
    return {
        "columns": {"layout": stored["columns"], "levels": stored["levels"]},
        "cross": stored["crosses"],
        **msgspec.json.decode(stored["steps"], type=dict[str, Raw]),
        "groups": stored["statistics"],
        "total": stored["amounts"],
        "lag": stored["history"],
    }


def _constant(matrix: np.ndarray) -> list[bool]:
    same = (matrix == matrix[:1]) | (np.isnan(matrix) & np.isnan(matrix[:1]))
    return same.all(0).tolist()
