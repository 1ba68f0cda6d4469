"""Further labelled rows from outside the competition, read as its own are."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.columns.spelling import tidy
from medalist.competition.new_rows import read_new_rows
from medalist.competition.options import Options
from medalist.competition.reading import Competition
from medalist.competition.reshaping.clock import with_clock
from medalist.competition.reshaping.gathering import gathered
from medalist.competition.targets.task import encode_targets
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.download import list_download
from medalist.files.names import listing
from medalist.files.tables import read_table


def with_extra_rows(competition: Competition, path: Path, options: Options, scratch: Path) -> Competition:
    """The rows of `path` follow the training rows. They need no ids, and have none in `train_ids`."""
    schema, names = competition.schema, competition.target_names
    if (
        not path.is_file()
        or len(files := list_download(path, scratch / f"extra {competition.train_count}").tables) != 1
    ):
        raise InputError(f"--extra: {path} is not a file with one table. Name such a file.")
    table = read_table(files[0].path, str(path)).named_like(
        [*schema.file_columns, *names, *competition.train_extras.columns]
    )
    table = gathered(table, schema.reshaping.gathering) if schema.reshaping.gathering else table
    table = with_clock(tidy(table, options, schema.spellings.get(schema.main_table)), schema.reshaping.clock)
    needed = {*names, *competition.named_columns()} - set(schema.names("id", "ignored"))
    absent = [name for name in (*schema.file_columns, *names) if name not in table.columns]
    if missing := [name for name in absent if name in needed]:
        raise InputError(f"{path}: lacks the columns {listing(missing)}. Give it train's columns, blank if unknown.")
    targets = encode_targets(table, names, competition.task)
    kept = np.isfinite(targets).any(1)
    frame = table.frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent).filter(kept)
    rows, _ = read_new_rows(frame, schema, competition.layout, competition.stored_sides, scratch)
    main, count, added = competition.rows.main, competition.train_count, len(frame)
    # One of these may be the groups' key.
    extras = frame.select(
        (pl.col(name) if name in frame else pl.repeat(None, added)).cast(pl.String).alias(name)
        for name in competition.train_extras.columns
    )
    blanks = "" if kept.all() else f"; {(~kept).sum():,} more have no target"
    return replace(
        competition,
        rows=structs.replace(competition.rows, main=pl.concat([main[:count], rows.main, main[count:]], rechunk=True)),
        train_count=count + added,
        targets=np.vstack([competition.targets, targets[kept]]),
        weight=np.append(competition.weight, np.full(added, competition.weight.mean())),
        train_ids=pl.concat([competition.train_ids, competition.train_ids.clear(added)]),
        train_extras=pl.concat([competition.train_extras, extras]),
        decisions=[
            *competition.decisions,
            Decision("extra", f"{added:,} rows of {path.name}", f"never validated on{blanks}"),
        ],
        inputs=[*competition.inputs, path],
    )
