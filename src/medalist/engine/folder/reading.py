"""How a run read its download, which is how it reads new rows and writes its submission."""

import polars as pl
from msgspec import Struct

from medalist.competition.schema import Schema
from medalist.competition.submission.layout import Layout
from medalist.competition.submission.sheet import Sheet


class Reading(Struct, frozen=True):
    schema: Schema
    layout: Layout
    sheet: Sheet
    sides: dict[str, pl.DataFrame]
    train_ids: pl.DataFrame
