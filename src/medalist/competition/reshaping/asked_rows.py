"""Test rows that no file holds, made from the series and the times that ids name."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl
from msgspec import structs

from medalist.competition.reshaping.forms import Asking, IdParts, Melting, as_asked
from medalist.competition.reshaping.headers import period_cells, period_times
from medalist.competition.reshaping.joined_ids import Known, find_parts, joined_ids, split_ids
from medalist.competition.reshaping.rounds import find_rounds, in_later_rounds
from medalist.competition.reshaping.times import as_count, as_date_text, time_kinds
from medalist.errors import InputError
from medalist.files.blanks import is_constant
from medalist.files.expressions import by_distinct
from medalist.files.names import listing, match_names
from medalist.files.tables import Table

_MIDNIGHT = r"^([0-9]{4})-([0-9]{2})-([0-9]{2})(?:[ T]00:00:00(?:\.0+)?)?$"


def asking_of_long(train: Table, sample: Table) -> Asking | None:
    """What the sample's ids are made of, where train has a row for each series and time."""
    rows = train.frame.drop(match_names(sample.columns[-1:], train.columns).values())
    kinds = time_kinds(rows)
    if not kinds:
        return None
    times = {name: _near(as_count(rows[name])) if kind == "counter" else _is_date for name, kind in kinds.items()}
    asking = _find_asking(sample, Known(rows.drop(kinds), times), by_sample=True)
    return asking and structs.replace(asking, dates=tuple(name for name in asking.names if kinds.get(name) == "dates"))


def asking_of_wide(series: Table, melting: Melting, asker: Table, by_sample: bool) -> Asking | None:
    """What the ids are made of, where train has a row for each of `series`. They must ask for later periods."""
    last = period_times(melting, [melting.recent[-1]])

    def is_later(cells: pl.Series) -> pl.Series:
        return (period_times(melting, cells.to_list()) > last).fill_null(False)

    return _find_asking(asker, Known(series.frame, {melting.time: is_later}), by_sample)


def asked_rows(asker: Table, asking: Asking, melting: Melting | None) -> Table:
    """A test row for each of the sample's, or each of the test file's."""
    columns = []
    for parts in asking.ids:
        ids = asker.text(parts.column)
        for cells in split_ids(ids, parts):
            if parts.pattern and cells.has_nulls():
                row = cells.is_null().arg_true()[0]
                raise InputError(
                    f"{asker.label}, row {row + 1}: the id {ids[row]!r} is not made of {listing(parts.names)}. "
                    "Spell it as the others."
                )
            columns.append(cells)
        columns += [ids.alias(parts.copy)] * bool(parts.copy)
    rows = pl.DataFrame(columns)
    if asking.rounds and melting:
        rows = in_later_rounds(rows, asking.rounds, melting)
    rows = rows.with_columns(_as_train_has_it(rows[name], asking, melting, asker.label) for name in asking.names)
    return replace(asker, frame=rows, left_out={}, short_rows=[], categories=frozenset())


def with_rounds(asking: Asking, series: Table, asker: Table, key: str) -> Asking:
    """As it is where the sample may ask for the series of `key` more than once."""
    own = next(parts for parts in asking.ids if key in parts.names)
    rounds = () if own.pattern else find_rounds(series.text(key), asker.text(own.column))
    # The submission wants the ids as they were.
    copied = structs.replace(own, copy=own.copy or as_asked(key))
    ids = tuple(copied if parts is own else parts for parts in asking.ids)
    return structs.replace(asking, ids=ids, rounds=rounds) if rounds else asking


def with_ids(rows: Table, asking: Asking) -> Table:
    """Rows that have train's columns, with the ids that a sample would give them."""
    text = rows.frame.cast(pl.String)
    numbers = pl.int_range(len(text), eager=True).cast(pl.String)
    made = [
        (_spelt_ids(text, parts) if parts.names else numbers).alias(parts.copy)
        for parts in asking.ids
        if parts.copy and parts.copy not in text and set(parts.names) <= set(text.columns)
    ]
    return replace(rows, frame=rows.frame.with_columns(made))


