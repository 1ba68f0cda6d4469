"""Test files that only show the format, as those of code competitions do."""

import polars as pl

from medalist.files.blanks import blank_columns
from medalist.files.names import sounds_like_key
from medalist.files.numbers import as_key
from medalist.files.tables import Table

_HANDFUL = 4
"""So few rows show nothing about the test set, wherever they come from."""
_HANDFUL_BESIDE_A_SHARE = 10
"""The originals of so few may all lie outside the share of train that was read."""
_FEW = 100
_COPIED = 0.9
_COMPARED_COLUMNS, _COMPARED_ROWS = 30, 5000


def is_stub(train: Table, test: Table, ids: list[str], targets: tuple[str, ...]) -> bool:
    """Whether test is a few rows copied from train, under the same ids or new ones."""
    count, whole = len(test.frame), len(train.frame) / train.share
    if count > max(min(_FEW, 0.2 * whole), 0.01 * whole):
        return False
    if count <= min(_HANDFUL if train.share == 1 else _HANDFUL_BESIDE_A_SHARE, 0.05 * whole):
        return True
    comparable = set(train.columns) - {*targets, *blank_columns(test.frame)}
    shared = [name for name in test.columns if name in comparable]
    named = [name for name in shared if name in ids or sounds_like_key(name)]
    # The times of a series are part of its ids, and tell a later row from an earlier one with the same values.
    renumbered = {name for name in named if name not in train.spellings}
    features = [name for name in shared if name not in renumbered]
    fewest = count * (_COPIED if train.share == 1 else train.share / 2)
    return any(_copies(train.frame, test.frame, names[:_COMPARED_COLUMNS]) >= fewest for names in (features, shared))


def _copies(train: pl.DataFrame, test: pl.DataFrame, names: list[str]) -> int:
    head = train.head(_COMPARED_ROWS).select(names)
    # In a table of a few small categories, equal rows are chance and not copies.
    if not names or head.n_unique() < 0.5 * len(head):
        return 0
    originals, copies = train.select(names), test.select(as_key(pl.col(names)))
    for name in names:
        originals = originals.filter(as_key(pl.col(name)).is_in(copies[name].implode(), nulls_equal=True))
    return len(copies.join(originals.select(as_key(pl.all())), on=names, how="semi", nulls_equal=True))
