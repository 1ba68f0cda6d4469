"""Every class of a table that is read only in part, counted in one pass, and the rates that keep the rare ones."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from medalist.competition.roles.sources import TableSource
from medalist.competition.targets.labels import is_label_set
from medalist.files import limits
from medalist.files.cells import trimmed
from medalist.files.formats import EXCEL_SUFFIXES, JSON_SUFFIXES, PARQUET_SUFFIXES, Format
from medalist.files.tables import Table, from_frame

FEWEST_CLASS_ROWS = 10
"""A share must hold this many rows of each class, or all that there are."""
_RARE_ALLOWANCE = 0.25
"""The rare classes may make the share larger by this part of it."""
_CLASS, _ROWS = "class of the cell", "rows of the class"

Counts = dict[str, pl.DataFrame]
"""By target: each of its cells as text, with its number of rows."""


@dataclass(frozen=True)
class Census:
    counts: Counts

    def is_met_by(self, share: pl.DataFrame) -> bool:
        held = count_cells(share, list(self.counts))
        for name, counts in self.counts.items():
            labels, rows = _by_class(counts)
            found = _looked_up(labels, *_by_class(held[name], like=counts))
            if (found < np.minimum(rows.to_numpy(), FEWEST_CLASS_ROWS / 2)).any():
                return False
        return True

    def rates(self, fraction: float) -> dict[str, tuple[pl.Series, pl.Series]]:
        """By target: its cells, and the part of each one's rows to keep."""
        classes = {name: _by_class(counts) for name, counts in self.counts.items()}
        total = max(counts[_ROWS].sum() for counts in self.counts.values())
        each = _RARE_ALLOWANCE * fraction * float(total) / sum(len(labels) for labels, _ in classes.values())
        rates = {}
        for name, counts in self.counts.items():
            cells = counts.to_series()
            members = _members(counts, like=counts).with_columns(pl.col(_ROWS).sum().over(_CLASS))
            rarest = members.group_by(name).agg(pl.col(_ROWS).min())
            rows = _looked_up(cells, rarest[name], rarest[_ROWS])
            rates[name] = cells, pl.Series((max(each, FEWEST_CLASS_ROWS) / rows).clip(fraction, 1))
        return rates


def row_rates(rates: dict[str, tuple[pl.Series, pl.Series]], rows: pl.DataFrame, fraction: float) -> np.ndarray:
    """Each row's chance of being kept: that of the rarest of its classes."""
    cells = trimmed(rows.select(pl.col(list(rates)).cast(pl.String)))
    return np.max([_looked_up(cells[name], *pair) for name, pair in rates.items()], axis=0).clip(fraction)


def take_census(counts: Counts) -> Census | None:
    """None where no target has few enough values to be classes."""
    kept = {name: each for name, each in counts.items() if 0 < len(_by_class(each)[0]) <= limits.CLASSES}
    return Census(kept) if kept else None


def count_cells(rows: pl.DataFrame, names: list[str]) -> Counts:
    return {name: _summed([rows.group_by(name).len(_ROWS)]) for name in names}


def count_source(source: TableSource, names: list[str], form: Format) -> Counts:
    """Reads only the columns `names` where the file's format allows that."""
    # A file that Polars cannot scan as it lies, such as one in another encoding, is parsed piece by piece.
    with suppress(pl.exceptions.PolarsError):
        if source.files and form.header and form.suffix not in EXCEL_SUFFIXES | JSON_SUFFIXES:
            return _scanned(source, names, form)
    if source.frame is not None and not isinstance(source.frame, Table | pl.LazyFrame):
        narrow = set(names) <= set(source.frame.columns)
        source = replace(source, frame=source.frame[names]) if narrow else source
    pieces = []

    def count(piece: Table) -> pl.Series:
        pieces.append(count_cells(piece.named_like(names).frame, names))
        return pl.repeat(False, len(piece.frame), eager=True)

    source.part(1, np.random.default_rng(0), count)
    return {name: _summed([piece[name] for piece in pieces]) for name in names}


def _scanned(source: TableSource, names: list[str], form: Format) -> Counts:
    paths = [file.path for file in source.files]
    if form.suffix in PARQUET_SUFFIXES:
        scan = pl.scan_parquet(paths, glob=False)
    else:
        scan = pl.scan_csv(paths, separator=form.separator, infer_schema=False, glob=False)
    counted = pl.collect_all([scan.group_by(name).len(_ROWS) for name in names], engine="streaming")
    return {
        name: _summed([from_frame(counts.select(name), name, str(source.name)).frame.with_columns(counts[_ROWS])])
        for name, counts in zip(names, counted, strict=True)
    }


def _summed(counts: list[pl.DataFrame]) -> pl.DataFrame:
    cells = trimmed(pl.concat(each.with_columns(pl.first().cast(pl.String)) for each in counts)).drop_nulls()
    return cells.group_by(cells.columns[0]).agg(pl.col(_ROWS).sum())


def _members(counts: pl.DataFrame, like: pl.DataFrame) -> pl.DataFrame:
    """A row for each class in each cell: several, where the cells of `like` are sets of labels."""
    cells = like.to_series()
    if is_label_set(cells, cells[:0]):
        return counts.with_columns(pl.first().str.split(" ").alias(_CLASS)).explode(_CLASS)
    return counts.with_columns(pl.first().alias(_CLASS))


def _by_class(counts: pl.DataFrame, like: pl.DataFrame | None = None) -> tuple[pl.Series, pl.Series]:
    classes = _members(counts, counts if like is None else like).group_by(_CLASS).agg(pl.col(_ROWS).sum())
    return classes[_CLASS], classes[_ROWS]


def _looked_up(cells: pl.Series, keys: pl.Series, values: pl.Series) -> np.ndarray:
    return cells.replace_strict(keys, values.cast(pl.Float64), default=0, return_dtype=pl.Float64).to_numpy()
