"""Side tables: gathering them, and joining those that hold one row a key."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from msgspec.structs import replace

from medalist.competition.columns.spelling import respell, tidy
from medalist.competition.options import Options
from medalist.competition.roles.sources import TableSource
from medalist.competition.schema import Link
from medalist.competition.share.choice import Share
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.cells import trimmed
from medalist.files.formats import Spelling
from medalist.files.names import TEST_WORDS, match_names, unused_name
from medalist.files.numbers import as_key, key_cells
from medalist.files.tables import Table


@dataclass
class Sides:
    """Text frames by name. The rows of a table's train version come before those of its test version."""

    options: Options
    main_share: Share
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)
    train_rows: dict[str, int] = field(default_factory=dict)
    spellings: dict[str, dict[str, Spelling]] = field(default_factory=dict)
    sources: dict[str, list[TableSource]] = field(default_factory=dict)
    decisions: list[Decision] = field(default_factory=list)
    odd_rows: dict[str, list[Decision]] = field(default_factory=dict)
    apart: set[str] = field(default_factory=set)
    """The tables whose two versions use the same keys for different rows."""
    refused: dict[str, str] = field(default_factory=dict)
    """The tables that a key links but that must not be used, with the reasons."""
    glimpsed: dict[str, float] = field(default_factory=dict)
    """The large tables of which only a sample is held so far, and its share of their rows."""

    def hold(self, name: str, versions: list[Table]) -> None:
        """`versions` are tidy and have one header."""
        shared = [column for column in versions[0].columns if all(column in table.columns for table in versions)]
        self.frames[name] = pl.concat(table.frame.select(shared).cast(pl.String) for table in versions)
        self.train_rows[name], self.spellings[name] = len(versions[0].frame), versions[0].spellings
        self.odd_rows[name] = [decision for table in versions for decision in table.odd_row_decisions()]

    def complete(self, name: str, columns: tuple[str, ...], keys: pl.DataFrame) -> None:
        """Read all of a glimpsed table, or beside a share of train, all its rows whose `columns` are among `keys`."""
        header, wanted = self.frames[name].columns, joined_key(keys).unique().implode()
        spellings = {column: each for column, each in self.spellings[name].items() if column in columns}

        def belongs(piece: Table) -> pl.Series:
            cells = Table(name, piece.label, trimmed(piece.named_like(header).frame.select(columns)))
            return joined_key(respell(cells, spellings).frame).is_in(wanted)

        narrowed = self.main_share.fraction < 1
        tables = [each.part(1, np.random.default_rng(0), belongs if narrowed else None) for each in self.sources[name]]
        self.hold(name, _tidy_versions(tables, self.options))
        del self.glimpsed[name]
        if narrowed:
            reason = "only those of the rows that were read; give `predict` a folder for any others"
            self.decisions.append(Decision("rows kept", f"{len(self.frames[name]):,} of {name}", reason))

    def seen_from(self, test: bool) -> dict[str, pl.DataFrame]:
        """Every table, led by the version that belongs to train or to test."""
        return {name: self.one_seen_from(name, test) for name in self.frames}

    def one_seen_from(self, name: str, test: bool) -> pl.DataFrame:
        return self.frames[name] if name in self.apart else self._stacked(name, test)

    def for_new_rows(self, name: str) -> pl.DataFrame:
        return self.frames[name][self.train_rows[name] :] if name in self.apart else self._stacked(name, test=True)

    def _stacked(self, name: str, test: bool) -> pl.DataFrame:
        frame, count = self.frames[name], self.train_rows[name]
        if count == len(frame):
            return frame
        return stack_versions([frame[count:], frame[:count]] if test else [frame[:count], frame[count:]])


