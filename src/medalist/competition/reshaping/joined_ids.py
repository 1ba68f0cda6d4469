"""Ids such as air_ba93_2017-03-15, taken apart into the columns of train that they are made of."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice

import polars as pl

from medalist.competition.reshaping.forms import IdParts
from medalist.competition.reshaping.times import date_labels
from medalist.files.numbers import as_key

_TOKEN = re.compile(r"[^\W\d_]+|\d+|.", re.DOTALL)
_JOINER = re.compile(r"[\W_]{0,3}|[ _]?[xX][ _]?")
_MOST_PARTS, _MOST_TOKENS, _MOST_COLUMNS, _MOST_WAYS = 6, 40, 40, 100
_EXAMPLES, _PARSED_EXAMPLES, _COMPARED_IDS = 60, 3, 3000
_FINALISTS = 6
_MOST_LISTED_VALUES = 500
_LEAST_SHARED = 0.3
"""Of the values of a key in train or in the ids, whichever has fewer."""

Way = tuple[tuple[str, str, str], ...]
"""For each part of an id: the joiner before it, its column, and its text."""


@dataclass(frozen=True)
class Known:
    """What ids may be made of."""

    keys: pl.DataFrame
    """Rows of train, without the times and the targets."""
    times: dict[str, Callable[[pl.Series], pl.Series]]
    """For each column of times, which of some cells could be one."""

    @cached_property
    def values(self) -> dict[str, set[str]]:
        columns = self.keys.get_columns()[:_MOST_COLUMNS]
        return {cells.name: set(_keys(cells.drop_nulls().unique().to_frame()).to_series()) for cells in columns}

    def holds(self, name: str, cells: pl.Series) -> bool:
        distinct = cells.unique()
        if name in self.times:
            return not distinct.has_nulls() and self.times[name](distinct).all()
        own, theirs = set(_keys(distinct.to_frame()).to_series()), self.values.get(name, set())
        return len(own & theirs) >= max(_LEAST_SHARED * min(len(own), len(theirs)), 1)


def find_parts(ids: pl.Series, known: Known, taken: list[str]) -> IdParts | None:
    """The likeliest columns, none of them `taken`."""
    distinct = ids.drop_nulls().unique(maintain_order=True)
    some = distinct.sample(min(len(distinct), _COMPARED_IDS), seed=0)
    parsed = filter(None, (list(islice(_ways(each, some, known, taken), _MOST_WAYS)) for each in some.head(_EXAMPLES)))
    ways = dict.fromkeys(_as_parts(ids.name, way, known) for each in islice(parsed, _PARSED_EXAMPLES) for way in each)
    fitting = {}
    for way in ways:
        parts = split_ids(some, way)
        if not any(cells.has_nulls() for cells in parts):
            fitting[way] = parts.drop(known.times, strict=False)

    def by_columns(way: IdParts) -> tuple[float, int]:
        fits = (_likeness(set(cells), known.values[cells.name]) for cells in fitting[way])
        return min(fits, default=1), -len(way.names)

    def by_rows(way: IdParts) -> tuple[float, ...]:
        keys = fitting[way]
        theirs = _keys(known.keys.select(keys.columns).unique())
        # Where the values cannot tell two keys apart, ids follow the order of train's columns.
        in_order = keys.columns == sorted(keys.columns, key=known.keys.columns.index)
        return _likeness(set(keys.rows()), set(theirs.rows())) if keys.width else 1, *by_columns(way), in_order

    for way in sorted(sorted(fitting, key=by_columns, reverse=True)[:_FINALISTS], key=by_rows, reverse=True):
        if all(known.holds(cells.name, cells) for cells in split_ids(distinct, way)):
            return way
    return None


def split_ids(ids: pl.Series, parts: IdParts) -> pl.DataFrame:
    """Null where an id is not spelt so."""
    if not parts.pattern:
        return pl.DataFrame([ids.alias(name) for name in parts.names])
    return ids.str.extract_groups(parts.pattern).struct.rename_fields(list(parts.names)).struct.unnest()


def joined_ids(rows: pl.DataFrame, parts: IdParts) -> pl.Series:
    pairs = zip(("", *parts.joiners), parts.names, strict=True)
    return rows.select(pl.concat_str(each for mark, name in pairs for each in (pl.lit(mark), name))).to_series()


def _keys(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(as_key(pl.all()))


def _likeness[T](own: set[T], theirs: set[T]) -> float:
    return len(own & theirs) / len(own | theirs)


def _ways(example: str, ids: pl.Series, known: Known, taken: list[str]) -> Iterator[Way]:
    cuts = [0, *(token.end() for token in _TOKEN.finditer(example))]
    if len(cuts) > _MOST_TOKENS:
        return
    spans = pl.Series([example[start:end] for start, end in combinations(cuts, 2)])
    times = {name: _without_keys(spans.filter(fits(spans)), ids, known) for name, fits in known.times.items()}
    values = times | known.values

    def onward(way: Way, at: int) -> Iterator[Way]:
        if at == len(example):
            yield way
        if len(way) == _MOST_PARTS:
            return
        free = [name for name in values if name not in taken and all(name != used for _, used, _ in way)]
        starts = [cut for cut in cuts if cut >= at and _JOINER.fullmatch(example, at, cut)] if way else [0]
        for start, end in ((start, end) for start in starts for end in reversed(cuts) if end > start):
            cell = example[start:end]
            for name in free:
                if cell in values[name] or (cell.isdecimal() and str(int(cell)) in values[name]):
                    yield from onward((*way, (example[at:start], name, cell)), end)

    yield from onward((), 0)


def _without_keys(times: pl.Series, ids: pl.Series, known: Known) -> set[str]:
    """A word before a date names a series, unless every id has it and train does not."""

    def is_key(word: str) -> bool:
        return not ids.str.contains(word, literal=True).all() or any(word in each for each in known.values.values())

    return {time for time, word in zip(times, date_labels(times), strict=True) if not (word and is_key(word))}


def _as_parts(column: str, way: Way, known: Known) -> IdParts:
    joiners, names = tuple(joiner for joiner, _, _ in way[1:]), tuple(name for _, name, _ in way)
    if len(way) == 1:
        return IdParts(column, names)
    groups = (
        pl.escape_regex(joiner) + (_shape(cell) if name in known.times else _key_group(known.values[name], joiners))
        for joiner, name, cell in way
    )
    return IdParts(column, names, joiners, f"^{''.join(groups)}$")


def _shape(time: str) -> str:
    """Matches the times that are spelt as this one."""
    shapes = []
    for token in _TOKEN.findall(time):
        if token.isdecimal():
            shapes.append(f"[0-9]{{{len(token)}}}" if len(token) > 5 else "[0-9]+")
        else:
            shapes.append(r"\pL+" if token.isalpha() else pl.escape_regex(token))
    return f"({''.join(shapes)})"


def _key_group(values: set[str], joiners: tuple[str, ...]) -> str:
    """A key may hold a joiner too. Then the count of them, or else the known values, say where it ends."""
    if all(value.isdecimal() and str(int(value)) == value for value in values):
        return "0*([0-9]+|.+?)"
    for joiner in filter(None, joiners):
        if len(counts := {value.count(joiner) for value in values}) == 1 and (count := counts.pop()):
            return f"((?:.*?{pl.escape_regex(joiner)}){{{count}}}.*?|.+?)"
    unclear = sorted(value for value in values if any(joiner in value for joiner in joiners))
    listed = sorted(unclear, key=len, reverse=True) if len(unclear) <= _MOST_LISTED_VALUES else []
    return f"({'|'.join([*map(pl.escape_regex, listed), '.+?'])})"
