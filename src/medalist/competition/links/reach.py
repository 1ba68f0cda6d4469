"""Side tables, and columns of them, that tell about training rows alone. They would flatter `cv` and fail on test."""

import polars as pl

from medalist.competition.links.sides import Sides, joined_key
from medalist.competition.schema import Link
from medalist.decision import Decision
from medalist.files.blanks import blank_columns, is_blank, withheld_columns
from medalist.files.names import TRAIN_WORDS, listing

_NEXT_TO_NONE = 0.1
"""Of the share of training rows that a table covers."""
_FEWEST_EXPECTED = 5
"""Where fewer test rows would be covered anyway, none may be by chance."""


def links_that_reach_test(
    links: list[Link], main_name: str, halves: list[pl.DataFrame], sides: Sides, stub: bool
) -> list[Link]:
    """The links worth keeping. What is left out is noted in `sides`, and such columns are dropped from it."""
    if len(halves) < 2:
        return links
    kept: list[Link] = []
    reached = {main_name: halves}
    for link in links:
        if link.to_table not in reached:
            continue
        table = sides.one_seen_from(link.table, test=False)
        own = joined_key(table.select(link.columns))
        theirs = [joined_key(rows.select(link.to_columns)) for rows in reached[link.to_table]]
        told = link.reason == "as told"
        if not told and (reason := _why_train_alone(link, own, theirs, sides, stub)):
            sides.refused[link.table] = f"{reason}, so it would flatter `cv` and be of no use on test"
            continue
        kept.append(link)
        reached[link.table] = [table.filter(own.is_in(keys.implode())) for keys in theirs]
    for name in dict.fromkeys(link.table for link in kept):
        sides.refused.pop(name, None)
        keys = {column for link in links if link.table == name for column in link.columns}
        keys |= {column for link in links if link.to_table == name for column in link.to_columns}
        train, test = (rows.drop(keys) for rows in reached[name])
        if not stub and (columns := _filled_for_train_alone(train, test)):
            sides.frames[name] = sides.frames[name].drop(columns)
            sides.decisions.append(Decision("not used", f"{listing(columns)} of {name}", "blank for every test row"))
    return kept


def is_trains_alone(train_share: float, in_test: int, test_count: int) -> bool:
    """Of something that `train_share` of the training rows have, and `in_test` of the test rows."""
    expected = train_share * test_count
    return expected >= _FEWEST_EXPECTED and in_test < _NEXT_TO_NONE * expected


def _why_train_alone(link: Link, own: pl.Series, theirs: list[pl.Series], sides: Sides, stub: bool) -> str:
    versions = sides.sources[link.table]
    train, test = theirs
    # Where the halves number their rows alike, test's keys would find training rows' entries.
    trains_own = len(versions) == 1 and versions[0].words & TRAIN_WORDS
    if trains_own and (stub or (train.is_unique().all() and test.is_in(train.implode()).any())):
        return "it is marked as train's and has no version for test"
    in_train, in_test = (int(keys.is_in(own.implode()).sum()) for keys in theirs)
    if not stub and is_trains_alone(of_train := in_train / max(len(train), 1), in_test, len(test)):
        return f"it covers {of_train:.0%} of the training rows but {in_test / len(test):.0%} of the test rows"
    return ""


def _filled_for_train_alone(train: pl.DataFrame, test: pl.DataFrame) -> list[str]:
    filled = train.select((~is_blank(pl.col(name))).mean() for name in blank_columns(test))
    blank = [cells.name for cells in filled if is_trains_alone(cells.item() or 0, 0, len(test))]
    return blank + withheld_columns(train, test)
