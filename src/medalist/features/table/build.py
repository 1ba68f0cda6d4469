"""Builds the table view from its families of features."""

import msgspec
import numpy as np
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.derived import steps
from medalist.features.derived.steps import States
from medalist.features.feature import Feature
from medalist.features.table import columns, groups, keys, lags, totals
from medalist.features.table.columns import Columns
from medalist.features.table.table import Origin, Table, require_families
from medalist.features.view import Built, Source

View = Table
Families = dict[str, list[Feature]]


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    skip: frozenset[str] = frozenset()
    """Families of features to leave out."""
    add: frozenset[str] = frozenset()
    """Families that are off by default."""

    def __post_init__(self) -> None:
        require_families(self.skip | self.add)


class State(Struct, frozen=True):
    columns: Columns
    levels: list[list[str]]
    crosses: list[keys.Cross]
    statistics: list[groups.Statistic]
    amounts: list[int]
    history: lags.History | None
    steps: States


def build(source: Source) -> Built[State, Table]:
    settings = msgspec.convert(source.settings, Settings)
    skip = settings.skip
    frame, known = source.rows.main, source.known_count
    layout = columns.learn_columns(source.schema, frame[:known])
    families, labels = columns.read_columns(layout, frame)
    levels = [keys.learn_levels(label.values[:known]) for label in labels]
    plain, simple_keys = families["plain"], list(map(keys.encode, labels, levels, strict=False))
    crosses = keys.learn_crosses(simple_keys, known, with_triples=len(layout.categories) > 2 * len(plain))
    all_keys = keys.with_crosses(simple_keys, crosses)
    # Without the test rows, nothing can be known of the later rows of a series, or of a new group.
    sees_test = known > source.train_count
    confined = set() if sees_test else {at for at, key in enumerate(all_keys) if _stays_in_one_fold(key, source)}
    step_states, learned = steps.build(source, skip, settings.add)
    state = State(
        columns=layout,
        levels=levels,
        crosses=crosses,
        statistics=groups.learn_statistics(all_keys, plain, known, confined),
        amounts=totals.learn_amounts(plain, known),
        history=lags.learn_history(frame, source.folds, layout.numbers) if sees_test else None,
        steps=step_states,
    )
    table = _assemble(state, source.rows, families | learned.numbers, all_keys + learned.keys)
    origins = table.number_origins + table.key_origins
    constant = _constant(table.numbers[: source.train_count]) + _constant(table.codes[: source.train_count])
    useless = (origin.name for origin, flat in zip(origins, constant, strict=True) if flat or origin.family in skip)
    return Built(state, msgspec.structs.replace(table, left_out=frozenset(useless)))


def transform(state: State, rows: Rows) -> Table:
    families, labels = columns.read_columns(state.columns, rows.main)
    all_keys = keys.with_crosses(list(map(keys.encode, labels, state.levels, strict=False)), state.crosses)
    learned = steps.transform(state.steps, rows)
    return _assemble(state, rows, families | learned.numbers, all_keys + learned.keys)


def _assemble(state: State, rows: Rows, families: Families, all_keys: list[keys.Key]) -> Table:
    families = families | groups.look_up(state.statistics, all_keys, families["plain"])
    families["total"] = totals.row_totals(state.amounts, families["plain"])
    families["lag"] = lags.look_back(state.history, rows.main) if state.history else []
    features = [(family, feature) for family, members in families.items() for feature in members]
    return Table(
        numbers=_side_by_side([feature.values for _, feature in features], len(rows.main), np.float32),
        codes=_side_by_side([key.codes for key in all_keys], len(rows.main), np.int32),
        number_origins=[Origin(feature.name, feature.sources, family) for family, feature in features],
        key_origins=[key.origin for key in all_keys],
    )


def _side_by_side(values: list[np.ndarray], rows: int, kind: type[np.generic]) -> np.ndarray:
    return np.stack(values, axis=1, dtype=kind) if values else np.empty((rows, 0), kind)


def _constant(matrix: np.ndarray) -> list[bool]:
    same = (matrix == matrix[:1]) | (np.isnan(matrix) & np.isnan(matrix[:1]))
    return same.all(0).tolist()


def _stays_in_one_fold(key: keys.Key, source: Source) -> bool:
    codes, fold = key.codes[: source.train_count], source.folds.fold
    return bool(np.isin(codes[fold == 0], codes[source.folds.trains[0]]).mean() < 0.1)
