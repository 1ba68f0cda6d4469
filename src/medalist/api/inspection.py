"""Reading a download without training: `inspect` and `check`."""

import html
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from medalist.api.arguments import Download, PathLike, as_source, parse_duration, usable_cpus
from medalist.competition.extra import with_extra_rows
from medalist.competition.options import Options, load_options
from medalist.competition.reading import Competition, read_competition
from medalist.competition.schema import Kind, Link
from medalist.competition.share.choice import GLANCE
from medalist.competition.submission.check import check_submission
from medalist.decision import Decision
from medalist.engine.execution.gpus import GpuTrials
from medalist.errors import InputError
from medalist.files.names import listing
from medalist.planning.capacity import reading_allowance
from medalist.planning.encoders import encoder_decisions
from medalist.planning.machines import Machine
from medalist.planning.plan import make_plan
from medalist.planning.situation import allowed_by, situation_of
from medalist.terminal import printable
from medalist.validation.choice import choose_folds
from medalist.validation.extra import folds_with_extra_rows
from medalist.validation.folds import Folds
from medalist.validation.forecasts import forecast_decisions
from medalist.validation.rest import with_rest_for, without_rest

MOST_LISTED_COLUMNS = 12
CHECKED_AS_SECONDS = 600
"""`check` learns the labels from as much of train as a run of this length reads."""


class Validation(Struct, frozen=True):
    kind: str
    column: str | None
    folds: int
    reason: str


class Inspection(Struct, frozen=True):
    """What was understood about a download, and why."""

    targets: list[str]
    metric: str
    train_rows: int
    """Those that were read, of which a `share` decision may say more."""
    test_rows: int
    columns: dict[str, Kind]
    column_reasons: dict[str, str]
    validation: Validation
    links: list[Link]
    decisions: list[Decision]

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def __str__(self) -> str:
        alike: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name, reason in self.column_reasons.items():
            alike[self.columns[name], reason].append(name)
        lines = [f"{self.train_rows:,} training rows, {self.test_rows:,} test rows", *map(str, self.decisions)]
        lines.append("columns:")
        for (kind, reason), names in sorted(alike.items()):
            lines.append(f"  {kind}: {listing(names, MOST_LISTED_COLUMNS)} ({reason})")
        return printable("\n".join(lines))


class Understood(NamedTuple):
    options: Options
    competition: Competition
    scratch: Path
    share_is_told: bool

    def split(self) -> tuple[Competition, Folds]:
        """The folds, and the competition with their decision and any extra rows, which have no say in them."""
        folds = choose_folds(self.competition, self.options)
        value = f"{len(folds)} {folds.kind} fold{'s' * (len(folds) > 1)}".replace("kfold ", "shuffled ")
        decision = Decision("validation", value + (f" by {folds.column}" if folds.column else ""), folds.reason)
        decisions = [*self.competition.decisions, *forecast_decisions(folds), decision]
        competition = replace(self.competition, decisions=decisions)
        competition = without_rest(competition, "--share limits it") if self.share_is_told else competition
        competition = with_rest_for(folds, competition)
        for path in self.options.extra:
            competition = with_extra_rows(competition, Path(path), self.options, self.scratch)
        return competition, folds_with_extra_rows(folds, competition)


@contextmanager
def understood(
    download: Download,
    config: PathLike | None,
    flags: dict[str, Any],
    allowance: float = math.inf,
    earlier_share: float | None = None,
) -> Iterator[Understood]:
    """The download as read. What was unpacked from archives lasts until the block ends.

    Train's share is the one that is told, or else the one read earlier, or else what `allowance` covers.
    """
    source = as_source(download)
    options = load_options(
        source if isinstance(source, Path) else None, None if config is None else Path(config), flags
    )
    is_told, options = bool(options.share), structs.replace(options, share=options.share or earlier_share)
    with tempfile.TemporaryDirectory(prefix="medalist-", ignore_cleanup_errors=True) as scratch:
        competition = read_competition(source, options, Path(scratch), allowance)
        options = structs.replace(options, share=competition.share.fraction)
        yield Understood(options, competition, Path(scratch), is_told)


def inspect(
    download: Download, *, time: str | float = "10m", config: PathLike | None = None, **options: Any
) -> Inspection:
    """Work out the task, columns, links and folds, and the pretrained models that a run of `time` would use here.

    It trains nothing and fetches no weights. `options` are the keys of `medalist.toml`.
    """
    seconds = parse_duration(time)
    with understood(download, config, options, GLANCE) as read:
        competition, folds = read.split()
        encoders = _encoders(competition, folds, read.options, seconds)
    return Inspection(
        targets=list(competition.target_names),
        metric=competition.task.metric,
        train_rows=competition.train_count,
        test_rows=competition.test_count,
        columns=competition.column_kinds(),
        column_reasons={name: column.reason for name, column in competition.named_columns().items()},
        validation=Validation(folds.kind, folds.column, len(folds), folds.reason),
        links=list(competition.schema.links),
        decisions=competition.decisions + encoders,
    )


def _encoders(competition: Competition, folds: Folds, options: Options, seconds: float) -> list[Decision]:
    machine = Machine(usable_cpus(None), len(GpuTrials().verdict(seconds)[0]))
    situation = situation_of(competition.schema, competition.rows, competition.task, folds, options, seconds, [machine])
    whole_count = round(situation.train_count / competition.share.fraction)
    situation = structs.replace(situation, train_count=whole_count, pretrained=allowed_by(options))
    with suppress(InputError):
        return encoder_decisions(make_plan(situation, options.settings, []), situation)
    return []


def check(submission: PathLike, download: Download, *, config: PathLike | None = None, **options: Any) -> list[str]:
    """Why the leaderboard would refuse `submission`; empty if it would accept it."""
    with understood(download, config, options, reading_allowance(CHECKED_AS_SECONDS, 1)) as read:
        return check_submission(Path(submission), read.competition)
