"""The one way in which columns of the table are made: steps that each learn a state, and replay it on new rows.

A step is a module with a `State`, `build(source)`, which gives the state and the columns, and `transform(state, rows)`.
It never sees a target; features that do are made in `medalist.training.fold_targets`.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from medalist.competition.schema import Rows
from medalist.features.feature import Feature, Key
from medalist.features.memory import one_pass
from medalist.features.table import DRIFTING, EMBEDDED, PREDICTED, FeatureTable, Origin
from medalist.features.view import Source
from medalist.registry import imported, offered

States = dict[str, Any]
"""By step, in the order of their columns."""


@dataclass(frozen=True)
class Step:
    name: str
    module: str
    makes: tuple[str, ...] = ()
    """The families of its columns, if not just the one of its own name."""
    on_request: bool = False
    """It did not repay its columns or its time in `benchmarks/ablation.py`."""

    @property
    def families(self) -> set[str]:
        return set(self.makes or [self.name])


class Draft(Rows, frozen=True):
    """The rows that a step is given, with the columns that earlier steps made of them."""

    numbers: list[Feature] = []  # noqa: RUF012
    keys: list[Key] = []  # noqa: RUF012

    @property
    def plain_numbers(self) -> list[Feature]:
        """The user's own."""
        return [number for number in self.numbers if number.family == "plain"]

    @property
    def plain_keys(self) -> list[Key]:
        """The user's own categories, their parts and their crosses."""
        return [key for key in self.keys if key.origin.family in {"plain", "level", "part", "cross"}]

    def add(self, step: str, columns: Sequence[Feature | Key]) -> None:
        self.numbers.extend(each._replace(family=each.family or step) for each in columns if isinstance(each, Feature))
        self.keys.extend(each for each in columns if isinstance(each, Key))

    def table(self) -> FeatureTable:
        return FeatureTable(
            numbers=self._side_by_side([number.values for number in self.numbers], np.float32),
            codes=self._side_by_side([key.codes for key in self.keys], np.int32),
            number_origins=[Origin(number.name, number.sources, number.family) for number in self.numbers],
            key_origins=[key.origin for key in self.keys],
        )

    def _side_by_side(self, values: list[np.ndarray], kind: type[np.generic]) -> np.ndarray:
        return np.stack(values, axis=1, dtype=kind) if values else np.empty((len(self.main), 0), kind)


def draft_of(source: Source) -> Draft:
    assert isinstance(source.rows, Draft)
    return source.rows


def require_families(names: Collection[str]) -> None:
    known = {PREDICTED, EMBEDDED, DRIFTING}.union(*(step.families for step in offered(Step)))
    if unknown := set(names) - known:
        raise ValueError(f"there is no family of features {min(unknown)!r}, only {', '.join(sorted(known))}")


def build(source: Source, skip: Collection[str], add: Collection[str]) -> tuple[States, FeatureTable]:
    """The states of the steps that found something, and their columns."""
    draft = Draft(source.rows.main, source.rows.sides)
    states: States = {}
    with one_pass():
        for step in offered(Step):
            if step.families.difference(skip) and (step.name in add or not step.on_request):
                state, columns = imported(step.module).build(source._replace(rows=draft))
                draft.add(step.name, columns)
                states |= {step.name: state} if columns else {}
    return states, draft.table()


def transform(states: States, rows: Rows) -> FeatureTable:
    draft, modules = Draft(rows.main, rows.sides), {step.name: step.module for step in offered(Step)}
    with one_pass():
        for name, state in states.items():
            draft.add(name, imported(modules[name]).transform(state, draft))
    return draft.table()
