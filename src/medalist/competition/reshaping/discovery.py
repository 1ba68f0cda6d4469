"""Whether a download lays its series out in some other way than rows of train and rows of test."""

from contextlib import suppress
from typing import NamedTuple

import polars as pl
from msgspec import structs

from medalist.competition.options import Options
from medalist.competition.reshaping.asked_rows import asked_rows, asking_of_long, asking_of_wide, with_rounds
from medalist.competition.reshaping.forms import Asking, Melting, Spread
from medalist.competition.reshaping.headers import counts_ahead, period_columns
from medalist.competition.reshaping.joined_ids import split_ids
from medalist.competition.reshaping.wide_sample import find_spread, long_sample
from medalist.competition.reshaping.wide_train import (
    FEWEST_PERIODS,
    find_melting,
    series_table,
    starts_together,
    with_calendar,
)
from medalist.competition.roles.sources import TableSource
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.names import listing, match_names
from medalist.files.numbers import as_key
from medalist.files.tables import Table


class Reshaped(NamedTuple):
    test: Table
    sample: Table
    asking: Asking
    melting: Melting | None
    spread: Spread | None
    new_series: int = 0

    def decisions(self) -> list[Decision]:
        made = [parts for parts in self.asking.ids if parts.names]
        spelt = [f"{listing(parts.names)} in {parts.column}" if parts.pattern else parts.names[0] for parts in made]
        reason = "its ids name a series and a time: " + "; ".join(spelt)
        decisions = [Decision("test", f"{len(self.test.frame):,} rows made from {self.test.label}", reason)]
        if melting := self.melting:
            value = f"a row for each {listing([*melting.keys, melting.time])}, with its cell as {melting.value}"
            reason = f"it has a column for each period up to {melting.recent[-1]}, and later ones are asked for"
            notes = "; a calendar dates them" * bool(melting.calendar)
            notes += "; rows of unequal length are moved to end together" * melting.ends_together
            decisions.insert(0, Decision("train", value, reason + notes))
        if rounds := self.asking.rounds:
            value = f"ids that end in {listing(rounds[1:])} are train's series, a horizon later each time"
            decisions.append(Decision("series", value, f"they differ from train's only in {rounds[0]}", guess=True))
        if self.new_series:
            value = f"{self.new_series:,} of those asked for are new, and have no history"
            decisions.append(Decision("series", value, "train has no row with their ids", guess=True))
        return decisions


def find_reshaping(
    train: TableSource, test: Table | None, sample: Table | None, others: list[TableSource], options: Options
) -> Reshaped | None:
    if sample is None or sample.frame.width < 2 or sample.frame.is_empty():
        return None
    header = train.extent.columns
    if test and len(set(header) - set(test.columns)) < FEWEST_PERIODS:
        return None
    periods = period_columns(header).names
    is_wide = len(periods) >= FEWEST_PERIODS and not match_names([*options.target, sample.columns[-1]], header)
    # Columns that test has too are features, such as pixels.
    if test and not (is_wide and not match_names(periods, test.columns)):
        return None
    spread = find_spread(sample, header)
    readings = [(long_sample(sample, spread), spread)] if spread else []
    for asker, own_spread in [*readings, (sample, None)]:
        if is_wide and (found := _of_wide(train, test, asker, own_spread, others, options)):
            return found
        # A sample's numbered columns are more often classes.
        if test or (own_spread and period_columns(sample.columns[1:]).stem == ""):
            continue
        if asking := asking_of_long(train.glimpse, asker):
            return Reshaped(asked_rows(asker, asking, None), asker, asking, None, own_spread)
    return None


def histories(sources: list[TableSource], sample: Table, options: Options) -> list[TableSource]:
    """Of tables that could each be train, those whose series the sample's ids go on with."""
    found = {}
    for source in sources:
        with suppress(InputError):
            if reshaped := find_reshaping(source, None, sample, sources, options):
                # A table of events, such as bookings, has several rows for a series and time.
                rows = source.glimpse.frame
                found[source] = bool(reshaped.melting) or not rows.select(reshaped.asking.names).is_duplicated().any()
    return [source for source, is_series in found.items() if is_series] or list(found)


def _of_wide(
    train: TableSource,
    test: Table | None,
    sample: Table,
    spread: Spread | None,
    others: list[TableSource],
    options: Options,
) -> Reshaped | None:
    header = train.extent.columns
    counting = find_melting(train, sample.columns[-1], options)
    if counting is None:
        return None
    series, dated = series_table(train, counting), with_calendar(counting, header, others, options)
    # A calendar that ends too soon cannot date the rows that are asked for.
    for melting in [dated, counting] if dated.calendar else [counting]:
        for asker in filter(None, (sample, test)):
            if asking := asking_of_wide(series, melting, asker, by_sample=asker is sample):
                keys = tuple(name for name in asking.names if name != melting.time)
                _require_one_row_each(series, keys, asker)
                ahead = _counts_ahead(asker, asking, melting)
                # With no calendar, F1 follows each series' own last cell.
                undated = melting.stem is not None and not dated.calendar
                keyed = structs.replace(
                    melting, keys=keys, ends_together=ahead and undated and starts_together(train, melting)
                )
                if ahead and len(keys) == 1:
                    asking = with_rounds(asking, series, asker, keys[0])
                rows = asked_rows(asker, asking, keyed)
                return Reshaped(rows, sample, asking, keyed, spread, _new_series(series, rows, keys))
    return None


def _counts_ahead(asker: Table, asking: Asking, melting: Melting) -> bool:
    parts = next(parts for parts in asking.ids if melting.time in parts.names)
    return counts_ahead(melting, split_ids(asker.text(parts.column).head(1), parts)[melting.time][0])


def _new_series(series: Table, rows: Table, keys: tuple[str, ...]) -> int:
    if not keys:
        return 0
    asked, known = (table.frame.select(keys).unique().select(as_key(pl.all())) for table in (rows, series))
    return len(asked.join(known, on=keys, how="anti"))


def _require_one_row_each(series: Table, keys: tuple[str, ...], asker: Table) -> None:
    if (series.frame.select(keys).n_unique() if keys else 1) < len(series.frame):
        raise InputError(
            f"{series.label}: has a column for each period, but the ids of {asker.label} do not tell its rows apart"
            f"{f' by {listing(keys)}' * bool(keys)}. Give both files the same keys, and train one row for each."
        )
