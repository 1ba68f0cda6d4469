"""Which side rows belong to each main row.

Main rows with the same key form a group, so statistics are made once a group and joined afterwards. Members are in
a fixed order and summed one by one, which makes a row's figures the same to the bit whatever rows come with it.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.schema import Rows
from medalist.features.feature import FLOAT32_LIMIT, Feature
from medalist.features.linked.routes import Hop, Route, on_scale_of
from medalist.features.memory import remembered
from medalist.features.ragged import spans


class Members(NamedTuple):
    group: np.ndarray
    """For each main row. Groups are numbered as they first appear."""
    owner: np.ndarray
    """For each member, its group; ascending."""
    position: np.ndarray
    """For each member, its row of the side table."""
    counts: np.ndarray
    """For each group, how many side rows reach it, those before the route's window included."""

    def head(self, rows: int) -> Members:
        """Those of the first `rows` main rows."""
        groups = int(self.group[:rows].max()) + 1
        end = np.searchsorted(self.owner, groups)
        return Members(self.group[:rows], self.owner[:end], self.position[:end], self.counts[:groups])

    def values(self, column: pl.Series) -> np.ndarray:
        return column.gather(self.position).to_physical().cast(pl.Float64).to_numpy()

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, np.where(np.isnan(values), 0, values), len(self.counts))

    def mean(self, values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        mass = self.total(~np.isnan(values) * weights)
        return self.total(values * weights) / np.where(mass > 0, mass, np.nan)

    def spread(self, values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        return np.sqrt(self.mean((values - self.mean(values, weights)[self.owner]) ** 2, weights))

    def least(self, values: np.ndarray) -> np.ndarray:
        result, firsts = np.full(len(self.counts), np.nan), np.flatnonzero(np.diff(self.owner, prepend=-1))
        result[self.owner[firsts]] = np.fmin.reduceat(values, firsts)
        return result

    def most(self, values: np.ndarray) -> np.ndarray:
        return -self.least(-values)

    def last(self, values: np.ndarray) -> np.ndarray:
        result, lasts = np.full(len(self.counts), np.nan), np.flatnonzero(np.diff(self.owner, append=-1))
        result[self.owner[lasts]] = values[lasts]
        return result

    def features(self, title: str, sources: tuple[str, ...], by_group: dict[str, np.ndarray]) -> list[Feature]:
        bounded = {name: values.clip(-FLOAT32_LIMIT, FLOAT32_LIMIT) for name, values in by_group.items()}
        return [
            Feature(f"{title}: {name}", sources, values.astype(np.float32)[self.group])
            for name, values in bounded.items()
        ]


def gather(route: Route, rows: Rows) -> Members:
    return remembered(route, lambda: _gather(route, rows))


def _gather(route: Route, rows: Rows) -> Members:
    each = np.arange(len(rows.main))
    if not route.hops:
        return Members(each, each, each, np.ones_like(each))
    keys = _keys(rows.main, route.hops[0].host_columns)
    heads = keys.unique(maintain_order=True).with_row_index("owner")
    group = each
    if len(heads) < len(keys):
        group = keys.join(heads, keys.columns, nulls_equal=True, maintain_order="left")["owner"].to_numpy()
    main_time = rows.main[route.time] if route.time else None
    pairs = _follow(heads, route.hops, rows, main_time)
    owner, position = pairs["owner"].to_numpy().astype(np.int64), pairs["position"].to_numpy()
    if main_time is None:
        return Members(group, owner, position, np.bincount(owner, minlength=len(heads)))
    times = np.concatenate([pairs["time"].to_numpy(), _latest([main_time]).to_numpy()])
    distinct, ranks = np.unique(times, return_inverse=True)
    ordered, floor = owner * len(distinct) + ranks[: len(owner)], group.astype(np.int64) * len(distinct)
    ends = np.searchsorted(ordered, floor + ranks[len(owner) :], "right")
    counts = ends - np.searchsorted(ordered, floor)
    read = counts.clip(max=route.window)
    _, chosen = spans(ends - read, read)
    return Members(each, np.repeat(each, read), position[chosen], counts)


def _follow(heads: pl.DataFrame, hops: tuple[Hop, ...], rows: Rows, main_time: pl.Series | None) -> pl.DataFrame:
    """The owner, position and time of the last table's rows, from the owner and key of each of `heads`."""
    side = rows.sides[hops[0].table]
    keys = _keys(side, hops[0].columns)
    pairs = keys.with_row_index("position").join(heads, keys.columns)
    if main_time is not None:
        dates = [on_scale_of(main_time, side[name]).gather(pairs["position"]) for name in hops[0].dates]
        earlier = pairs["time"] if "time" in pairs.columns else pl.repeat(-np.inf, len(pairs), eager=True)
        pairs = pairs.with_columns(time=_latest([earlier, *dates]))
    order = [name for name in ("owner", "time", "position") if name in pairs.columns]
    pairs = pairs.select(order).sort(order)
    if len(hops) == 1:
        return pairs
    onward = _keys(side, hops[1].host_columns)[pairs["position"]]
    heads = pairs.drop("position").hstack(onward).unique(["owner", *onward.columns], keep="first")
    return _follow(heads, hops[1:], rows, main_time)


def _keys(frame: pl.DataFrame, columns: tuple[str, ...]) -> pl.DataFrame:
    return pl.DataFrame({str(at): frame[name] for at, name in enumerate(columns)})


def _latest(times: list[pl.Series]) -> pl.Series:
    """What has no date comes before everything."""
    numbers = {str(at): time.to_physical().cast(pl.Float64, strict=False) for at, time in enumerate(times)}
    return pl.DataFrame(numbers).max_horizontal().fill_null(-np.inf)
