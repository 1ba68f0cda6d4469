"""What each column's values look like, from a bounded sample that does not depend on the rows' order."""

import polars as pl
from msgspec import Struct

from medalist.files.dates import BARE_YEAR, is_date
from medalist.files.expressions import distinct_values
from medalist.files.numbers import is_missing, is_spelt_number

SAMPLED_VALUES = 400
_FEWEST_FULL_DATES = 0.2
# A wide table shares these among its columns.
_SAMPLED_IN_ALL, _FEWEST_SAMPLED = 200_000, 50


class Profile(Struct, frozen=True):
    """The floats are shares of, or means over, the distinct values other than marks of a missing one."""

    filled: int
    distinct: int
    number: float = 0
    spelt: float = 0
    """Numbers, in any spelling."""
    integer: float = 0
    padded: float = 0
    """Digits after a leading zero, or too many for a number to hold."""
    date: float = 0
    boolean: float = 0
    colour: float = 0
    token: float = 0
    """Letters and digits with no space, as generated keys are."""
    spaced: float = 0
    unspaced_script: float = 0
    length: float = 0


def profile_columns(frame: pl.DataFrame) -> dict[str, Profile]:
    if not frame.width:
        return {}
    distinct = distinct_values(frame)
    sizes = distinct["value"].list.len()
    value = pl.col("value")
    sampled = min(max(_SAMPLED_IN_ALL // frame.width, _FEWEST_SAMPLED), SAMPLED_VALUES)
    sample = (
        distinct.with_columns(step=sizes // sampled + 1)
        .explode("value")
        .filter(value.hash(0) % pl.col("step") == 0)
        .filter(~is_missing(value))
        .with_columns(value.str.head(200), length=value.str.len_chars(), number=value.cast(pl.Float64, strict=False))
    )
    is_number = pl.col("number").is_not_null()
    traits = {
        "number": is_number,
        "spelt": is_number | is_spelt_number(value.str.head(40)),
        "integer": (pl.col("number") % 1 == 0).fill_null(False),
        "padded": value.str.contains(r"^(?:0[0-9]+|[0-9]{16,})$"),
        "date": is_date(value),
        "year": value.str.contains(BARE_YEAR),
        "boolean": value.str.to_lowercase().is_in(["true", "false"]),
        "colour": value.str.contains(r"^#(?:[0-9a-fA-F]{6}|[0-9a-fA-F]{8}|[a-fA-F0-9]{3})$"),
        "token": value.str.contains(r"^[A-Za-z0-9_=+\-]*[0-9][A-Za-z0-9_=+\-]*$"),
        "spaced": value.str.contains(" ", literal=True),
        "unspaced_script": value.str.contains(r"[\x{0e00}-\x{0eff}\x{3040}-\x{9fff}\x{ac00}-\x{d7af}]"),
        "length": pl.col("length"),
    }
    means = sample.select("column", **traits).group_by("column").mean()
    # Among dates, a bare year is a date of which less is known.
    means = means.with_columns(pl.col("date") + pl.col("year") * (pl.col("date") >= _FEWEST_FULL_DATES)).drop("year")
    shares = {row.pop("column"): row for row in means.iter_rows(named=True)}
    blanks = frame.null_count().row(0)
    return {
        name: Profile(len(frame) - blank, size, **shares.get(name, {}))
        for name, blank, size in zip(frame.columns, blanks, sizes, strict=True)
    }
