"""Numbers as people write them."""

import polars as pl

from medalist.errors import InputError
from medalist.files.expressions import applied, by_distinct
from medalist.files.formats import Spelling

MISSING = ["na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "nil", "missing", "\\n"]
MISSING += ["-", "--", "–", "—", "?", ".", "#n/a", "#value!", "#div/0!", "#num!", "#ref!"]
_SIGNS = "$€£¥₩￥円원"
_SPELT_NUMBER = (
    rf"^[-+−(]?[{_SIGNS}]?\s?[-−]?"
    r"(?:[0-9]{1,3}(?:[,.'’\s][0-9]{3})+|[0-9]{1,2}(?:,[0-9]{2})+,[0-9]{3}|[0-9]+)(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?"
    rf"\s?[%{_SIGNS}]?[)-]?$"
)
_COMMA_GROUPS = r"^-?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?$"
_POINT_GROUPS = r"^-?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]+)?$"
_ONE_GROUP = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def is_missing(cells: pl.Expr) -> pl.Expr:
    return cells.str.to_lowercase().is_in(MISSING)


def as_number(cells: pl.Expr) -> pl.Expr:
    """Plainly written cells as finite numbers; all others as null."""
    numbers = cells.cast(pl.Float64, strict=False)
    return pl.when(numbers.is_finite()).then(numbers).name.keep()


def number_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """`as_number` of every column, each parsed once."""
    return frame.cast(pl.Float64, strict=False).select(as_number(pl.all()))


def as_key(cells: pl.Expr) -> pl.Expr:
    """Text that is equal for 7 and 7.0."""
    return cells.cast(pl.String).str.replace(r"^(-?[0-9]+)\.0+$", "$1")


def key_part(cells: pl.Expr, pattern: str | None) -> pl.Expr:
    """`as_key` of the part of each cell that `pattern` finds, or of all of it."""
    return as_key(cells.cast(pl.String).str.extract(pattern) if pattern else cells)


def key_cells(cells: pl.Series) -> pl.Series:
    """`as_key` of a whole column."""
    return by_distinct(lambda distinct: applied(as_key, distinct), cells)


def learn_numbers(
    cells: pl.Series, label: str, separator: str, decimal_comma: bool | None, like: Spelling | None
) -> Spelling:
    """What the column's commas and points mean, from the cells that can be read in one way only."""
    bare = applied(_bare, cells.unique()).drop_nulls()
    open_to_doubt = bare.str.contains(_ONE_GROUP)
    clear, doubtful = bare.filter(~open_to_doubt), bare.filter(open_to_doubt)
    comma_groups, point_groups = clear.str.contains(_COMMA_GROUPS), clear.str.contains(_POINT_GROUPS)
    says_comma = (point_groups | (clear.str.contains(",", literal=True) & ~comma_groups)).any()
    says_point = (comma_groups | (clear.str.contains(".", literal=True) & ~point_groups)).any()
    with_comma = doubtful.filter(doubtful.str.contains(",", literal=True))
    if decimal_comma is None:
        if says_comma != says_point:
            decimal_comma = says_comma
        elif with_comma.is_empty() or (separator == "," and not says_comma):
            decimal_comma = False
        elif like is not None:
            decimal_comma = like.decimal_comma
        else:
            raise InputError(
                f"{label}, column {cells.name!r}: the comma in {with_comma[0]!r} may mark decimals or thousands. "
                "Set decimal_comma = true or false in medalist.toml."
            )
    return Spelling(decimal_comma=decimal_comma, thousands_point=decimal_comma and not says_point)


def plain_numbers(cells: pl.Expr, spelling: Spelling) -> pl.Expr:
    """Each number written with a decimal point and nothing else. Other cells stay as they are."""
    bare = _bare(cells)
    certain = ~bare.str.contains(_ONE_GROUP)
    plain = (
        pl.when(bare.str.contains(_COMMA_GROUPS) & (certain | (not spelling.decimal_comma)))
        .then(bare.str.replace_all(",", "", literal=True))
        .when(bare.str.contains(_POINT_GROUPS) & (certain | spelling.thousands_point))
        .then(bare.str.replace_all(".", "", literal=True))
        .otherwise(bare)
        .str.replace(",", ".", literal=True)
    )
    hundredths = (plain.cast(pl.Float64, strict=False) / 100).round_sig_figs(15).cast(pl.String)
    return pl.coalesce(pl.when(cells.str.ends_with("%")).then(hundredths).otherwise(plain), cells)


def is_spelt_number(cells: pl.Expr) -> pl.Expr:
    return cells.str.normalize("NFKC").str.contains(_SPELT_NUMBER)


def _bare(cells: pl.Expr) -> pl.Expr:
    digits = cells.str.normalize("NFKC").str.replace_all(rf"[\s'’%+{_SIGNS}]", "").str.replace("−", "-", literal=True)
    return pl.when(is_spelt_number(cells)).then(digits.str.replace(r"^\((.*)\)$|^(.*)-$", "-$1$2"))
