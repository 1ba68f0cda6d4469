"""One way to read a row's signal, whatever it came in."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.reshaping.sampling import in_time_order
from medalist.competition.schema import Link, Rows
from medalist.errors import InputError
from medalist.modalities.signals import limits
from medalist.modalities.signals.sources.arrays import FileLayout, find_layout, read_file
from medalist.modalities.signals.sources.origins import Origin

LARGEST = 1e15
"""Its square still fits a float32."""


class Reader(Struct, frozen=True):
    """Of any signal but sound."""

    name: str
    channels: tuple[str, ...]
    layout: FileLayout | None = None
    link: Link | None = None

    def of(self, rows: Rows) -> Callable[[int], np.ndarray | None]:
        """From a row's number to float32 (channels, steps) with no blanks, or to None if nothing can be read."""
        if self.layout:
            paths, read = rows.main[self.name].to_list(), partial(read_file, layout=self.layout)
            return lambda row: _filled(read(paths[row]))
        lists = _side_lists(rows, self.link) if self.link else rows.main[self.name]
        return lambda row: _filled(lists[row].to_numpy().reshape(len(self.channels), -1))


def find_reader(origin: Origin, rows: Rows, sample: np.ndarray, train_count: int) -> Reader:
    if origin.link:
        return Reader(origin.name, origin.link.channels[: limits.CHANNELS], link=origin.link)
    assert origin.column
    if shape := origin.column.shape:
        return Reader(origin.name, origin.column.sources[:: len(origin.column.sources) // shape[0]])
    paths = rows.main[origin.name]
    layout = find_layout(
        paths.gather(sample).drop_nulls().to_list() or [""], paths[train_count:].drop_nulls().to_list()
    )
    if isinstance(layout, str):
        raise InputError(f"The files of {origin.name!r} cannot be used: {layout}.")
    return Reader(origin.name, layout.channels, layout)


def _side_lists(rows: Rows, link: Link) -> pl.Series:
    side, channels = rows.sides[link.table], pl.col(link.channels[: limits.CHANNELS]).cast(pl.Float32)
    runs = in_time_order(side, link.order, link.columns).group_by(link.columns).agg(channels)
    keys = rows.main.select(pl.col(name).alias(own) for name, own in zip(link.host_columns, link.columns, strict=True))
    runs = keys.join(runs, on=link.columns, how="left", maintain_order="left").drop(link.columns)
    return runs.select(pl.concat_list(pl.all()).fill_null([])).to_series()


def _filled(values: np.ndarray | None) -> np.ndarray | None:
    """Gaps are bridged by straight lines. Blanks at the end are a shorter signal's padding."""
    if values is None or not (known := np.isfinite(values)).any():
        return None
    if not known.all():
        end = np.flatnonzero(known.any(0))[-1] + 1
        filled = np.zeros((len(values), end), np.float32)
        for channel in np.flatnonzero(known.any(1)):
            filled[channel] = np.interp(np.arange(end), np.flatnonzero(known[channel]), values[channel, known[channel]])
        values = filled
    return values[:, : limits.READINGS // len(values)].clip(-LARGEST, LARGEST)
