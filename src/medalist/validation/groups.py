"""Keys whose values are new in test or whose rows are alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.reading import Competition
from medalist.files.expressions import columns_where
from medalist.files.names import sounds_like_key, words
from medalist.validation.dealing import codes
from medalist.validation.likeness import likeness
from medalist.validation.recordings import has_recordings, parts_new_in_test

ID_PARTS = {"first": r"^([^_\-/:.|]+)[_\-/:.|]", "leading": r"^(.+)[_\-/:.|][^_\-/:.|]+$"}
_FEWEST_TEST_ROWS = 10
_UNIT_WORDS = {"patient", "subject", "participant", "speaker", "session", "recording", "user", "customer", "group"}
_UNIT_WORDS |= {"person", "actor", "talker", "volunteer", "performer", "wearer", "individual"}
"""Things that yield several rows each, and of which a hidden test set has others."""
_FEWEST_UNITS, _FEWEST_GROUPS = 5, 20
_FEWEST_RECORDED = 2
"""Recordings of one person are so alike that even two people make better folds than a shuffle."""
_ALIKE, _VERY_ALIKE = 0.25, 0.5
"""The likeness that makes groups of a key, and of a column that is not named as one."""
_COMPARED_ROWS, _COMPARED_COLUMNS = 50_000, 30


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
    if competition.has_real_test and competition.test_count >= _FEWEST_TEST_ROWS:
        found = _new_in_test(competition)
    else:
        found = _alike_in_train(competition)
    found = found or _unit_that_test_lacks(competition) or _unit_in_file_names(competition)
    return found or _rows_answered_together(competition)


def _names_unit(name: str) -> bool:
    parts = set(words(name))
    return bool(parts & _UNIT_WORDS) and parts <= _UNIT_WORDS | {"id", "no", "number", "name", "code"}


def _unit_that_test_lacks(competition: Competition) -> Grouping | None:
    """Hosts name the patient or session of training rows alone so that folds can keep them apart."""
    for cells in competition.train_extras:
        lacking = cells.name not in competition.schema.file_columns
        if not (lacking and _names_unit(cells.name) and (size := cells.n_unique()) <= len(cells) / 2):
            continue
        if size >= _FEWEST_UNITS or (size >= _fewest_units(competition) and _can_be_held_out(cells, competition)):
            return Grouping(cells.name, group_codes(cells), f"only training rows say their {cells.name}")
    return None


def _fewest_units(competition: Competition) -> int:
    return _FEWEST_RECORDED if has_recordings(competition.schema) else _FEWEST_UNITS


def _unit_in_file_names(competition: Competition) -> Grouping | None:
    parts = [each for each in parts_new_in_test(competition) if _can_be_held_out(each.cells, competition)]
    if not parts:
        return None
    column, part, cells, _ = min(parts, key=lambda each: (each.is_doubtful, each.cells.n_unique()))
    reason = (
        f"{part} of the files' names, such as {cells[0]!r}, recurs in train and never in test, as a speaker's would"
    )
    return Grouping(column, group_codes(cells), reason)


def _can_be_held_out(cells: pl.Series, competition: Competition) -> bool:
    """Not if most classes come from one unit each, as where the unit is what is asked for."""
    heads = competition.task.heads
    if not heads[0].classes:
        return True
    rows = pl.DataFrame({"unit": cells, "label": competition.targets[:, 0]})
    if len(heads) > 1 and all(len(head.classes) == 2 for head in heads):
        # Of several labels, each one's absence is found in every unit.
        marked, labels = np.nonzero(competition.targets == 1)
        rows = pl.DataFrame({"unit": cells.gather(marked), "label": labels})
    return bool(rows.select((pl.col("unit").n_unique().over("label") > 1).mean() > 0.5).item())


def _rows_answered_together(competition: Competition) -> Grouping | None:
    """Test may number its groups from the start again, and so seem to share train's."""
    names, main = competition.layout.id_sources, competition.rows.main
    if not competition.layout.grouped or len(names) != 1 or names[0] not in main:
        return None
    cells = main[names[0]][: competition.train_count]
    if cells.n_unique() < _FEWEST_GROUPS:
        return None
    return Grouping(names[0], group_codes(cells), f"the submission has one answer for each {names[0]}")


def _alike_in_train(competition: Competition) -> Grouping | None:
    """The coarsest repeated key whose rows share their target or features far more than chance."""
    count, schema = min(competition.train_count, _COMPARED_ROWS), competition.schema
    main, found = competition.rows.main[:count], []
    targets = [pl.Series(values[:count], nan_to_null=True) for values in competition.targets.T[:_COMPARED_COLUMNS]]
    heads = zip(targets, competition.task.heads, strict=False)
    targets = [cells.cast(pl.String) if head.classes else cells for cells, head in heads]
    features, tokens = schema.names("number", "category"), set(schema.names("category", "id"))
    keys = [
        (key, bool(key.part) or sounds_like_key(key.column) or _names_unit(key.column))
        for key in _possible_keys(competition)
    ]
    keys = sorted((each for each in keys if each[1] or each[0].column in tokens), key=lambda each: not each[1])
    for key, named in keys[:_COMPARED_COLUMNS]:
        cells = key.cells[:count]
        if (size := cells.n_unique()) < (_fewest_units(competition) if _names_unit(key.column) else _FEWEST_GROUPS):
            continue
        groups = group_codes(cells)
        # A few repeats, as of the same row sent twice, do not make a key.
        if groups.max() >= 0.8 * count:
            continue
        others = [main[name] for name in features[:_COMPARED_COLUMNS] if name != key.column]
        shares = [float(each.mean()) if len(each := likeness(groups, part)) else 0 for part in (targets, others)]
        if max(shares) > _ALIKE if named else min(shares) > _VERY_ALIKE:
            found.append((not named, size, key.column, key.part, "target" if shares[0] > _ALIKE else "features", key))
    if not found:
        return None
    *_, what, key = min(found, key=lambda each: each[:4])
    reason = f"training rows with the same {key.part}{key.column} share their {what} far more than chance"
    return Grouping(key.column, group_codes(key.cells[: competition.train_count]), reason)


def _new_in_test(competition: Competition) -> Grouping | None:
    """The key that test holds far more new values of than a random split would."""
    count = competition.train_count
    keys = _possible_keys(competition)
    if not keys:
        return None
    frame = pl.DataFrame({str(position): key.cells for position, key in enumerate(keys)})
    train, test = pl.all().head(count).drop_nulls(), pl.all().slice(count).drop_nulls()
    distinct, filled = (frame.select(measure).row(0) for measure in (train.n_unique(), train.len()))
    is_text = [key.cells.dtype == pl.String for key in keys]
    recorded = has_recordings(competition.schema)
    fewest = [2 if is_text[at] or (recorded and _names_unit(key.column)) else 10 for at, key in enumerate(keys)]
    usable = [filled[at] >= 0.5 * count and distinct[at] >= fewest[at] for at in range(len(keys))]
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
        for part, pattern in ID_PARTS.items():
            cells = main[name].str.extract(pattern)
            if not cells.has_nulls():
                keys.append(_Key(name, f"{part} part of ", cells))
    return keys
