"""Where a download's signals are."""

from typing import NamedTuple

from medalist.competition.schema import Column, Link, Schema

KINDS = ("sound", "signal", "readings", "curve")


class Origin(NamedTuple):
    name: str
    kind: str
    column: Column | None = None
    link: Link | None = None


def origins(schema: Schema) -> list[Origin]:
    columns = [Origin(column.name, column.kind, column) for column in schema.columns if column.kind in KINDS]
    return columns + [Origin(link.table, "readings", link=link) for link in schema.links if link.channels]
