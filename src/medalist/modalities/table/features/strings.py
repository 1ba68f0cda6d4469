"""The parts of structured strings: `B/0/P`, `0013_01`, `C85`, or an address that begins with its town."""

import re

import polars as pl
from msgspec import Struct

SEPARATORS = "/_-|:, "
MOST_PARTS = 5
LONGEST_STRUCTURED = 60
SAMPLED_ROWS = 20_000


class Part(Struct, frozen=True):
    column: str
    title: str
    pattern: str
    """A regular expression whose first group is the part."""
    as_number: bool
    as_key: bool

    @property
    def name(self) -> str:
        return f"{self.column} ({self.title})"


def learn_parts(column: pl.Series, is_id: bool) -> list[Part]:
    values = column.drop_nulls()
    values = values.sample(min(len(values), SAMPLED_ROWS), seed=0)
    distinct = values.n_unique()
    if distinct < 8 or (values.str.len_chars() > LONGEST_STRUCTURED).sum() > len(values) / 2:
        return []
    patterns = _separated(values)
    if not patterns and not is_id and values.cast(pl.Float64, strict=False).has_nulls():
        patterns = _loose(values, distinct)
    parts = []
    for title, pattern in patterns.items():
        found = values.str.extract(pattern).drop_nulls()
        levels = found.n_unique()
        if len(found) < 0.3 * len(values) or levels < 2:
            continue
        numeric = found.cast(pl.Float64, strict=False).null_count() < 0.02 * len(found)
        repeats = levels < 0.9 * distinct and found.is_duplicated().sum() > 0.25 * len(found)
        # The serial number in an id tells only the order of the rows.
        as_number = numeric and not (is_id and levels > 50)
        if as_number or repeats:
            parts.append(Part(column.name, title, pattern, as_number, repeats and not (as_number and levels <= 50)))
    return parts


def _separated(values: pl.Series) -> dict[str, str]:
    for separator in SEPARATORS:
        counts = values.str.count_matches(separator, literal=True)
        usual = counts.mode().sort()[0]
        if 0 < usual < MOST_PARTS and (counts == usual).sum() > 0.9 * len(values):
            mark = re.escape(separator) if separator != " " else separator
            return {f"part {at + 1}": f"^(?:[^{mark}]*{mark}){{{at}}} *([^{mark}]+)" for at in range(usual + 1)} | (
                {"first word of part 2": r", *([^ ]+) "} if separator == "," else {}
            )
    return {}


def _loose(values: pl.Series, distinct: int) -> dict[str, str]:
    patterns = {"first number": r"([0-9]+(?:\.[0-9]+)?)"}
    if values.str.contains(r"[\s0-9]").sum() > len(values) / 2:
        return patterns | {"first word": r"^(\p{L}+)"}
    # Without spaces, a hierarchy such as an address shows as prefixes that many values share.
    levels_before = 1
    for length in range(1, 12):
        levels = values.str.head(length).n_unique()
        if 3 * levels_before <= levels <= distinct / 2:
            patterns[f"first {length}"], levels_before = f"^(.{{1,{length}}})", levels
    return patterns
