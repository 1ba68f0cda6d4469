"""Side tables that hold each row's readings, sampled in time."""

import polars as pl
from msgspec.structs import replace

from medalist.competition.reshaping.sampling import find_sampling
from medalist.competition.schema import Column, Link
from medalist.files.names import TIME_WORDS, words


def with_sampling(
    link: Link, train: pl.DataFrame, main_name: str, columns: list[Column], sides: dict[str, pl.DataFrame]
) -> Link:
    """`link`, with its channels if it leads to such a table. The frames are typed."""
    if not link.many or link.host != main_name or train.select(link.host_columns).is_duplicated().any():
        return link
    # Where a row has a time of its own, some readings may come after it.
    for column in columns:
        if column.kind == "datetime" or (column.kind == "number" and TIME_WORDS.intersection(words(column.name))):
            return link
    side = sides[link.table]
    # Codes such as 007 are typed as text, and must not be read as numbers again.
    text = [name for name, kind in side.schema.items() if kind == pl.String and name not in link.columns]
    sampling = find_sampling(side.with_columns(pl.col(text) + "#"), link.columns)
    return replace(link, channels=sampling.channels, order=sampling.order) if sampling else link
