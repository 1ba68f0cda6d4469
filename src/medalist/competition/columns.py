"""The columns of the main table and of the side tables, with the user's overrides applied."""

from collections.abc import Collection, Sequence

import polars as pl
from msgspec.structs import replace

from medalist.competition.images import ImageIndex, find_images
from medalist.competition.kinds import infer_columns
from medalist.competition.names import find_name
from medalist.competition.options import Options
from medalist.competition.pixels import find_pixels
from medalist.competition.schema import Column, Kind, Link
from medalist.competition.sides import key_columns
from medalist.errors import InputError


def told_kinds(options: Options, known: list[str]) -> dict[str, Kind]:
    told = {find_name(name, known, "columns", "the tables"): kind for name, kind in options.columns.items()}
    return told | {find_name(name, known, "--ignore", "the tables"): "ignored" for name in options.ignore}


def main_columns(
    train: pl.DataFrame,
    test: pl.DataFrame | None,
    told: dict[str, Kind],
    ids: Sequence[str],
    keys: Collection[str],
    images: ImageIndex,
    categories: Collection[str] = (),
) -> list[Column]:
    """For the columns of `train`, all of which `test` has too."""
    told_pixels = [name for name in train.columns if told.get(name) == "pixel"]
    free = train.select(name for name in train.columns if name in told_pixels or not (name in told or name in ids))
    pixels = find_pixels(free, told_pixels)
    if told_pixels and not pixels:
        raise InputError("columns: the pixel columns do not form a square of values from 0 to 255. List all of them.")
    rest = train.drop(pixels.sources) if pixels else train
    told_images = [name for name in rest.columns if told.get(name) == "image"]
    files = find_images(
        rest.select(name for name in rest.columns if told.get(name, "image") == "image"), images, ids, told_images
    )
    plain = rest.drop([column.name for column in files], strict=False)
    columns = infer_columns(
        plain, test, told=told, row_id=ids[0] if len(ids) == 1 else None, keys=keys, categories=categories
    )
    order = {name: position for position, name in enumerate(train.columns)}
    return sorted([*columns, *files, *filter(None, [pixels])], key=lambda column: order.get(column.name, len(order)))


def side_columns(
    frames: dict[str, pl.DataFrame], links: Sequence[Link], main_name: str, main: list[Column], told: dict[str, Kind]
) -> dict[str, tuple[Column, ...]]:
    """For the one-to-many tables. A key is read as it is at the link's other end."""
    columns = {main_name: tuple(main)}
    for link in links:
        if link.many:
            own = {name: kind for name, kind in told.items() if kind not in {"pixel", "image"}}
            inferred = infer_columns(frames[link.table], told=own, keys=key_columns(links, link.table))
            theirs = {column.name: column for column in columns[link.host]}
            ends = {name: theirs[to_name] for name, to_name in zip(link.columns, link.host_columns, strict=True)}
            if unusable := [end.name for end in ends.values() if end.kind in {"ignored", "image"}]:
                raise InputError(
                    f"{unusable[0]!r} links {link.table}, so it must stay a key. Use forbid_links instead."
                )
            columns[link.table] = tuple(
                replace(ends[column.name], name=column.name, reason="a key") if column.name in ends else column
                for column in inferred
            )
    del columns[main_name]
    return columns
