"""Colours, one a row or a palette in a side table: their statistics, the dominant one, contrast and cluster shares."""

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Rows
from medalist.features.feature import Feature
from medalist.features.linked.members import Members, gather
from medalist.features.linked.roles import find_channels, find_share, sampled_members, share_weights
from medalist.features.linked.routes import Route, learn_routes
from medalist.features.view import Source
from medalist.modalities.table.features.colour_spaces import NO_COLOUR, coordinates, lab, pack

CLUSTERS = 16
CLUSTERING_STEPS = 12
MOST_CLUSTERED_COLOURS = 4000


class Palette(Struct, frozen=True):
    route: Route
    columns: tuple[str, ...]
    """One of hex codes, or red, green and blue."""
    share: str | None
    centres: np.ndarray
    """(clusters, 3), in Lab."""


State = list[Palette]


def build(source: Source) -> tuple[State, list[Feature]]:
    state = []
    for route in (Route(), *learn_routes(source)):
        written = [(column.name,) for column in route.columns(source.schema, "colour")]
        for columns in (*written, *find_channels(route, source)):
            packed = _packed(route.frame(source.rows), columns, sampled_members(route, source))
            if len(packed := packed[packed != NO_COLOUR]):
                centres = _cluster(packed[:: 1 + len(packed) // MOST_CLUSTERED_COLOURS], source.seed)
                state.append(Palette(route, columns, find_share(route, source), centres))
    return state, transform(state, source.rows)


def transform(state: State, rows: Rows) -> list[Feature]:
    features = []
    for palette in state:
        route, members, frame = palette.route, gather(palette.route, rows), palette.route.frame(rows)
        distinct, which = np.unique(_packed(frame, palette.columns, members), return_inverse=True)
        if route.hops:
            weights = share_weights(palette.share, members, frame) * (distinct != NO_COLOUR)[which]
            figures = _describe(members, distinct, which, weights, palette.centres)
        else:
            figures = {name: values[which] for name, values in coordinates(distinct).items()}
        sources = (route.table,) if route.hops else palette.columns
        features += members.features(route.title("/".join(palette.columns)), sources, figures)
    return features


def _describe(
    members: Members, distinct: np.ndarray, which: np.ndarray, weights: np.ndarray, centres: np.ndarray
) -> dict[str, np.ndarray]:
    """`which` gives each member's place among the `distinct` colours."""
    figures = {}
    heaviest = np.flatnonzero(weights == members.most(weights)[members.owner])
    dominant = members._replace(owner=members.owner[heaviest])
    for name, axis in coordinates(distinct).items():
        values = axis[which]
        figures[f"mean {name}"] = members.mean(values, weights)
        figures[f"spread of {name}"] = members.spread(values, weights)
        if name in {"L", "a", "b"}:
            figures[f"dominant {name}"] = dominant.last(values[heaviest])
            figures[f"range of {name}"] = members.most(values) - members.least(values)
    figures["contrast"] = np.sqrt(sum(figures[f"spread of {name}"] ** 2 for name in "Lab"))
    cells = members.owner * len(centres) + _nearest(lab(distinct), centres)[which]
    masses = np.bincount(cells, weights, len(members.counts) * len(centres)).reshape(-1, len(centres))
    total = members.total(weights)
    shares = masses.T / np.where(total > 0, total, np.nan)
    return figures | {f"share of cluster {at + 1}": share for at, share in enumerate(shares)}


def _packed(frame: pl.DataFrame, columns: tuple[str, ...], members: Members) -> np.ndarray:
    return pack([frame[name].gather(members.position) for name in columns])


def _cluster(packed: np.ndarray, seed: int) -> np.ndarray:
    """k-means by Lloyd's steps, since importing scikit-learn would cost more than the whole table."""
    distinct, counts = np.unique(packed, return_counts=True)
    points, size = lab(distinct), min(CLUSTERS, len(distinct))
    centres = np.random.default_rng(seed).choice(points, size, replace=False, p=counts / counts.sum())
    for _ in range(CLUSTERING_STEPS):
        nearest = _nearest(points, centres)
        for cluster in np.unique(nearest):
            centres[cluster] = np.average(points[nearest == cluster], 0, counts[nearest == cluster])
    return centres


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin([((points - centre) ** 2).sum(1, dtype=np.float32) for centre in centres], axis=0)
