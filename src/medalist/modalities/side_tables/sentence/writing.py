"""From cells to tokens."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.schema import Kind, Rows
from medalist.features.linked.bags import LONGEST_NAME
from medalist.features.linked.members import gather
from medalist.features.linked.routes import Route, learn_routes
from medalist.features.moments import YEAR
from medalist.features.view import Source
from medalist.modalities.table.features.colour_spaces import NO_COLOUR, pack
from medalist.modalities.text.views.tokens import UNSPACED_SCRIPTS

MISSING = "<missing>"
KINDS: tuple[Kind, ...] = ("number", "category", "text", "datetime", "colour")
UNSPACED = "".join(f"{chr(first)}-{chr(end - 1)}" for first, end in UNSPACED_SCRIPTS)
WORD = rf"[0-9]+|[{UNSPACED}]|[\p{{L}}\p{{M}}&&[^{UNSPACED}]]+"
CHARACTERS_A_TOKEN = 16


class Phrase(Struct, frozen=True):
    route: Route
    column: str
    kind: Kind

    @property
    def name(self) -> str:
        return self.route.title(self.column)


def learn_fields(source: Source) -> list[Phrase]:
    """Related ones are adjacent: columns whose names open alike, and a side table after the column it hangs on."""
    schema, routes = source.schema, learn_routes(source)
    stems = pl.Series([column.name for column in schema.columns]).str.extract(r"^(\p{L}*)").str.to_lowercase().to_list()
    place = {column.name: stems.index(stem) for column, stem in zip(schema.columns, stems, strict=True)}
    readable = {column.name for column in Route().columns(schema, *KINDS)}

    def position(field: Phrase) -> int:
        anchor = field.route.hops[0].host_columns[0] if field.route.hops else field.column
        return place[anchor] if anchor in readable else len(place)

    fields = [Phrase(way, own.name, own.kind) for way in (Route(), *routes) for own in way.columns(schema, *KINDS)]
    return sorted(fields, key=position)


def write_fields(fields: list[Phrase], rows: Rows, longest: int) -> Iterator[pl.DataFrame]:
    """For each field, the row and text of its tokens: its tag, then up to `longest` more."""
    for field in fields:
        members, cells = gather(field.route, rows), field.route.frame(rows)[field.column]
        early = np.arange(len(members.owner)) - np.searchsorted(members.owner, members.owner) < longest
        tokens = _spell(cells.gather(members.position[early]), field, longest)
        held = pl.DataFrame({"owner": members.owner[early], "token": tokens}).explode("token").drop_nulls()
        held = held.group_by("owner").agg(pl.col("token").head(longest))
        own = pl.DataFrame({"owner": members.group.astype(np.int64)})
        own = own.join(held, "owner", how="left", maintain_order="left")
        written = pl.concat_list(pl.lit(f"<{field.name}>"), pl.col("token").fill_null([MISSING]))
        yield own.select(token=written).with_row_index("row").explode("token")


def _spell(cells: pl.Series, field: Phrase, longest: int) -> pl.Series:
    """A list of tokens for each cell."""
    cell = pl.col("cell")
    if field.kind == "colour":
        # The first two bits of each channel.
        packed = pack([cells])
        cells = pl.Series(np.where(packed == NO_COLOUR, np.nan, packed & 0xC0C0C0), nan_to_null=True).cast(pl.Int64)
    # A side table's short texts are names, which mean more whole than word by word.
    whole = cell.str.to_lowercase()
    words = whole.str.head(CHARACTERS_A_TOKEN * longest).str.extract_all(WORD).list.eval(_masked(pl.element()))
    spelling = {
        "number": pl.concat_list(_masked(cell.abs().cast(pl.Int64, strict=False).cast(pl.String))),
        "datetime": pl.concat_list(_masked(cell.dt.year().cast(pl.String))),
        "colour": pl.concat_list(pl.format("<colour {}>", cell)),
        "category": pl.concat_list(whole),
        "text": pl.when(cell.str.len_chars() <= LONGEST_NAME).then(pl.concat_list(whole)).otherwise(words)
        if field.route.hops
        else words,
    }
    return pl.DataFrame({"cell": cells}).select(spelling[field.kind]).to_series()


def _masked(word: pl.Expr) -> pl.Expr:
    """A year becomes its decade, and another number its count of digits; below one, it has none."""
    return (
        pl.when(word.str.contains(f"^{YEAR}$"))
        .then(pl.format("<{}0s>", word.str.head(3)))
        .when(word.str.contains("^[0-9]+$"))
        .then(pl.format("<{} digits>", word.str.strip_chars_start("0").str.len_chars()))
        .otherwise(word)
    )
