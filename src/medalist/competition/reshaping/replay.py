"""New rows, reshaped as the run's own were."""

from typing import NamedTuple

from msgspec import structs

from medalist.competition.options import Options
from medalist.competition.reshaping.asked_rows import asked_rows, with_ids
from medalist.competition.reshaping.forms import Asking, Melting, Spread
from medalist.competition.reshaping.headers import period_columns
from medalist.competition.reshaping.wide_sample import long_sample
from medalist.competition.reshaping.wide_train import FEWEST_PERIODS, with_calendar, with_end_of
from medalist.competition.roles.assignment import columns_of
from medalist.competition.roles.sources import TableSource
from medalist.files.names import TRAIN_WORDS, match_names
from medalist.files.tables import Table


class WideHistory(NamedTuple):
    source: TableSource | None
    melting: Melting


def find_wide_history(sources: list[TableSource], melting: Melting, name: str) -> WideHistory:
    """A folder's own train, which was called `name` in the run, and the melting that goes on from its last period."""

    def is_wide(source: TableSource) -> bool:
        header = columns_of(source)
        periods, has_keys = period_columns(header), len(match_names(melting.keys, header)) == len(melting.keys)
        return has_keys and periods.stem == melting.stem and len(periods.names) >= FEWEST_PERIODS

    # A sample may have later periods under the same names, so only train's own name or word tells them apart.
    source = next(filter(is_wide, named_as_train(sources, name)), None)
    header = columns_of(source) if source else list(melting.recent)
    dated = with_calendar(melting, header, sources, Options()) if melting.calendar else melting
    return WideHistory(source, structs.replace(dated, recent=with_end_of(melting, header).recent))


def named_as_train(sources: list[TableSource], name: str) -> list[TableSource]:
    """Those called as the run's train was come first."""
    own = [source for source in sources if name in {source.name.stem, source.name.name}]
    return own + [source for source in sources if source.words & TRAIN_WORDS and source not in own]


def reshaped_rows(
    table: Table, asking: Asking, melting: Melting | None, spread: Spread | None
) -> tuple[Table, Table | None]:
    """The test rows, from a table laid out as the sample or with train's columns; and the sample, if it is one."""
    columns = [parts.column for parts in asking.ids]
    table = table.named_like([*columns, *asking.names])
    periods = period_columns([name for name in table.columns if spread and name not in spread.keys]).names
    if spread and periods and {*spread.keys, *periods} == set(table.columns):
        table = long_sample(table, spread)
    has_parts = set(asking.names) <= set(table.columns)
    is_joined = any(parts.pattern for parts in asking.ids)
    if set(columns) <= set(table.columns) and not (has_parts and is_joined):
        return asked_rows(table, asking, melting), table if asking.by_sample else None
    return with_ids(table, asking), None
