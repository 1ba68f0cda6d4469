"""Each column's kind, from its values."""

import re
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from medalist.competition.columns.spelling import MOSTLY
from medalist.competition.schema import Column, Kind
from medalist.files.expressions import columns_where
from medalist.files.names import TIME_WORDS, sounds_like_key, words
from medalist.files.numbers import number_columns
from medalist.files.numeric_dates import SMALLEST_DATE, date_evidence
from medalist.files.profile import Profile, profile_columns

_FEW_VALUES = 50
_MOST_KNOWN_PHRASES = 0.1
_KINDS_OF_THING = ("class", "type", "group", "category", "kind", "dept", "department")
# YYYYMM, less a few zeros for missing dates.
_SHORTEST_DATES = 4


def infer_columns(
    train: pl.DataFrame,
    test: pl.DataFrame | None = None,
    *,
    told: Mapping[str, Kind],
    row_id: str | None = None,
    keys: Collection[str] = (),
    categories: Collection[str] = (),
) -> list[Column]:
    """`row_id` is the submission's key, and `keys` are the columns that link tables or group rows.

    `categories` are those that a frame or a Parquet file stores as such.
    """
    profiles = profile_columns(train)
    integers = [name for name, profile in profiles.items() if profile.integer == 1]
    codes = _integer_codes(train, test, integers) | _numeric_dates(train, profiles)
    columns = []
    for name, profile in profiles.items():
        kind, reason = codes.get(name) or _by_values(profile)
        unique = profile.distinct == profile.filled
        if (
            kind == "category"
            and name not in keys
            and test is not None
            and _holds_new_phrases(train[name], test[name], profile)
        ):
            kind, reason = "text", "phrases that are new in test"
        if kind != "datetime" and _is_saved_index(name, profiles):
            kind, reason = "ignored", "the row index that pandas or R saved"
        elif name in categories and kind in {"number", "text", "id"}:
            kind, reason = "category", "stored as a category"
        if name in told:
            kind, reason = told[name], "as told"
        elif name == row_id and kind != "datetime" and not (kind == "text" and profile.spaced > 0.5):
            kind, reason = "id", "identifies the submission's rows"
        elif name in keys and kind in {"number", "ignored"}:
            kind, reason = "id" if unique else "category", "a key"
        coded = kind in {"category", "id"} and (profile.integer > 0 or name in keys)
        columns.append(
            Column(name, kind, reason, form="boolean" if profile.boolean == 1 else "code" if coded else "plain")
        )
    return columns


def _holds_new_phrases(train: pl.Series, test: pl.Series, profile: Profile) -> bool:
    """As a category, such a column would say nothing of the test rows."""
    if profile.spaced < 0.3 or profile.distinct <= _FEW_VALUES or test.count() < _FEW_VALUES:
        return False
    known = test.drop_nulls().cast(pl.String).is_in(train.cast(pl.String).unique().implode())
    return bool(known.sum() < _MOST_KNOWN_PHRASES * len(known))


def _is_saved_index(name: str, profiles: dict[str, Profile]) -> bool:
    profile = profiles[name]
    # A file with no header has a second numbered column too.
    unnamed = re.fullmatch(r"Unnamed: 0(?:\.\d+)*", name) or (name == "column_1" and "column_2" not in profiles)
    reset = name in {"index", "level_0"} and profile.distinct == profile.filled > _FEW_VALUES
    return name.startswith("__index_level_") or (profile.integer == 1 and bool(unnamed or reset))


def _numeric_dates(train: pl.DataFrame, profiles: dict[str, Profile]) -> dict[str, tuple[Kind, str]]:
    names = [
        name
        for name, profile in profiles.items()
        if profile.number >= MOSTLY
        and profile.length >= _SHORTEST_DATES
        and (profile.integer == 1 or profile.length > 9)
    ]
    numbers = train.select(pl.col(names).cast(pl.Float64, strict=False))
    large = number_columns(numbers.select(columns_where(numbers, pl.all().max() >= SMALLEST_DATE)))
    reasons = {column.name: date_evidence(column.name, np.unique(column.drop_nulls().to_numpy())) for column in large}
    return {name: ("datetime", reason) for name, reason in reasons.items() if reason}