def stack_versions(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """The first frame's rows, then those of the others that are new."""
    stacked = frames[0]
    for frame in frames[1:]:
        new = frame.join(stacked, on=frame.columns, how="anti", nulls_equal=True, maintain_order="left")
        stacked = pl.concat([stacked, new])
    return stacked


def gather_sides(
    sources: list[TableSource],
    main_name: str,
    features: list[str],
    targets: Sequence[str],
    options: Options,
    share: Share,
) -> Sides:
    versions = defaultdict(list)
    for source in sorted(sources, key=lambda source: bool(source.words & TEST_WORDS)):
        paired = any(
            other.subject == source.subject and bool(other.words & TEST_WORDS) != bool(source.words & TEST_WORDS)
            for other in sources
        )
        versions[source.subject if paired else source.name].append(source)
    sides = Sides(options, share)
    told = [link.table for link in options.links]
    for members in versions.values():
        label = str(members[0].name)
        try:
            fits = share.fraction == 1 and all(source in share.counted for source in members)
            tables = _tidy_versions([source.table if fits else source.glimpse for source in members], options)
        except InputError as error:
            # Notes and metadata come in these formats too.
            is_empty = any(not file.path.stat().st_size for file in members[0].files)
            if members[0].name.suffix not in {".txt", ".json"} and not is_empty:
                raise
            sides.decisions.append(Decision("not used", label, f"not a table: {error}"))
            continue
        first = tables[0]
        if match_names(targets, first.columns) and first.name not in told:
            sides.decisions.append(Decision("not used", label, "it has the target's column, which test rows lack"))
            continue
        if len(features) > 2 and len(match_names(features, first.columns)) == len(features) and first.name not in told:
            sides.decisions.append(
                Decision("not used", label, "it has the main table's columns, so it holds other rows")
            )
            continue
        name = unused_name(first.name, [main_name, *sides.frames])
        sides.hold(name, tables)
        sides.sources[name] = members
        if (least := min(table.share for table in tables)) < 1:
            sides.glimpsed[name] = least
    return sides


def _tidy_versions(tables: list[Table], options: Options) -> list[Table]:
    first = tidy(tables[0], options)
    return [first, *(tidy(table.named_like(first.columns), options, first.spellings) for table in tables[1:])]


def joined_key(frame: pl.DataFrame) -> pl.Series:
    return frame.select(pl.concat_str(as_key(pl.all()), separator="\x1f")).to_series()


def place_links(links: list[Link], main_name: str, headers: dict[str, list[str]]) -> list[Link]:
    """Says for each link which table of `Rows` it ends in, and what the joined columns are called there."""
    taken = {name: list(columns) for name, columns in headers.items()}
    homes = {main_name: (main_name, dict[str, str]())}
    placed = []
    for link in links:
        host, renames = homes[link.to_table]
        host_columns = tuple(renames.get(name, name) for name in link.to_columns)
        brought = {}
        if link.many:
            homes[link.table] = link.table, {}
            link = replace(link, to_table=host, to_columns=host_columns)
        else:
            repeated = sum(other.table == link.table for other in links) > 1
            prefix = link.to_columns[0] if repeated else link.table
            for name in headers[link.table]:
                if name not in link.columns:
                    brought[name] = unused_name(
                        f"{prefix}.{name}" if repeated or name in taken[host] else name, taken[host]
                    )
                    taken[host].append(brought[name])
            homes[link.table] = host, brought | dict(zip(link.columns, host_columns, strict=True))
        placed.append(replace(link, host=host, host_columns=host_columns, brought=brought))
    return placed


def join_lookups(
    frame: pl.DataFrame, host: str, links: Sequence[Link], tables: dict[str, pl.DataFrame]
) -> pl.DataFrame:
    """`frame` with the columns of the tables joined into `host`. Its rows and their order never change."""
    for link in links:
        if link.many or link.host != host or not link.brought:
            continue
        table = tables[link.table]
        key = [str(position) for position in range(len(link.columns))]
        wanted, offered = (
            pl.DataFrame({alias: key_cells(rows[name]) for name, alias in zip(names, key, strict=True)})
            for rows, names in ((frame, link.host_columns), (table, link.columns))
        )
        offered = offered.with_row_index("row").unique(key, keep="first")
        positions = wanted.join(offered, on=key, how="left", maintain_order="left")["row"]
        brought = table.select(pl.col(name).gather(positions).alias(new) for name, new in link.brought.items())
        frame = frame.drop(brought.columns, strict=False).hstack(brought)
    return frame


def key_columns(links: Sequence[Link], table: str) -> set[str]:
    own = {name for link in links if link.table == table for name in link.columns}
    return own | {name for link in links if link.host == table for name in link.host_columns}
