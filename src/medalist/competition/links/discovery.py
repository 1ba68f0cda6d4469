"""Finds the keys that tie side tables to the main table and to one another, by their values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from medalist.competition.links.sides import Sides
from medalist.competition.options import LinkOption, Options
from medalist.competition.schema import Link
from medalist.errors import InputError
from medalist.files.expressions import distinct_values
from medalist.files.names import find_name, listing, match_names, plain, sounds_like_key, words
from medalist.files.numbers import as_key, key_cells
from medalist.files.profile import profile_columns

_LONGEST_KEY = 100


@dataclass(frozen=True)
class _Key:
    """A column that could be a key."""

    name: str
    distinct: int
    unique: bool
    counting: bool
    """Its values are so close together or so short that unrelated columns would share them."""


class _Keyed:
    """A table, and the distinct values of its possible keys."""

    def __init__(self, name: str, frame: pl.DataFrame, share: float) -> None:
        """`frame` is that `share` of the table's rows."""
        self.name, self.frame, self.share = name, frame, share

    @cached_property
    def keys(self) -> dict[str, _Key]:
        keys = {}
        for name, profile in profile_columns(self.frame).items():
            fractions = profile.number > 0.9 and profile.integer < profile.number
            if profile.distinct < 2 or fractions or profile.boolean or profile.length > _LONGEST_KEY:
                continue
            counting = profile.length <= 1
            if profile.integer == 1:
                numbers = self.frame[name].cast(pl.Float64, strict=False).drop_nulls().to_numpy()
                counting = numbers.max() - numbers.min() < 10 * profile.distinct or numbers.max() < 1000
            keys[name] = _Key(name, profile.distinct, profile.distinct == profile.filled, counting)
        return keys

    @cached_property
    def values(self) -> pl.DataFrame:
        if not self.keys:
            return pl.DataFrame(schema={"column": pl.String, "value": pl.String})
        return (
            distinct_values(self.frame.select(list(self.keys))).explode("value").with_columns(as_key(pl.col("value")))
        )

    def key_rows(self, columns: tuple[str, ...], distinct: bool = False) -> pl.DataFrame:
        rows = self.frame.select(pl.col(name).alias(str(position)) for position, name in enumerate(columns))
        return rows.unique().select(as_key(pl.all())).unique() if distinct else pl.DataFrame(list(map(key_cells, rows)))


def find_links(main_name: str, main: pl.DataFrame, main_share: float, held: Sides, options: Options) -> list[Link]:
    """Links in an order in which each one's `to_table` is already reached. `main` must not hold the targets.

    A glimpsed table is completed as soon as it is linked, as the next ones may link to it.
    """
    sides = held.seen_from(test=False)
    tables = {name: _Keyed(name, frame, held.glimpsed.get(name, 1)) for name, frame in sides.items()}
    tables = {main_name: _Keyed(main_name, main, main_share), **tables}
    forbidden = _forbidden(options, sides)
    told = [_told_link(option, tables, main_name) for option in options.links]
    waiting = [name for name in sides if (name, "") not in forbidden or any(link.table == name for link in told)]
    links: list[Link] = []
    reached = [main_name]
    while reached and waiting:
        found = [link for link in told if link.to_table in reached and link.table in waiting]
        for name in waiting:
            if all(link.table != name for link in told):
                found += _best_links(tables[name], [tables[anchor] for anchor in reached], forbidden)
        reached = list(dict.fromkeys(link.table for link in found))
        told = [link for link in told if link not in found]
        for name in reached:
            own = [link for link in found if link.table == name]
            if name in held.glimpsed and not held.main_share.glance:
                keys = pl.concat(tables[link.to_table].key_rows(link.to_columns, distinct=True) for link in own)
                held.complete(name, own[0].columns, keys)
                whole = _Keyed(name, held.one_seen_from(name, test=False), 1)
                own = [_link(whole, link.columns, tables[link.to_table], link.to_columns, link.reason) for link in own]
                tables[name] = _Keyed(name, whole.frame, main_share)
            links += own
        waiting = [name for name in waiting if name not in reached]
    if told:
        raise InputError(f"links: {told[0].to_table} does not lead to {main_name}. Add a link for it too.")
    return links


def _forbidden(options: Options, sides: dict[str, pl.DataFrame]) -> set[tuple[str, str]]:
    forbidden = set()
    for entry in options.forbid_links:
        table, _, column = (entry, "", "") if entry in sides else entry.partition(".")
        table = find_name(table, list(sides), "forbid_links", "the side tables")
        forbidden.add((table, column and find_name(column, sides[table].columns, "forbid_links", table)))
    return forbidden


def _told_link(option: LinkOption, tables: dict[str, _Keyed], main_name: str) -> Link:
    side = tables[find_name(option.table, [name for name in tables if name != main_name], "links", "the side tables")]
    anchor = tables[find_name(option.to_table or main_name, list(tables), "links", "the tables")]
    columns = tuple(find_name(name, side.frame.columns, "links", side.name) for name in option.columns)
    to_columns = tuple(
        find_name(name, anchor.frame.columns, "links", anchor.name) for name in option.to_columns or columns
    )
    if not columns or len(columns) != len(to_columns):
        raise InputError(f"links: {side.name} needs as many columns as to_columns, and at least one. Correct the link.")
    return _link(side, columns, anchor, to_columns, "as told")


