"""Test rows that lie among the training rows, in one file."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist.competition.options import Options
from medalist.competition.roles.sources import TableSource
from medalist.competition.schema import TestMark
from medalist.competition.submission.layout import id_key
from medalist.competition.targets.choice import find_targets
from medalist.competition.targets.labels import is_numeric
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.blanks import blank_columns, is_blank, is_constant, is_placeholder
from medalist.files.expressions import applied
from medalist.files.names import HALF_WORDS, TEST_WORDS, TRAIN_WORDS, listing, match_names, plain
from medalist.files.tables import Table

FEWEST_BLANKS = 10
"""With no sample, fewer blank targets are gaps in the labels and not a test set."""
_SPLIT_WORDS = HALF_WORDS | {"valid", "validation", "val", "dev"}
_YES, _NO = ("1", "1.0", "true", "yes", "y", "t"), ("0", "0.0", "false", "no", "n", "f")
_FLAGS = {"istest": _YES, "testflag": _YES, "istrain": _NO, "istraining": _NO, "trainflag": _NO}


class Halves(NamedTuple):
    train: Table
    test: Table
    mark: TestMark
    decision: Decision


def split_halves(
    source: TableSource, read: Table, sample: Table | None, labels: Table | None, options: Options
) -> Halves | None:
    """`read` is the share of `source` that was read. The test rows are sought in all of it."""
    targets = [] if labels else _targets(read, sample, options)
    marker, values = _marker(read, targets)
    mark = TestMark(tuple(targets), marker, values)
    listed = _listed(read, sample, targets) if sample else None
    is_test = listed if listed is not None else _marked(mark)
    guess = not (sample or marker)
    if is_test is None or (guess and not _has_blank_targets(read, targets)):
        return None
    test = _all_rows(source, read, is_test)
    if listed is not None and (marked := _marked(mark)) is not None:
        # The halves may number their rows alike.
        if test.frame.select(marked.any()).item():
            is_test, test = listed & marked, _rows(test, marked)
        elif not all(_holds_placeholder(read, test, listed, name) for name in targets):
            return None
    fewest = sample.frame.to_series().n_unique() if sample else 1 if marker else FEWEST_BLANKS
    if len(test.frame) < (fewest if listed is not None or guess else 1) or (labels and _has_labels(test, labels)):
        return None
    train = _rows(read, ~is_test)
    if train.frame.is_empty():
        return None
    if not targets and not labels:
        stand_ins = [cells.name for cells in test.frame if cells.name != marker and is_placeholder(cells)]
        hidden = blank_columns(test.frame) or stand_ins
        targets = [name for name in hidden if not is_constant(train.frame[name])]
        if not (targets or marker):
            return None
    reason = f"marked by {marker}" if marker else f"those with no {listing(targets)}"
    reason = "those that the sample lists" if listed is not None else reason
    return Halves(
        train,
        replace(test, frame=test.frame.drop(targets), stands_for=None, left_out={}, short_rows=[]),
        TestMark(tuple(targets), marker, values),
        Decision("test", f"{len(test.frame):,} rows of {read.label}", reason, guess),
    )


def rows_to_predict(table: Table, mark: TestMark, sample: Table | None) -> Table:
    """Of new rows laid out as the run's one file was, the test rows. Any other table is all test rows."""
    blank = tuple(match_names(table.columns, mark.blank))
    present = TestMark(blank, mark.column * (mark.column in table.columns), mark.values)
    for is_test in (_marked(present), _listed(table, sample, list(blank)) if sample else None):
        if is_test is not None and len((test := _rows(table, is_test)).frame):
            return test
    return table


def _targets(read: Table, sample: Table | None, options: Options) -> list[str]:
    # The test rows, once found, may yet tell.
    with suppress(InputError):
        return list(find_targets(read, None, sample, options).names)
    return []


def _has_blank_targets(read: Table, targets: list[str]) -> bool:
    """Among words, NA is one more, unless its rows lie together as a test set's do."""
    cells = read.text(targets[0])
    blank = applied(is_blank, cells)
    spelt = (cells.filter(blank).fill_null("") != "").all()
    is_class = spelt and not is_numeric(cells.filter(~blank).unique()) and blank.rle().len() > 2
    return bool(blank.any()) and not is_class


def _holds_placeholder(read: Table, test: Table, listed: pl.Expr, target: str) -> bool:
    """In a file sorted by class, the first rows have one label too, and a lost test file may have had their ids."""
    cells = test.text(target)
    if not is_constant(cells):
        return False
    leads = read.frame.select(listed.first()).item()
    return not leads or cells[0] not in _rows(read, ~listed).text(target)


def _marker(read: Table, targets: list[str]) -> tuple[str, tuple[str, ...]]:
    """The column that says which half a row is in, and what it says of test rows."""
    for name, cell in zip(read.columns, read.frame.row(0), strict=True):
        if name in targets or not (plain(name) in _FLAGS or str(cell).lower() in _SPLIT_WORDS):
            continue
        values = set(read.text(name).drop_nulls().unique().str.to_lowercase())
        if values & TRAIN_WORDS and values & TEST_WORDS and values <= _SPLIT_WORDS:
            return name, tuple(sorted(TEST_WORDS))
        if plain(name) in _FLAGS and len(values) == 2 and values <= {*_YES, *_NO}:
            return name, _FLAGS[plain(name)]
    return "", ()


def _marked(mark: TestMark) -> pl.Expr | None:
    if mark.column:
        return _text(mark.column).str.to_lowercase().is_in(mark.values).fill_null(False)
    return pl.all_horizontal(is_blank(pl.col(name)) for name in mark.blank) if mark.blank else None


def _listed(table: Table, sample: Table, targets: list[str]) -> pl.Expr | None:
    """Whether the sample has the row's id; None if the two have no column for it."""
    names = match_names(sample.columns[:-1], [name for name in table.columns if name not in targets])
    if not names:
        return None
    wanted = sample.frame.select(_key(list(names))).to_series()
    return _key(list(names.values())).is_in(wanted.implode()).fill_null(False)


def _has_labels(test: Table, labels: Table) -> bool:
    names = match_names(labels.columns[:1], test.columns)
    labelled = _rows(labels, ~is_blank(pl.col(labels.columns[-1])))
    listed = _listed(test, labelled, []) if names else None
    return listed is None or bool(test.frame.select(listed.any()).item())


def _key(names: list[str]) -> pl.Expr:
    return pl.concat_str([id_key(_text(name)) for name in names], separator="\x1f")


def _text(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String).str.strip_chars()


def _all_rows(source: TableSource, read: Table, wanted: pl.Expr) -> Table:
    if read.stands_for is None:
        return _rows(read, wanted)
    return source.part(1, np.random.default_rng(0), lambda piece: piece.frame.select(wanted).to_series())


def _rows(table: Table, wanted: pl.Expr) -> Table:
    kept = table.frame.select(wanted).to_series()
    stands_for = None if table.stands_for is None else table.stands_for[kept.to_numpy()]
    return replace(table, frame=table.frame.filter(kept), stands_for=stands_for)
