"""Keys whose values are new in test, and rows that are copies of one another."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.expressions import columns_where
from medalist.competition.reading import Competition
from medalist.validation.dealing import codes, codes_by_appearance

_FEWEST_TEST_ROWS = 10


class _Key(NamedTuple):
    column: str
    part: str
    """Which part of the column it is, as the reason words it; empty for all of it."""
    cells: pl.Series


@dataclass(frozen=True)
class Grouping:
    column: str
    groups: np.ndarray
    reason: str


def group_codes(cells: pl.Series) -> np.ndarray:
    """A code for each value. Each blank is a group of its own."""
    if cells.dtype == pl.String:
        # Far quicker to rank than the text.
        cells = cells.cast(pl.Enum(cells.drop_nulls().unique().sort())).to_physical()
    ranks = cells.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return codes(np.where(ranks == 0, -1 - np.arange(len(ranks)), ranks))


def whole_number_columns(frame: pl.DataFrame, numbers: list[str]) -> list[str]:
    return columns_where(frame, (pl.col(numbers) % 1 == 0).all())


def find_grouping(competition: Competition) -> Grouping | None:
    """The key that test holds far more new values of than a random split would."""
    if competition.test_count < _FEWEST_TEST_ROWS:
        return None
    count = competition.train_count
    keys = _possible_keys(competition)
    if not keys:
        return None
    frame = pl.DataFrame({str(position): key.cells for position, key in enumerate(keys)})
    train, test = pl.all().head(count).drop_nulls(), pl.all().slice(count).drop_nulls()
    distinct, filled = (frame.select(measure).row(0) for measure in (train.n_unique(), train.len()))
    is_text = [key.cells.dtype == pl.String for key in keys]
    usable = [filled[at] >= 0.5 * count and distinct[at] >= (2 if is_text[at] else 10) for at in range(len(keys))]
    # A share of train lacks values that train has, but test is whole: the share's own values can be sought in it.
    directions = [("training", count, test, train)] * (competition.share.fraction < 1)
    # A model knows only the share, so values that it lacks are new to the model all the same.
    if not (directions and competition.share.glance):
        directions.append(("test", competition.test_count, train, test))
    for half, rows, known, sought in directions:
        found = {at: shares for at, shares in _newer_than_chance(frame, known, sought, rows) if usable[at]}
        if not found:
            continue
        newest = max(new for new, _ in found.values())
        # Of keys that are as new, the coarsest keeps the finer ones together too.
        at = min(
            (at for at, (new, _) in found.items() if new > newest - 0.02),
            key=lambda at: (not is_text[at], distinct[at], keys[at].column),
        )
        new, expected = found[at]
        column, part, cells = keys[at]
        value = f"a new {part}{column}" if half == "test" else f"a {part}{column} that test lacks"
        reason = f"{new:.0%} of {half} rows have {value}, where a random split would give {expected:.0%}"
        return Grouping(column, group_codes(cells[:count]), reason)
    return None


def _newer_than_chance(
    frame: pl.DataFrame, known: pl.Expr, sought: pl.Expr, rows: int
) -> Iterator[tuple[int, tuple[float, float]]]:
    """A column's position, with the share of the `sought` rows that is new and what chance would give."""
    # After a random split, a row is new about as often as a row of the other half is the only one with its value.
    alone, unseen = known.is_unique().mean(), sought.is_in(known.implode()).not_().mean()
    for at, (expected, new) in enumerate(zip(frame.select(alone).row(0), frame.select(unseen).row(0), strict=True)):
        if new is None or expected is None:
            continue
        noise = 3 * np.sqrt(expected * (1 - expected) / rows)
        if new - expected > max(0.5 * (1 - expected), 0.1, noise):
            yield at, (new, expected)


def _possible_keys(competition: Competition) -> list[_Key]:
    main, schema = competition.rows.main, competition.schema
    keys = [_Key(name, "", main[name]) for name in schema.names("category", "id", "text", "datetime")]
    keys += [_Key(name, "", main[name]) for name in whole_number_columns(main, schema.names("number"))]
    for name in schema.names("id"):
        for part, pattern in (("first", r"^([^_\-/:.|]+)[_\-/:.|]"), ("leading", r"^(.+)[_\-/:.|][^_\-/:.|]+$")):
            cells = main[name].str.extract(pattern)
            if not cells.has_nulls():
                keys.append(_Key(name, f"{part} part of ", cells))
    return keys


def row_hashes(competition: Competition) -> np.ndarray:
    """Equal for rows with equal features."""
    main, schema = competition.rows.main, competition.schema
    keys = {name for link in schema.links if link.many and link.host == schema.main_table for name in link.host_columns}
    names = [
        column.name for column in schema.columns if column.kind not in {"id", "ignored", "pixel"} or column.name in keys
    ]
    hashes = main.select(names).hash_rows().to_numpy() if names else np.zeros(len(main), np.uint64)
    for name in schema.names("pixel"):
        hashes = hashes ^ np.array([hash(picture.tobytes()) for picture in main[name].to_numpy()]).view(np.uint64)
    return hashes


def duplicate_groups(competition: Competition) -> np.ndarray | None:
    """Codes that are equal for training rows with equal features, unless test repeats train's rows as often."""
    hashes, count = row_hashes(competition), competition.train_count
    groups = codes_by_appearance(hashes[:count])
    sizes = np.bincount(groups)
    repeated = np.mean(sizes[groups] > 1)
    if competition.test_count:
        mirrors_test = np.isin(hashes[count:], hashes[:count]).mean() <= 0.5 * repeated
    else:
        # In a table of a few small categories, equal rows are chance and not copies.
        mirrors_test = len(sizes) > 0.2 * count
    return groups if repeated and mirrors_test and len(sizes) >= 10 else None
