"""The parts of recordings' file names that may say who was recorded, as jackson does in 7_jackson_32.wav."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from medalist.competition.reading import Competition
from medalist.competition.schema import Schema
from medalist.files.kinds import ColumnKind
from medalist.registry import offered

_MOST_PARTS = 8
_FEWEST_FILES_A_UNIT = 3
_MOST_SEEN = 0.1
"""The share of test's files that may have a part that train has."""
_MOST_IN_ONE_UNIT = 0.7
"""A value that more of train's files share marks a batch, such as train beside valid, and would fill one fold."""
_FEWEST_UNCONFIRMED, _USUAL_UNITS = 3, 5
"""Where test's files are named otherwise, fewer values are more likely a sex or a condition than people."""


class NamePart(NamedTuple):
    column: str
    part: str
    cells: pl.Series
    """For the training rows."""
    is_doubtful: bool
    """It has few values, and test does not show that they are replaced by others."""


def has_recordings(schema: Schema) -> bool:
    return bool(_recordings(schema)) or any(link.channels for link in schema.links)


def parts_new_in_test(competition: Competition) -> Iterator[NamePart]:
    """Those that recur among train's files, and that test's files lack or have other values of."""
    count, schema = competition.train_count, competition.schema
    for name in (name for name in _recordings(schema) if name in schema.attached and competition.has_real_test):
        paths = competition.rows.main[name].str.replace_all("\\", "/", literal=True)
        pieces = paths.str.extract(r"([^/]*)\.[^./]*$").str.extract_all(r"[^_\-. ]+")
        parts = {f"part {at + 1}": pieces.list.get(at, null_on_oob=True) for at in range(_MOST_PARTS)}
        # Where test's files are renamed, a number in train's is more often a take or a class than a person.
        alike = pieces[:count].list.len().median() == pieces[count:].list.len().median()
        for part, cells in ({"the folder": paths.str.extract(r"([^/]*)/[^/]*$")} | parts).items():
            train, test = cells[:count], cells[count:]
            sizes = train.drop_nulls().unique_counts().to_numpy()
            confirmed = alike if part in parts else test.drop_nulls().n_unique() > 1
            fewest = 2 if confirmed else _FEWEST_UNCONFIRMED
            recurs = train.count() > 0.9 * count and fewest <= len(sizes) <= count / _FEWEST_FILES_A_UNIT
            is_new = test.is_in(train.implode()).sum() <= _MOST_SEEN * len(test)
            is_take = not alike and train.str.contains(r"^[0-9]+$").all()
            if recurs and is_new and not is_take and sizes.max() <= _MOST_IN_ONE_UNIT * count:
                yield NamePart(name, part, train, not confirmed and len(sizes) < _USUAL_UNITS)


def _recordings(schema: Schema) -> list[str]:
    return schema.names(*(kind.name for kind in offered(ColumnKind) if kind.recorded))
