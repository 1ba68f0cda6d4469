"""The rest of train is streamed only where the rows that would give a fold away can be told."""

from dataclasses import replace

from msgspec import structs

from medalist.competition.reading import Competition
from medalist.competition.schema import Column
from medalist.competition.share.rest import Kinship
from medalist.competition.share.streamable import STREAMED, unstreamed
from medalist.validation.extra import unsplit_keys
from medalist.validation.folds import Folds


def with_rest_for(folds: Folds, competition: Competition) -> Competition:
    """`folds` cover all of its training rows."""
    if (rest := competition.rest) is None or folds.kind not in {"time", "group"}:
        return competition
    if folds.kind == "time":
        return without_rest(competition, "the folds are in time, and it may hold later rows")
    name, count = folds.column or "", competition.train_count
    column = next((each for each in competition.schema.columns if each.name == name), None)
    cells = (competition.rows.main[:count].to_dict() | competition.train_extras.to_dict()).get(name)
    in_file = name in (*rest.header, rest.class_column) and name not in competition.schema.attached
    if not (in_file and column and cells is not None and (patterns := unsplit_keys(cells, folds))):
        return without_rest(competition, f"its files do not tell each row's group by {name}")
    column = Column(name, "id", "") if column.kind == "ignored" else column
    groups = tuple(Kinship.of(column, cells, pattern) for pattern in patterns)
    return replace(competition, rest=structs.replace(rest, groups=groups))


def without_rest(competition: Competition, reason: str) -> Competition:
    decisions = [unstreamed(reason) if each == STREAMED else each for each in competition.decisions]
    return replace(competition, rest=None, decisions=decisions)
