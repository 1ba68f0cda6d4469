"""One call of `run`: makes the plan, and hands it to the scheduler."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from medalist.engine.agenda import Agenda
from medalist.engine.encores import Encores
from medalist.engine.machines import placed
from medalist.engine.orders import Prepare
from medalist.engine.plans.capacity import blend_seconds, memory_limit, within_capacity
from medalist.engine.plans.plan import make_plan
from medalist.engine.plans.recipe import Situation
from medalist.engine.progress import Progress
from medalist.engine.scheduler import Scheduler
from medalist.engine.session import Session
from medalist.engine.store import RunFolder
from medalist.engine.workers import LocalWorkers, Workers
from medalist.errors import InputError


@dataclass(frozen=True)
class Request:
    began: float
    deadline: float
    """On the monotonic clock: when the last blend must be on disk."""
    cpus: int
    models: tuple[str, ...]
    pretrained: str | None
    quiet: bool
    cluster: str | None = None
    ranks: int | None = None


def train(session: Session, request: Request, folder: RunFolder) -> None:
    """Nothing is written until all input is known to be good."""
    with _workers_for(request) as workers:
        _train_on(workers, session, request, folder)


@contextlib.contextmanager
def _workers_for(request: Request) -> Iterator[Workers]:
    if request.ranks is not None and (request.ranks < 1 or request.cluster is None):
        raise InputError(
            "--ranks is the number of processes on a cluster that share a network. Give 1 or more, and --cluster."
        )
    with contextlib.closing(LocalWorkers(request.cpus)) as local:
        if request.cluster is None:
            yield local
            return
        from medalist.engine.cluster.connection import connected

        with connected(request.cluster, request.deadline):
            from medalist.engine.cluster.workers import ClusterWorkers

            with contextlib.closing(ClusterWorkers(local)) as workers:
                yield workers


def _train_on(workers: Workers, session: Session, request: Request, folder: RunFolder) -> None:
    problem, options, seconds = session.problem, session.options, request.deadline - request.began
    situation = Situation(
        schema=session.schema,
        task=problem.task,
        train_count=len(problem.targets),
        test_count=problem.test_count,
        fold_count=len(problem.folds),
        seconds=seconds,
        cpus=workers.cpus,
        named=request.models,
        pretrained=request.pretrained,
        text_bytes=sum(int(session.rows.main[name].str.len_bytes().sum()) for name in session.schema.names("text")),
    )
    plan = make_plan(situation, options.settings, session.own.recipes())
    plan, left_out = within_capacity(plan, situation, memory_limit() if request.cluster is None else math.inf)
    plan = placed(plan, situation, workers.machines, request.ranks)
    # Only a worker may import a family, and so know its settings.
    workers.run_all(Prepare(recipe) for recipe in plan if recipe.family in options.settings)
    with (
        session.opened(folder, request.began, request.cpus) as publisher,
        Progress(request.deadline, request.quiet) as progress,
    ):
        workers.log = folder.path / "workers.log"
        agenda = Agenda(folder, problem, plan, situation.cpus)
        # The first view is built while the first submission is written.
        if order := agenda.next_order(situation.cpus, request.deadline - time.monotonic()):
            workers.submit(order)
        judge, kept = session.judge(folder), publisher.record.roster
        if not kept or any(recipe.name not in agenda.entries for member in kept for recipe in member.recipes):
            publisher.publish(publisher.prepare(judge.verdict([])))
        publisher.note(failures={}, findings=session.findings, decisions=publisher.record.decisions + left_out)
        session.empty_rows()
        encores = Encores(agenda, pseudo_labels=bool(problem.test_count) and not options.train_only)
        reserve = blend_seconds(plan, situation)
        Scheduler(agenda, encores, workers, judge, publisher, progress, reserve).run(request.deadline)
        publisher.note(finished=True, stopped_early=request.deadline - time.monotonic() > max(0.2 * seconds, 5))
