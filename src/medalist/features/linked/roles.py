"""Tells, by their values, which numbers of a table are shares and which are the channels of a colour."""

import re
from itertools import groupby

import numpy as np
import polars as pl

from medalist.features.linked.members import Members, gather
from medalist.features.linked.routes import Route
from medalist.features.view import Source

SAMPLED_ROWS = 5000
CHANNEL_HINT = re.compile(r"(?i)(?<![a-z])(r|g|b|red|green|blue)(?![a-z])")


def sampled_members(route: Route, source: Source) -> Members:
    return gather(route, source.rows).head(min(source.known_count, SAMPLED_ROWS))


def find_share(route: Route, source: Source) -> str | None:
    """The column that adds up to about 1, or 100, for nearly every main row."""
    members, frame = sampled_members(route, source), route.frame(source.rows)
    several = members.counts > 1
    for column in route.columns(source.schema, "number") if several.any() else ():
        values = members.values(frame[column.name])
        if (values < 0).any() or np.isin(values, (0, 1)).all():
            continue
        if any(np.isclose(members.total(values)[several], whole, rtol=0.1).mean() > 0.8 for whole in (1, 100)):
            return column.name
    return None


def share_weights(share: str | None, members: Members, frame: pl.DataFrame) -> np.ndarray:
    return np.nan_to_num(members.values(frame[share])).clip(0) if share else np.ones(len(members.owner))


def find_channels(route: Route, source: Source) -> list[tuple[str, ...]]:
    """Runs of three adjacent columns of bytes, or four with an opacity, each as red, green and blue."""
    names, frame = [column.name for column in route.columns(source.schema, "number")], route.frame(source.rows)
    if len(names) < 3:
        return []
    members = sampled_members(route, source)
    sample = frame[names][members.position].to_numpy()
    whole = ((sample == sample.round().clip(0, 255)) | np.isnan(sample)).all(0)
    bytes_ = dict(zip(names, whole & (sample > 160).any(0) & (sample < 96).any(0), strict=True))
    runs = [list(run) for is_byte, run in groupby(names, bytes_.get) if is_byte]
    return [channels for run in runs if len(run) >= 3 and (channels := _in_order(run))]


def _in_order(run: list[str]) -> tuple[str, ...]:
    hinted = {hint[1][0].lower(): name for name in reversed(run) if (hint := CHANNEL_HINT.search(name))}
    if len(hinted) == 3:
        return tuple(hinted[letter] for letter in "rgb")
    return tuple(run[:3]) if len(run) <= 4 else ()
