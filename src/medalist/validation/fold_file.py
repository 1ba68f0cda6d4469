"""A team's own folds."""

from pathlib import Path

import numpy as np
import polars as pl

from medalist.competition.reading import Competition
from medalist.errors import InputError
from medalist.files.names import listing
from medalist.files.numbers import as_key
from medalist.files.tables import read_table
from medalist.validation.dealing import codes


def read_fold_file(path: Path, competition: Competition) -> np.ndarray:
    """Each training row's fold from 0, matched by id or else by order. A negative fold only ever trains: -1."""
    if not path.is_file():
        raise InputError(f"--folds: there is no file {path}. Give a number of folds, or a file with a fold column.")
    ids = competition.train_ids
    table = read_table(path, str(path))
    table = table.named_like(ids.columns) if table.format.header else table
    others = [name for name in table.columns if name not in ids.columns]
    named = [name for name in others if "fold" in name.lower()] or (others[-1:] if len(others) <= 2 else [])
    if len(named) != 1:
        raise InputError(f"{path}: cannot tell which of {listing(table.columns)} holds the folds. Name it fold.")
    if set(ids.columns) <= set(table.columns):
        rows = table.frame.select(as_key(pl.col(*ids.columns, *named))).unique()
        if rows.select(ids.columns).is_duplicated().any():
            raise InputError(f"{path}: gives some {listing(ids.columns)} more than one fold. Keep one for each.")
        cells = ids.select(as_key(pl.all())).join(rows, on=ids.columns, how="left", maintain_order="left")[named[0]]
    elif competition.share.fraction < 1:
        raise InputError(f"{path}: only a share of train is read, so order matches no rows. Add ids, or use --share 1.")
    elif len(table.frame) == len(competition.kept):
        cells = table.text(named[0]).filter(competition.kept)
    else:
        raise InputError(
            f"{path}: has {len(table.frame):,} rows for train's {len(competition.kept):,}. "
            f"Give one for each training row, or add the column {listing(ids.columns)}."
        )
    if cells.has_nulls():
        row = ", ".join(cell or "a blank id" for cell in ids.row(cells.is_null().arg_true()[0]))
        raise InputError(f"{path}: has no fold for {row}. Add one.")
    numbers = cells.cast(pl.Float64, strict=False)
    values = (cells.rank("dense") if numbers.has_nulls() else numbers).to_numpy()
    fold = np.full(len(values), -1)
    fold[values >= 0] = codes(values[values >= 0])
    if len(np.unique(fold)) < 2 or fold.max() >= 100:
        raise InputError(f"{path}: column {named[0]!r} has {fold.max() + 1} folds. Give from 2 to 100.")
    return fold