def _by_values(profile: Profile) -> tuple[Kind, str]:
    distinct, variety = profile.distinct, profile.distinct / max(profile.filled, 1)
    if not profile.length:
        return "ignored", "blank in every training row"
    if profile.date >= MOSTLY:
        return "datetime", "dates"
    if profile.colour >= MOSTLY:
        return "colour", "hex colours"
    if profile.number >= MOSTLY and not (profile.padded > 0.02 and profile.integer >= MOSTLY):
        return "number", "numbers"
    if profile.token >= 0.95 and variety > 0.99 and distinct > _FEW_VALUES and profile.length <= 80:
        return "id", "a different token in every row"
    is_prose = profile.spaced >= 0.3 or (profile.unspaced_script >= 0.5 and profile.length >= 5)
    if is_prose and distinct <= _FEW_VALUES:
        if profile.length >= 60 or (variety > 0.5 and profile.length >= 12):
            return "text", "phrases that seldom repeat"
    elif is_prose and (variety > 0.2 or profile.length >= 30 or (profile.unspaced_script >= 0.5 and variety > 0.1)):
        return "text", f"{distinct:,} different phrases"
    elif (
        distinct > _FEW_VALUES and variety > 0.5 and (profile.length >= 25 or (variety > 0.9 and profile.length >= 12))
    ):
        return "text", "long strings that seldom repeat"
    mixed = f", {1 - profile.number:.0%} of them not numbers" if 0.5 <= profile.number < MOSTLY else ""
    return "category", f"{distinct:,} different values{mixed}"


def _integer_codes(train: pl.DataFrame, test: pl.DataFrame | None, names: list[str]) -> dict[str, tuple[Kind, str]]:
    """The integer columns that name things rather than measure them."""
    codes: dict[str, tuple[Kind, str]] = {}
    arbitrary = []
    for column in number_columns(train.select(pl.col(names))):
        name = column.name
        values, counts = np.unique(column.drop_nulls().to_numpy(), return_counts=True)
        rows = counts.sum()
        if len(values) < 3 or values[0] < -1:
            continue
        if len(values) == rows == len(train):
            counts_rows = rows > _FEW_VALUES and values[0] <= 1 and values[-1] - values[0] == rows - 1
            if sounds_like_key(name) or (counts_rows and not TIME_WORDS.intersection(words(name))):
                codes[name] = "id", "a different whole number in every row"
        elif sounds_like_key(name):
            codes[name] = "category", "whole numbers under a key's name"
        elif name.lower().endswith(_KINDS_OF_THING) and 3 < len(values) < min(values[-1] - values[0], rows / 5):
            codes[name] = "category", "whole numbers with gaps, under the name of a kind of thing"
        elif test is not None and rows >= 1.5 * len(values) and _is_new_in_test(values, test[name]):
            codes[name] = "category", "whole numbers that repeat, and are all new in test"
        elif _is_arbitrary(values, counts):
            arbitrary.append(name)
            if values[0] >= 10_000 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}") and not _is_day(values):
                codes[name] = "category", "repeated whole numbers of one length"
    # One such column may be a quantity of some group, such as a town's population. A table full of them is coded.
    if len(arbitrary) >= max(2, 0.4 * train.width):
        codes |= dict.fromkeys(arbitrary, ("category", "large whole numbers that repeat as codes do"))
    return codes


def _is_arbitrary(values: np.ndarray, counts: np.ndarray) -> bool:
    """Large, much repeated and seldom round, with neighbouring values no guide to how often one occurs."""
    if counts.sum() < 3 * len(values) or np.median(values) < 3000 or np.mean(values % 5 == 0) > 0.45:
        return False
    roughness = np.mean(np.diff(counts) ** 2 / (counts[1:] + counts[:-1]))
    sparse = values[-1] - values[0] > 20 * len(values) and counts.sum() > 10 * len(values)
    return bool(roughness > 3 or sparse)


def _is_day(values: np.ndarray) -> bool:
    """Written as YYYYMM or YYYYMMDD."""
    months = values // 100 if values[0] > 1e7 else values
    return bool(((months > 190000) & (months < 210000) & (months % 100 >= 1) & (months % 100 <= 12)).all())


def _is_new_in_test(values: np.ndarray, test: pl.Series) -> bool:
    if values[-1] - values[0] < len(values):
        return False
    others = test.cast(pl.Float64, strict=False).drop_nulls().unique().to_numpy()
    interleaved = (others > values[0]) & (others < values[-1])
    return len(others) >= 10 and interleaved.mean() > 0.5 and not np.isin(others, values).any()
