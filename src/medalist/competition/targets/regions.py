"""Targets that are regions of their rows, read by whichever kind of answer recognises them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.options import Options
from medalist.competition.roles.assignment import Roles
from medalist.competition.schema import Schema
from medalist.competition.targets.choice import Targets, find_targets
from medalist.competition.targets.task import Labelled
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.download import File
from medalist.files.names import listing, match_names
from medalist.files.tables import Table
from medalist.metrics.regions import AnswerKind, RegionForm, Regions, find_kind
from medalist.metrics.registry import find_metric
from medalist.metrics.task import Head, Task
from medalist.registry import imported, offered


class Arranged(NamedTuple):
    """What `AnswerKind.arrange` found, given the download's `Roles`, its attachments and the options.

    It has changed the roles, so that train has one row for each thing that has regions, and a column for each head.
    """

    kind: str
    key: str
    """The column that names those things."""
    targets: tuple[str, ...]
    reason: str
    decisions: list[Decision]


@dataclass(frozen=True)
class Sources:
    """What regions are read from."""

    train: Table
    targets: tuple[str, ...]
    schema: Schema
    rows: pl.DataFrame
    """Train's, typed."""
    attachments: list[File]


class Marked(NamedTuple):
    form: RegionForm
    regions: Regions
    shares: np.ndarray
    """(rows, heads): how much of the row each region covers."""
    left_out: dict[str, np.ndarray]
    """Marks the rows that cannot be learned from, by the reason."""
    decisions: list[Decision]


class CellsModule(Protocol):
    """How a kind's regions are spelt. `subjects` are cells of the column that they are regions of."""

    def read(self, sources: Sources) -> Marked: ...

    def plain(self, form: RegionForm, subjects: pl.Series) -> pl.Series:
        """The answers that need no model."""

    def plain_overlaps(self, subjects: pl.Series, truth: Regions) -> np.ndarray:
        """(3, rows, heads): of those answers for the training rows, as `Canvas.overlaps` has them."""

    def refused(self, form: RegionForm, subjects: pl.Series, cells: pl.Series) -> tuple[np.ndarray, str]:
        """Marks the answers that a leaderboard would not accept, and says what they must be."""


def arranged_regions(roles: Roles, attachments: list[File], options: Options) -> Arranged | None:
    found = (imported(kind.arrange)(roles, attachments, options) for kind in _possible(options) if kind.arrange)
    return next(filter(None, found), None)


def targets_and_kind(
    train: Table, test: Table | None, sample: Table | None, arranged: Arranged | None, options: Options
) -> tuple[Targets, AnswerKind | None]:
    """With no kind where the targets are labels or numbers."""
    if arranged is None:
        targets = _unnamed_targets(train, test, sample, options) or find_targets(train, test, sample, options)
        return targets, _kind_in(train, test, targets, options)
    return _chosen(train, test, sample, options, arranged.targets, arranged.reason), find_kind(arranged.kind)


def _chosen(
    train: Table, test: Table | None, sample: Table | None, options: Options, names: tuple[str, ...], reason: str
) -> Targets:
    targets = find_targets(train, test, sample, structs.replace(options, target=names))
    return replace(targets, decision=structs.replace(targets.decision, reason=reason))


def _unnamed_targets(train: Table, test: Table | None, sample: Table | None, options: Options) -> Targets | None:
    """Where the metric asks for regions and nothing names their column: the only one that holds them."""
    if options.target or not (options.metric and test) or (sample and match_names(sample.columns[-1:], train.columns)):
        return None
    tests = [imported(kind.holds) for kind in _possible(options) if kind.holds]
    hidden = [name for name in train.columns if name not in test.frame]
    names = tuple(name for name in hidden if any(holds(train, test, (name,), True) for holds in tests))
    reason = f"of the columns that test lacks, the one that {options.metric} can score"
    return _chosen(train, test, sample, options, names, reason) if len(names) == 1 else None


def _kind_in(train: Table, test: Table | None, targets: Targets, options: Options) -> AnswerKind | None:
    """`AnswerKind.holds` is given train, test, the targets' names, and whether the metric asks for regions."""
    told = options.metric is not None
    for kind in _possible(options):
        if kind.holds and imported(kind.holds)(train, test, targets.names, told):
            return kind
    if told and (kinds := _possible(options)):
        raise InputError(
            f"--metric: {options.metric} scores {' or '.join(f'a {kind.name}' for kind in kinds)}, and "
            f"{listing(targets.names)} of {train.label} holds none. Free text and bounding boxes are not predicted. "
            "Check that the download is whole, or name another --target or --metric."
        )
    return None


def region_task(kind: AnswerKind, train: Table, targets: Targets, options: Options) -> Labelled:
    """Its targets stay blank until the rows have been read."""
    if options.positive or options.extra or options.rows_per_class:
        flag = "--positive" if options.positive else "--extra" if options.extra else "--rows-per-class"
        raise InputError(f"{flag}: does not apply where the answer is a {kind.name}. Leave it out.")
    metric = find_metric(options.metric or kind.metrics[0]).name
    reason = "as told" if options.metric else f"the usual one for a {kind.name}; confirm it with --metric"
    task = Task(tuple(map(Head, targets.names)), metric)
    blank = np.full((len(train.frame), len(task.heads)), np.nan)
    return Labelled(task, blank, [Decision("metric", metric, reason, guess=not options.metric)])


def _possible(options: Options) -> list[AnswerKind]:
    metric = options.metric and find_metric(options.metric).name
    return [kind for kind in offered(AnswerKind) if not metric or metric in kind.metrics]
