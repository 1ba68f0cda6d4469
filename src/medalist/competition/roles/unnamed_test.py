"""A test table that its name does not give away."""

from contextlib import suppress

from medalist.competition.roles.sources import TableSource
from medalist.errors import InputError
from medalist.files.names import TRAIN_WORDS, match_names
from medalist.files.tables import Table


def unnamed_tests(candidates: list[TableSource], train: TableSource, sample: Table) -> list[TableSource]:
    """Those that have train's columns less the target, for the rows that the sample asks for."""
    found = []
    for source in candidates:
        # Notes come in the formats of tables too.
        with suppress(InputError):
            if not source.words & TRAIN_WORDS and _is_test(source, train, sample):
                found.append(source)
    return found


def _is_test(source: TableSource, train: TableSource, sample: Table) -> bool:
    header, columns = train.extent.columns, source.extent.columns
    shared, ids = match_names(columns, header), match_names(sample.columns, columns)
    features = shared.keys() - set(ids.values())
    # A table with columns of its own is a side table.
    if not features or len(features) + len(ids) < len(columns) or sample.columns[-1] in ids:
        return False
    rows = source.table
    as_long = len(rows.frame) == len(sample.frame)
    if not ids:
        lacking = [name for name in header if name not in shared.values()]
        return as_long and 0 < len(lacking) == len(match_names(lacking, sample.columns))
    asked = set(zip(*map(sample.text, ids), strict=True))
    offered = set(zip(*map(rows.text, ids.values()), strict=True))
    if len(asked) < len(sample.frame) or not asked <= offered:
        return False
    # One that describes train's rows too is a side table.
    keys = [shared[name] for name in ids.values() if name in shared]
    return offered.isdisjoint(zip(*map(train.glimpse.text, keys), strict=True))