def _link(side: _Keyed, columns: tuple[str, ...], anchor: _Keyed, to_columns: tuple[str, ...], reason: str) -> Link:
    own, theirs = side.key_rows(columns, distinct=True).drop_nulls(), anchor.key_rows(to_columns)
    many = len(own) < len(side.frame.select(list(dict.fromkeys(columns))).drop_nulls())
    coverage = len(theirs.join(own, on=own.columns, how="semi")) / max(len(theirs), 1)
    return Link(side.name, columns, anchor.name, to_columns, many, min(coverage / side.share, 1), reason)


def _best_links(side: _Keyed, anchors: list[_Keyed], forbidden: set[tuple[str, str]]) -> list[Link]:
    candidates = [
        (strength, key.name, anchor.name, to_key.name, reason)
        for anchor in anchors
        for key, to_key, shared in _overlaps(side, anchor)
        if (side.name, key.name) not in forbidden
        for strength, reason in [_strength(side, key, anchor, to_key, shared)]
        if strength
    ]
    candidates.sort(reverse=True)
    by_name = {anchor.name: anchor for anchor in anchors}
    links = [
        _link(side, (column,), by_name[anchor], (to_column,), reason)
        for strength, column, anchor, to_column, reason in candidates
        # One lookup may serve several columns, as a table of teams does the home and the away side.
        if ((column, anchor) == candidates[0][1:3] and strength > max(candidates[0][0] - 0.2, 2))
        or (column, anchor, to_column) == candidates[0][1:4]
    ]
    if links and not links[0].many:
        return sorted(links, key=lambda link: link.to_columns)
    if links and by_name[links[0].to_table].keys[links[0].to_columns[0]].unique:
        return links[:1]
    composite = (link for anchor in anchors if (link := _composite_link(side, anchor, forbidden)))
    return [next(composite, None) or link for link in links[:1]] or list(composite)[:1]


def _overlaps(side: _Keyed, anchor: _Keyed) -> Iterator[tuple[_Key, _Key, int]]:
    shared = side.values.join(anchor.values, on="value").group_by("column", "column_right").len()
    return ((side.keys[name], anchor.keys[to_name], count) for name, to_name, count in shared.iter_rows())


def _strength(side: _Keyed, key: _Key, anchor: _Keyed, to_key: _Key, shared: int) -> tuple[float, str]:
    """How surely two columns are one key (0 if they are not), and why."""
    same_name = plain(key.name) == plain(to_key.name)
    names_table = _names_table(to_key.name, side.name, key.name) or _names_table(key.name, anchor.name, to_key.name)
    # A sample holds only its share of a key's values, though it may hold all of a quantity's.
    named = same_name or names_table
    found = min(shared / key.distinct / (anchor.share if named or to_key.unique else 1), 1)
    covered = min(shared / to_key.distinct / (side.share if named or key.unique else 1), 1)
    fit = (found + covered) / 2
    keyish = sounds_like_key(key.name) and sounds_like_key(to_key.name)
    evidence = f"{shared:,} values in common"
    if not key.unique and not to_key.unique:
        return (fit if same_name and keyish and min(found, covered) >= 0.5 else 0), f"the same key name, and {evidence}"
    enough = (key.unique and covered >= 0.5) or (to_key.unique and found >= 0.5 and not key.unique)
    if not enough and not (found >= 0.9 and (keyish or (shared >= 20 and not key.counting))):
        return 0, ""
    if not key.counting and not to_key.counting:
        return (2 + fit + same_name + names_table + keyish if shared >= 3 or same_name or names_table else 0), evidence
    if names_table:
        return 3 + fit, f"named after the table, and {evidence}"
    if same_name and plain(key.name) in {"id", "index", "no", "column1"} and key.unique:
        # Any table may number its own rows.
        return (fit if min(found, covered) >= 0.9 else 0), f"the same ids: {evidence}"
    if same_name:
        return 1.5 + fit + keyish, f"the same name, and {evidence}"
    # Under different names, small numbers count only if one key refers to the other and they span the same range.
    unique_end_is_key = sounds_like_key(key.name if key.unique else to_key.name)
    if key.unique and to_key.unique:
        refers = keyish and shared >= 20 and fit == 1
    else:
        refers = (keyish and shared >= 20 and fit >= 0.9) or (unique_end_is_key and shared >= 50 and fit >= 0.95)
    return (
        fit + (not key.unique or not to_key.unique) if refers and max(found, covered) >= 0.98 else 0
    ), f"the same range of ids: {evidence}"


def _names_table(column: str, table: str, key: str) -> bool:
    """Whether `column` is named as shop or shop_id is after a table of shops with the key id."""
    stems = {plain(word) for word in (table, *words(table))}
    stems |= {
        stem.removesuffix(ending) + new for stem in stems for ending, new in (("s", ""), ("es", ""), ("ies", "y"))
    }
    return sounds_like_key(key) and any(plain(column) in (stem, stem + plain(key), stem + "id") for stem in stems)


def _composite_link(side: _Keyed, anchor: _Keyed, forbidden: set[tuple[str, str]]) -> Link | None:
    names = match_names([name for name in side.keys if (side.name, name) not in forbidden], list(anchor.keys))
    if not 2 <= len(names) <= 5:
        return None
    link = _link(side, tuple(names), anchor, tuple(names.values()), f"{listing(names)} together identify its rows")
    one_end_unique = not link.many or not anchor.key_rows(link.to_columns).is_duplicated().any()
    return link if one_end_unique and link.coverage >= 0.5 else None
