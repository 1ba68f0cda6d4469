"""One call of `run`: sets up or resumes the run folder, and hands it to the scheduler."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import Struct, structs

from medalist import storage
from medalist.competition.options import Options
from medalist.competition.reading import Competition
from medalist.competition.schema import Decision, Rows, Schema
from medalist.competition.submission import Layout
from medalist.diagnostics.finding import Finding
from medalist.diagnostics.shift import Shift, find_shift
from medalist.engine.agenda import Agenda
from medalist.engine.encores import Encores
from medalist.engine.fingerprint import fingerprint
from medalist.engine.judge import Judge
from medalist.engine.orders import Prepare
from medalist.engine.plans.plan import make_plan
from medalist.engine.plans.recipe import Recipe, Situation
from medalist.engine.progress import Progress
from medalist.engine.publisher import Publisher
from medalist.engine.record import FORMAT, Problem, RunRecord
from medalist.engine.scheduler import Scheduler
from medalist.engine.store import RunFolder, replace_value
from medalist.engine.workers import LocalWorkers
from medalist.errors import InputError
from medalist.features.catalogue import VIEWS
from medalist.features.text.style import plain_features
from medalist.metrics.space import choose_space
from medalist.metrics.task import total_width
from medalist.validation.folds import Folds

BLENDED_CELLS_A_SECOND = 3_000_000


class Reading(Struct, frozen=True):
    """How the run read its download, which is how it reads new rows."""

    schema: Schema
    layout: Layout
    sides: dict[str, pl.DataFrame]
    train_ids: pl.DataFrame


@dataclass(frozen=True)
class Request:
    began: float
    deadline: float
    """On the monotonic clock: when the last blend must be on disk."""
    cpus: int
    models: tuple[str, ...]
    pretrained: str | None
    quiet: bool


def stacker_features(schema: Schema, rows: Rows) -> np.ndarray:
    return plain_features(rows.main, schema.names("text"))


def train(
    competition: Competition,
    folds: Folds,
    decisions: list[Decision],
    options: Options,
    request: Request,
    place: Callable[[str], Path],
) -> RunFolder:
    """`place` gives the run's folder from its fingerprint. Nothing is written until all input is known to be good."""
    problem, plan = _problem(competition, folds, options), _plan(competition, folds, options, request)
    identity = fingerprint(competition, problem)
    folder = RunFolder(place(identity).absolute())
    with contextlib.closing(LocalWorkers(request.cpus)) as workers:
        _check_settings(workers, [recipe for recipe in plan if recipe.family in options.settings])
        with folder.claimed(identity), Progress(request.deadline, request.quiet) as progress:
            workers.log = folder.path / "workers.log"
            record = _open(folder, competition, problem, identity)
            agenda = Agenda(folder, problem, plan, request.cpus)
            # The first view is built while the first submission is written.
            if order := agenda.next_order(request.cpus, request.deadline - time.monotonic()):
                workers.submit(order)
            shift = Shift(np.ones(competition.train_count), [])
            if not options.train_only and folds.kind != "time":
                shift = find_shift(competition.schema, competition.rows.main, competition.train_count)
            judge = Judge(folder, problem, stacker_features(competition.schema, competition.rows), shift.weight)
            record = structs.replace(record, decisions=decisions, finished=False, failures={})
            publisher = Publisher(folder, record, problem, competition.layout, competition.sheet, request.began)
            if not record.roster or {member.recipes[0].family for member in record.roster} - {r.family for r in plan}:
                publisher.publish(publisher.prepare(judge.verdict([])))
            encores = Encores(agenda, pseudo_labels=bool(problem.test_count) and not options.train_only)
            cells = len(competition.rows.main) * total_width(problem.task.class_counts)
            scheduler = Scheduler(
                agenda, encores, workers, judge, publisher, progress, 0.15 + cells / BLENDED_CELLS_A_SECOND
            )
            try:
                scheduler.run(request.deadline)
                publisher.note(
                    finished=True,
                    stopped_early=request.deadline - time.monotonic() > 0.2 * (request.deadline - request.began),
                )
            finally:
                publisher.note(findings=shift.findings + _view_findings(folder, plan, competition.train_count))
    return folder


def _problem(competition: Competition, folds: Folds, options: Options) -> Problem:
    if unknown := set(options.views) - set(VIEWS):
        raise InputError(f"views: there is no view {min(unknown)!r}. Choose from {', '.join(VIEWS)}.")
    return Problem(
        task=competition.task,
        space=choose_space(competition.task, competition.targets),
        folds=folds,
        targets=competition.targets,
        weight=competition.weight,
        test_count=competition.test_count,
        seed=options.seed,
        train_only=options.train_only,
        view_settings=options.views,
    )


def _plan(competition: Competition, folds: Folds, options: Options, request: Request) -> list[Recipe]:
    situation = Situation(
        schema=competition.schema,
        task=competition.task,
        train_count=competition.train_count,
        test_count=competition.test_count,
        fold_count=len(folds),
        seconds=request.deadline - request.began,
        cpus=request.cpus,
        named=request.models,
        pretrained=request.pretrained,
    )
    return make_plan(situation, options.settings)


def _check_settings(workers: LocalWorkers, recipes: list[Recipe]) -> None:
    """Only a worker may import a family, and so know its settings."""
    for recipe in recipes:
        workers.submit(Prepare(recipe))
        while (outcome := workers.wait(1)) is None:
            continue
        if outcome.reply.bad_input:
            raise InputError(outcome.reply.error)


def _open(folder: RunFolder, competition: Competition, problem: Problem, identity: str) -> RunRecord:
    if not (folder.path / "run.json").exists():
        folder.save_record(RunRecord(format=FORMAT, metric=problem.task.metric, fingerprint=identity))
    reading = Reading(competition.schema, competition.layout, competition.stored_sides, competition.train_ids)
    for name, value in (("problem", problem), ("reading", reading)):
        if not (folder.path / name).exists():
            storage.save(folder.path / name, value)
    # Written afresh, since the paths of images move with the download.
    replace_value(folder.cached("rows"), (competition.schema, competition.rows))
    return folder.load_record()


def _view_findings(folder: RunFolder, plan: list[Recipe], train_count: int) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for view in dict.fromkeys(recipe.view for recipe in plan if folder.view_notes(recipe.view).exists()):
        notes = folder.load_notes(view)
        findings |= {finding.message: finding for finding in notes.findings}
        if notes.broken is not None and len(notes.broken):
            in_train = int((notes.broken < train_count).sum())
            message = (
                f"Unreadable drawings or images: {in_train} in train, left out, and "
                f"{len(notes.broken) - in_train} in test, predicted as blank."
            )
            findings[message] = Finding("unreadable", message, "Download the files again if there are many.")
    return list(findings.values())
