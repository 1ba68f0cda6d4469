"""The names that each row holds in one column, as a sparse matrix."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import Struct
from scipy import sparse

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.linked.members import Members, gather
from medalist.features.linked.routes import Route, learn_routes
from medalist.features.memory import remembered
from medalist.features.view import Source

MOST_NAMES = 20_000
LONGEST_NAME = 50
"""A column whose cells are longer, on average, is read word by word."""


class Field(Struct, frozen=True):
    route: Route
    column: str
    by_word: bool
    names: list[str]
    """Those that two groups or more hold, commonest first."""
    holders: np.ndarray

    @property
    def title(self) -> str:
        return self.route.title(self.column)

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.route.table or self.column,)


class Bag(NamedTuple):
    members: Members
    """One for each distinct name of a group; its position is in `Field.names`, or just past them for a rare name."""
    present: sparse.csr_array
    """(groups, names): 1 where the group holds the name."""

    def of_rows(self, rows: slice) -> sparse.csr_array:
        return self.present[self.members.group[rows]]

    def mean_vectors(self, vectors: np.ndarray) -> np.ndarray:
        """(groups, dimensions), from a vector for each name."""
        return (self.present @ vectors) / np.diff(self.present.indptr).clip(1)[:, None]

    def axes(self, title: str, sources: tuple[str, ...], label: str, by_group: np.ndarray) -> list[Feature]:
        return self.members.features(title, sources, {f"{label} {at + 1}": row for at, row in enumerate(by_group.T)})


def side_fields(source: Source) -> list[Field]:
    fields = [
        learn_field(route, column.name, source)
        for route in learn_routes(source)
        for column in route.columns(source.schema, "category", "text", "id")
    ]
    return [field for field in fields if field.names]


def learn_field(route: Route, column: str, source: Source) -> Field:
    def learn() -> Field:
        members, cells = gather(route, source.rows).head(source.known_count), route.frame(source.rows)[column]
        lengths = cells.gather(members.position[:10_000]).str.len_chars().fill_null(0).to_numpy()
        by_word = bool(lengths.sum() > LONGEST_NAME * len(lengths))
        counted = _held(members, cells, by_word).group_by("name").len().filter(pl.col("len") > 1)
        counted = counted.sort("len", "name", descending=[True, False]).head(MOST_NAMES)
        return Field(route, column, by_word, counted["name"].to_list(), counted["len"].to_numpy())

    return remembered(("field", route, column), learn)


def read_bag(field: Field, rows: Rows) -> Bag:
    def read() -> Bag:
        members, size = gather(field.route, rows), len(field.names)
        held = _held(members, field.route.frame(rows)[field.column], field.by_word)
        codes = positions(held["name"], field.names)
        owner, codes = np.divmod(np.sort(held["owner"].to_numpy() * (size + 1) + codes), size + 1)
        counts, listed = np.bincount(owner, minlength=len(members.counts)), codes < size
        starts = np.searchsorted(owner[listed], np.arange(len(counts) + 1))
        present = sparse.csr_array((np.ones(starts[-1], np.float32), codes[listed], starts), shape=(len(counts), size))
        return Bag(Members(members.group, owner, codes, counts), present)

    return remembered(("bag", field.route, field.column), read)


def positions(values: pl.Series, names: list[str]) -> np.ndarray:
    """Where each value is among `names`; just past them if it is not."""
    codes = values.cast(pl.Enum(names), strict=False).to_physical()
    return codes.cast(pl.Int64).fill_null(len(names)).to_numpy()


def _held(members: Members, cells: pl.Series, by_word: bool) -> pl.DataFrame:
    held = pl.DataFrame({"owner": members.owner, "name": cells.gather(members.position)})
    if by_word:
        held = held.with_columns(pl.col("name").str.to_lowercase().str.extract_all(r"\w+")).explode("name")
    return held.drop_nulls().unique()
