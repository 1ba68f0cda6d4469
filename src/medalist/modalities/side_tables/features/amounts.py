"""Numbers that go with a side table's names: each common name's total, and the number in a name such as `fault 12`."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.linked.bags import Field, positions, side_fields
from medalist.features.linked.members import gather
from medalist.features.view import Source

MOST_TOTALS = 60
FEWEST_HOLDERS, SMALLEST_SHARE = 30, 0.01
FEWEST_NUMBERED = 10
"""With fewer names, their marks say as much."""
MOST_AMOUNTS = 2
"""A side table of more numbers than this describes its rows. It does not say how much of a name there is."""
NUMBERED = r"^(\D*)(\d{1,9})$"


class Amounts(Struct, frozen=True):
    field: Field
    numbered: bool
    columns: list[str]
    totalled: int
    """How many of the names."""


State = list[Amounts]


def build(source: Source) -> tuple[State, list[Feature]]:
    state = []
    for field in side_fields(source):
        if field.by_word:
            continue
        columns = [column.name for column in field.route.columns(source.schema, "number")]
        columns = columns if len(columns) <= MOST_AMOUNTS else []
        groups = len(gather(field.route, source.rows).head(source.known_count).counts)
        common = int(np.sum(field.holders >= max(FEWEST_HOLDERS, SMALLEST_SHARE * groups)))
        totalled = min(common, MOST_TOTALS // len(columns)) if columns else 0
        prefixes = pl.Series(field.names).str.extract(NUMBERED)
        numbered = len(prefixes) >= FEWEST_NUMBERED and not prefixes.has_nulls() and prefixes.n_unique() == 1
        if numbered or totalled:
            state.append(Amounts(field, numbered, columns, totalled))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for each in state:
        field = each.field
        members, frame = gather(field.route, rows), field.route.frame(rows)
        names, figures = frame[field.column], {}
        if each.numbered:
            numbers = members.values(names.str.extract(NUMBERED, 2).cast(pl.Float64, strict=False))
            figures = {"least": members.least(numbers), "most": members.most(numbers), "mean": members.mean(numbers)}
            figures = {f"{name} number": values for name, values in figures.items()}
        listed = field.names[: each.totalled]
        cells = members.owner * (len(listed) + 1) + positions(names, listed)[members.position]
        for column in each.columns:
            amounts = np.nan_to_num(members.values(frame[column]))
            totals = np.bincount(cells, amounts, len(members.counts) * (len(listed) + 1)).reshape(-1, len(listed) + 1)
            figures |= {f"{column} of {name}": totals[:, at] for at, name in enumerate(listed)}
        features += members.features(field.title, field.sources, figures)
    return features
