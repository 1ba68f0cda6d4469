"""One call of `run`: makes the plan, and hands it to the scheduler."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from msgspec import structs

from medalist.competition.options import Options
from medalist.diagnostics.finding import Finding
from medalist.engine.execution.gpus import GpuTrials
from medalist.engine.execution.orders import Prepare
from medalist.engine.execution.workers import LocalWorkers, Workers
from medalist.engine.folder.pruning import drop_unread_weights
from medalist.engine.folder.store import RunFolder
from medalist.engine.scheduling.follow_ups import FollowUps
from medalist.engine.scheduling.progress import Progress
from medalist.engine.scheduling.scheduler import Scheduler
from medalist.engine.scheduling.work_queue import WorkQueue
from medalist.engine.session import Session
from medalist.errors import InputError
from medalist.features.view import find_view
from medalist.planning.capacity import SCHEDULER_BYTES, blend_seconds, memory_limit, within_capacity
from medalist.planning.encoders import encoder_decisions, plan_within_reach
from medalist.planning.machines import placed
from medalist.planning.plan import make_plan
from medalist.planning.situation import situation_of
from medalist.registry import offered
from medalist.training.family import Family, family_of
from medalist.training.pretrained.choice import Pretrained
from medalist.training.pretrained.loading import copy_in
from medalist.training.recipe import Recipe

EARLY_SHARE, EARLY_SECONDS = 0.2, 5
"""A run that leaves more than both of these unused has stopped early."""
DIAGNOSTICS_SHARE, DIAGNOSTICS_SECONDS = 0.2, 1
"""Of the time left, and beside that, what looking for leaks and shift may take."""


@dataclass(frozen=True)
class Request:
    began: float
    deadline: float
    """On the monotonic clock: when the last blend must be on disk."""
    cpus: int
    models: tuple[str, ...]
    quiet: bool
    fixed_plan: bool
    cluster: str | None = None
    ranks: int | None = None
    pretrained: Pretrained = field(default_factory=Pretrained)
    all_folds: bool = False
    gpu_trials: GpuTrials = field(default_factory=GpuTrials)


def train(session: Session, request: Request, folder: RunFolder) -> None:
    """Nothing is written until all input is known to be good."""
    gpus, unusable = request.gpu_trials.verdict(request.deadline - time.monotonic())
    with _workers_for(request, gpus) as workers:
        _train_on(workers, session, request, folder, unusable)


@contextlib.contextmanager
def _workers_for(request: Request, gpus: list[str]) -> Iterator[Workers]:
    if request.ranks is not None and (request.ranks < 1 or request.cluster is None):
        raise InputError(
            "--ranks is the number of processes on a cluster that share a network. Give 1 or more, and --cluster."
        )
    with contextlib.closing(LocalWorkers(request.cpus, memory_limit() - SCHEDULER_BYTES, gpus)) as local:
        if request.cluster is None:
            yield local
            return
        from medalist.engine.cluster.connection import connected

        with connected(request.cluster, request.deadline):
            from medalist.engine.cluster.workers import ClusterWorkers

            with contextlib.closing(ClusterWorkers(local)) as workers:
                yield workers


def _settings_checks(options: Options) -> list[Prepare]:
    """Only a worker may import a family or a view, and so know its settings."""
    checks = []
    for name, settings in options.settings.items():
        family = next(family for family in offered(Family) if family.name == name)
        checks += [Prepare(Recipe(name, name, family.views[0], settings))] if family.installed else []
    for view, settings in options.views.items():
        for family in [family for family in offered(Family) if view in family.views][:1]:
            checks += [Prepare(Recipe(family.name, family.name, view), settings)] if family.installed else []
    return checks


def _refuse_forbidden_work(folder: RunFolder, pretrained: Pretrained) -> None:
    """Earlier calls' models stay in the blend, and others may have learned from them."""
    for recipe in folder.load_recipes() if pretrained.wish is False else ():
        is_tuned = family_of(recipe).encoder_setting in recipe.settings
        if is_tuned or any(find_view(view).encodes for view in recipe.views):
            raise InputError(
                f"--no-pretrained: {folder.path} holds {recipe.name}, which is pretrained. Name a new --out."
            )


def _train_on(workers: Workers, session: Session, request: Request, folder: RunFolder, unusable: list[Finding]) -> None:
    problem, options, seconds = session.problem, session.options, request.deadline - request.began
    situation = situation_of(
        session.schema, session.rows, problem.task, problem.folds, options, seconds, workers.machines
    )
    situation = structs.replace(situation, named=request.models, pretrained=request.pretrained)
    _refuse_forbidden_work(folder, request.pretrained)
    plan, lacking = plan_within_reach(
        partial(make_plan, settings=options.settings, own=session.own.recipes()),
        situation,
        lambda name: copy_in(folder.path, name).exists(),
        {view: name for view in folder.built_views() if (name := folder.load_notes(view).encoder)},
    )
    encoders = encoder_decisions(plan, situation)
    unused = list(plan.lead.decisions) if plan.lead else []
    recipes, left_out = within_capacity(plan.recipes, situation, math.inf if request.cluster else memory_limit())
    plan = replace(plan, recipes=placed(recipes, situation, workers.machines, request.ranks))
    workers.run_all(_settings_checks(options))
    continues = folder.is_finished()
    with (
        session.opened(folder, request.began, request.cpus) as publisher,
        Progress(request.deadline, request.quiet) as progress,
    ):
        workers.log = folder.path / "workers.log"
        for decision in encoders:
            progress.say(str(decision))
        queue = WorkQueue(
            folder, problem, workers.machines, request.models, time.monotonic, plan.needs, request.all_folds, seconds
        )
        queue.extend(plan.opening, plan.held_weight)
        # An interrupted call's plan comes before further folds.
        if continues or request.all_folds:
            queue.finish_folds(request.deadline - time.monotonic())
        # The first view is built while the first submission is written.
        if order := queue.next_order([], request.deadline - time.monotonic()):
            workers.submit(order)
        now = time.monotonic()
        left = request.deadline - now
        shift, findings = session.diagnose(now + min(DIAGNOSTICS_SHARE * left + DIAGNOSTICS_SECONDS, left / 2))
        blender = session.blender(folder, shift)
        if not publisher.record.roster:
            publisher.publish(publisher.prepare(blender.blend([])))
        publisher.note(
            failures={},
            findings=findings + lacking + unusable,
            decisions=publisher.record.decisions + encoders + unused + left_out,
        )
        session.empty_rows()
        follow_ups = FollowUps(queue, seconds, options.settings, session.learns_from_test, request.fixed_plan)
        reserve = blend_seconds(plan.recipes, situation)
        Scheduler(plan, queue, follow_ups, workers, blender, publisher, progress, reserve).run(request.deadline)
        is_early = request.deadline - time.monotonic() > max(EARLY_SHARE * seconds, EARLY_SECONDS)
        publisher.note(
            finished=bool(publisher.record.models),
            stopped_early=is_early and follow_ups.gained_nothing and not queue.starved(),
            starved=queue.starved(),
        )
        if not request.fixed_plan:
            drop_unread_weights(folder, [name for name, entry in queue.entries.items() if entry.stop == "useless"])
