"""Signals in the table itself: cells that list readings, and numbered columns that form a curve.

Both are packed as one list for each row, a channel after another.
"""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from medalist.competition.schema import Column
from medalist.errors import InputError
from medalist.files.kinds import READING_MARK
from medalist.files.limits import require_within
from medalist.files.names import listing, unused_name
from medalist.modalities.signals import limits

FEWEST_CURVE_COLUMNS = 32
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 200, 1000
_SMOOTH = 0.5
"""Neighbours in a curve differ by less than this share of what any two columns do, in variance."""
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?=\D*$)")


def find_readings(frame: pl.DataFrame, told: list[str]) -> list[Column]:
    """Only those that are told: a list of numbers may as well be an embedding."""
    if not told:
        return []
    require_within(limits.CHANNELS, len(told), "The readings", "channels", "Leave some out with --ignore.")
    steps = int(frame.head(_SAMPLED_ROWS).select(_listed(told[0]).list.len().median()).item() or 0)
    require_within(limits.READINGS, steps * len(told), "The readings", "numbers a row", "Cut them into shorter runs.")
    name = unused_name("readings", frame.columns)
    return [Column(name, "readings", f"a signal of about {steps:,} readings", (len(told), steps), tuple(told))]


def pack_readings(frame: pl.DataFrame, column: Column) -> pl.Series:
    lists = frame.select(_listed(name).cast(pl.List(pl.Float32), strict=False) for name in column.sources)
    shortest = pl.min_horizontal(pl.all().list.len())
    return lists.select(pl.concat_list(pl.all().list.head(shortest)).fill_null([]).alias(column.name)).to_series()


def _listed(name: str) -> pl.Expr:
    cells = pl.col(name).cast(pl.String).str.strip_chars("[] ")
    return cells.str.replace_all(r"\s*[,;]\s*|\s+", READING_MARK).str.split(READING_MARK)


def find_curve(frame: pl.DataFrame, told: list[str]) -> list[Column]:
    """Unless it is told, a curve must be most of the table: beside other columns, the table's models do better."""
    runs = _numbered_runs(told or frame.columns) or ([told] if told else [])
    if not told:
        runs = [names for names in runs if len(names) >= FEWEST_CURVE_COLUMNS]
        runs = [names for names in runs if len(names) == max(map(len, runs))]
        if 2 * sum(map(len, runs)) > frame.width:
            runs = [names for names in runs if _is_smooth(frame, names)]
        if 2 * sum(map(len, runs)) <= frame.width or len(runs) > limits.CHANNELS:
            return []
    elif sum(map(len, runs)) < len(told):
        runs = [told]
    elif len(set(map(len, runs))) > 1:
        raise InputError(f"columns: the curves of {listing(names[0] for names in runs)} differ in length. Name one.")
    reason = "as told" if told else f"{len(runs[0]):,} numbered columns, each close to the next"
    sources = tuple(name for names in runs for name in names)
    name = unused_name("curve", frame.columns)
    return [Column(name, "curve", f"{reason}; the table keeps them as numbers", (len(runs), len(runs[0])), sources)]


def pack_curve(frame: pl.DataFrame, column: Column) -> pl.Series:
    values = frame.select(column.sources).cast(pl.Float32, strict=False).to_numpy(order="c")
    return pl.Series(column.name, values).arr.to_list()


def _numbered_runs(names: list[str]) -> list[list[str]]:
    """The names that differ only in their last number, in its order."""
    runs: dict[str, dict[str, float]] = defaultdict(dict)
    for name in names:
        if number := _NUMBER.search(name):
            runs[_NUMBER.sub("#", name)][name] = float(number[0])
    return [sorted(numbers, key=numbers.__getitem__) for numbers in runs.values()]


def _is_smooth(frame: pl.DataFrame, names: list[str]) -> bool:
    """Columns that all measure one thing are as alike at any distance, so nearness must count."""
    first = max(len(names) - _SAMPLED_COLUMNS, 0) // 2
    sample = frame.select(names[first : first + _SAMPLED_COLUMNS]).gather_every(1 + len(frame) // _SAMPLED_ROWS)
    numbers = sample.cast(pl.Float64, strict=False)
    if sum(numbers.null_count().row(0)) > sum(sample.null_count().row(0)) + 0.1 * sample.width * len(sample):
        return False
    values = numbers.select((pl.all() - pl.all().mean()) / pl.all().std()).to_numpy()
    values = np.nan_to_num(values, posinf=0, neginf=0)
    near = np.square(np.diff(values)).mean()
    far = np.square(values - values[:, np.random.default_rng(0).permutation(values.shape[1])]).mean()
    return bool(near < _SMOOTH * far)
