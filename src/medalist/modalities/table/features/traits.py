"""The few sizes that say most about a row: its fullest amounts, how many side rows it has, how many cells it lacks."""

from typing import Literal

import numpy as np
import polars as pl
import polars.selectors as cs
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.linked.members import gather
from medalist.features.linked.routes import Route, learn_routes
from medalist.features.memory import remembered
from medalist.features.moments import holds_years, sample_of
from medalist.features.view import Source

FEWEST_VALUES = 12
MOST_COUNTED_TABLES = 2


class Trait(Struct, frozen=True):
    name: str
    form: Literal["product", "side rows", "missing"]
    columns: tuple[str, ...] = ()
    route: Route = Route()

    @property
    def sources(self) -> tuple[str, ...]:
        return {"product": self.columns, "side rows": (self.route.table,), "missing": ("missing values",)}[self.form]

    def values(self, rows: Rows) -> np.ndarray:
        if self.form == "side rows":
            members = gather(self.route, rows)
            return members.counts[members.group].astype(np.float64)
        if self.form == "missing":
            missing = rows.main.select(pl.sum_horizontal(cs.by_name(self.columns).is_null()))
            return missing.to_series().to_numpy().astype(np.float64)
        return np.prod([rows.main[name].to_numpy() for name in self.columns], 0)


def find_amounts(source: Source) -> list[Trait]:
    """The numbers that take many values and none below zero; those that most rows have come first."""

    def find() -> list[Trait]:
        sample = sample_of(source)
        numbers = [sample[name].drop_nulls() for name in source.schema.names("number")]
        amounts = [values for values in numbers if _is_amount(values)]
        amounts.sort(key=lambda values: -len(values) * min(values.n_unique(), 2 * FEWEST_VALUES))
        return [Trait(values.name, "product", (values.name,)) for values in amounts]

    return remembered("amounts", find)


def side_counts(source: Source) -> list[Trait]:
    """For the tables whose counts vary most."""
    traits = [Trait(f"{route.table}: rows", "side rows", route=route) for route in learn_routes(source)]
    traits.sort(key=lambda trait: -trait.values(source.rows)[: source.known_count].std())
    return traits[:MOST_COUNTED_TABLES]


def missing_cells(source: Source) -> list[Trait]:
    sample, names = sample_of(source), source.schema.names("number", "category", "text", "datetime", "colour")
    gappy = tuple(name for name in names if sample[name].has_nulls())
    return [Trait("missing cells", "missing", gappy)] if len(gappy) > 1 else []


def leading_traits(source: Source, amounts: int) -> list[Trait]:
    return find_amounts(source)[:amounts] + side_counts(source) + missing_cells(source)


def _is_amount(values: pl.Series) -> bool:
    return values.n_unique() >= FEWEST_VALUES and not (values < 0).any() and not holds_years(values)
