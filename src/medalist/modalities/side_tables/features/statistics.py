"""How many side rows each row has, and the statistics of their numbers and dates."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import FLOAT32_LIMIT, Feature
from medalist.features.linked.members import Members, gather
from medalist.features.linked.roles import find_channels, find_share, share_weights
from medalist.features.linked.routes import Route, learn_routes
from medalist.features.view import Source

MICROSECONDS_A_DAY = 86_400e6


class Side(Struct, frozen=True):
    route: Route
    numbers: list[str]
    dates: list[str]
    share: str | None


State = list[Side]


def build(source: Source) -> tuple[State, list[Feature]]:
    state = []
    for route in learn_routes(source):
        channels = {name for colour in find_channels(route, source) for name in colour}
        numbers = [column.name for column in route.columns(source.schema, "number") if column.name not in channels]
        dates = [column.name for column in route.columns(source.schema, "datetime")]
        state.append(Side(route, numbers, dates, find_share(route, source)))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for side in state:
        route, members, frame = side.route, gather(side.route, rows), side.route.frame(rows)
        weights = share_weights(side.share, members, frame)
        figures = {route.table: {"rows": members.counts}}
        for name in side.numbers:
            values = members.values(frame[name]).clip(-FLOAT32_LIMIT, FLOAT32_LIMIT)
            own = _of_shares(members, values) if name == side.share else _of_numbers(members, values, weights)
            figures[route.title(name)] = own | ({"latest": members.last(values)} if route.time else {})
        for name in side.dates:
            days = members.values(frame[name])
            if route.time and rows.main[route.time].dtype == pl.Datetime:
                days = days - rows.main[route.time].to_physical().to_numpy()[members.owner]
            first, last = members.least(days) / MICROSECONDS_A_DAY, members.most(days) / MICROSECONDS_A_DAY
            figures[route.title(name)] = {"first": first, "last": last, "days covered": last - first}
        for title, by_group in figures.items():
            features += members.features(title, (route.table,), by_group)
    return features


def _of_numbers(members: Members, values: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "mean": members.mean(values, weights),
        "spread": members.spread(values, weights),
        "least": members.least(values),
        "most": members.most(values),
        "total": members.total(values),
    }


def _of_shares(members: Members, shares: np.ndarray) -> dict[str, np.ndarray]:
    parts = shares.clip(0) / members.total(shares.clip(0)).clip(1e-12)[members.owner]
    entropy = members.mean(-np.log(parts.clip(1e-12)), np.nan_to_num(parts))
    return {"least": members.least(shares), "most": members.most(shares), "entropy": entropy}
