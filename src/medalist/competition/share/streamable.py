"""Whether networks can stream train from disk, so that its share need not be large."""

import math

import numpy as np
import polars as pl

from medalist.competition.attachments.index import CLASS_COLUMN
from medalist.competition.options import Options
from medalist.competition.roles.sources import TableSource
from medalist.competition.schema import Schema
from medalist.competition.share.choice import Share
from medalist.competition.share.rest import Kinship, Rest, TrainFile
from medalist.decision import Decision
from medalist.files.kinds import ColumnKind
from medalist.files.names import unused_name
from medalist.files.streams import can_be_cut
from medalist.files.tables import Table
from medalist.registry import imported, offered

BLOCK_COST = 40e6
"""In the units of `Extent.cost`."""
SUBJECT = "rest of train"
STREAMED = Decision(
    SUBJECT, "streamed from disk by the networks, as far as their time reaches", "less the rows that they validate on"
)


def unstreamed(obstacle: str) -> Decision:
    return Decision(SUBJECT, "not used", obstacle)


def obstacle_to_streaming(train: TableSource, labels: Table | None, options: Options) -> str:
    obstacles = {
        "it is not in files": not train.files,
        "its labels are in a file of their own": labels,
        "--rows-per-class limits it": options.rows_per_class,
        "the file of folds covers only the share": isinstance(options.folds, str),
        "its files cannot be read in parts": not all(can_be_cut(file.path, str(file.name)) for file in train.files),
    }
    return next((reason for reason, holds in obstacles.items() if holds), "")


def most_held(train: TableSource) -> float:
    """The cost past which the kinds of column in train are better streamed."""
    kinds = [kind for kind in offered(ColumnKind) if train.is_large and kind.most_held < train.extent.cost]
    found = (kind for kind in kinds if kind.find and imported(kind.find)(train.first_rows.frame, []))
    return min((kind.most_held for kind in found), default=math.inf)


def find_rest(
    share: Share,
    table: Table,
    schema: Schema,
    held: pl.DataFrame,
    targets: tuple[str, ...],
    weight_name: str | None,
    weight: np.ndarray,
) -> tuple[Rest | None, list[Decision]]:
    """`table` is the share as it was read, and `held` its typed training rows followed by the test rows."""
    kinds, own = {kind.name for kind in offered(ColumnKind) if kind.streams}, set(table.columns)
    columns = [each for each in schema.columns if each.kind in kinds and own >= set(each.sources or [each.name])]
    if share.fraction == 1 or not columns or schema.regions:
        return None, []
    if (source := share.source) is None:
        return None, [unstreamed(share.obstacle)]
    named = unused_name(CLASS_COLUMN, source.extent.columns)
    class_column = named if len(source.files) > 1 and named in own else None
    held = held if schema.test_mark else held[: len(weight)]
    rest = Rest(
        files=[TrainFile(str(file.path), str(file.name), file.path.stat().st_size) for file in source.files],
        header=tuple(name for name in table.columns if name != class_column),
        class_column=class_column,
        spellings=table.spellings,
        target_names=targets,
        weight_name=weight_name,
        mean_weight=float(weight.mean()),
        row_count=round(source.extent.rows),
        share_count=len(weight),
        block_count=math.ceil(source.extent.cost / BLOCK_COST),
        copies={column.name: Kinship.of(column, held[column.name]) for column in columns},
    )
    return rest, [STREAMED]