def _spelt_ids(text: pl.DataFrame, parts: IdParts) -> pl.Series:
    """A frame's dates may come with a time of midnight, which the sample's ids need not have."""
    cells = text.select(parts.names)
    for form in ("$1-$2-$3", "$1$2$3", "${1}_${2}_$3"):
        ids = joined_ids(cells.select(pl.all().str.replace(_MIDNIGHT, form)), parts)
        if ids.str.contains(parts.pattern).all():
            return ids
    return joined_ids(cells, parts)


def _as_train_has_it(cells: pl.Series, asking: Asking, melting: Melting | None, label: str) -> pl.Series:
    if melting and cells.name == melting.time:
        return period_cells(melting, cells, label)
    return by_distinct(lambda text: as_date_text(text).fill_null(text), cells) if cells.name in asking.dates else cells


def _find_asking(asker: Table, known: Known, by_sample: bool) -> Asking | None:
    """Once the columns tell the rows apart, those that follow hold covariates or answers."""
    ids: list[IdParts] = []
    for name in asker.columns[:-1] if by_sample else asker.columns:
        telling = [parts.column for parts in ids if parts.names and not _is_row_number(parts, asker, known)]
        taken = Asking(tuple(ids)).names
        if known.times.keys().isdisjoint(taken) or asker.frame.select(telling).n_unique() < len(asker.frame):
            ids.append(_parts_of(asker, name, known, taken))
        elif by_sample and _holds_answers(asker, name, known):
            break
        else:
            ids.append(IdParts(name))
    names = Asking(tuple(ids)).names
    if known.times.keys().isdisjoint(names):
        return None
    return Asking(tuple(_with_copy(parts, names, known) for parts in ids), by_sample=by_sample)


def _parts_of(asker: Table, name: str, known: Known, taken: list[str]) -> IdParts:
    cells = asker.text(name)
    own = match_names([name], [each for each in (*known.times, *known.keys.columns) if each not in taken]).get(name)
    if own and known.holds(own, cells):
        return IdParts(name, (own,))
    parts = find_parts(cells, known, taken)
    if parts is None or _is_row_number(parts, asker, known):
        return IdParts(name)
    # Plain numbers fit some counter or other by chance, so they need the name of a time.
    is_count = not parts.pattern and parts.names[0] in known.times and not as_count(cells).has_nulls()
    return IdParts(name) if is_count and not time_kinds(cells.to_frame()) else parts


def _holds_answers(sample: Table, name: str, known: Known) -> bool:
    """Beside one made-up answer all through, a column that varies is no answer, nor one that train holds still."""
    is_still = name in known.keys and is_constant(known.keys[name])
    return not is_still and (is_constant(sample.frame[name]) or not is_constant(sample.frame.to_series(-1)))


def _with_copy(parts: IdParts, names: list[str], known: Known) -> IdParts:
    """A time may be respelt, and the submission wants it as it was."""
    if parts.names == (parts.column,) and parts.column not in known.times:
        return parts
    return structs.replace(parts, copy=as_asked(parts.column) if parts.column in names else parts.column)


def _is_row_number(parts: IdParts, asker: Table, known: Known) -> bool:
    """A sample that asks for one period has a different series in every row too, but seldom numbers them from 0."""
    if len(parts.names) != 1 or parts.names[0] in known.times:
        return False
    numbers = as_count(asker.text(parts.column))
    return not numbers.has_nulls() and len(numbers) > 1 and (numbers.diff().drop_nulls() == 1).all()


def _is_date(cells: pl.Series) -> pl.Series:
    return as_date_text(cells).is_not_null()


def _near(counts: pl.Series) -> Callable[[pl.Series], pl.Series]:
    """A counter goes on by no more than it has come, and a month or a week starts again from 1."""
    low, high = counts.drop_nulls().to_numpy().min(), counts.drop_nulls().to_numpy().max()
    reach = max(high - low, 12)
    return lambda cells: (
        as_count(cells).is_between(low - reach, high + reach) & cells.str.contains("^[0-9]")
    ).fill_null(False)
