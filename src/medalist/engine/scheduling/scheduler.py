"""The loop that keeps the cores busy, the submission current and the deadline.

Training happens in workers, which can be killed, and blending in a thread, which can be abandoned. The loop itself
never waits past the deadline.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace

from medalist.engine.blending.blender import Blender
from medalist.engine.blending.publisher import Edition, Publisher
from medalist.engine.execution.orders import Train
from medalist.engine.execution.workers import Outcome, Workers
from medalist.engine.folder.record import REFIT, Ensemble, Member
from medalist.engine.scheduling.follow_ups import FollowUps
from medalist.engine.scheduling.progress import Progress, describe
from medalist.engine.scheduling.recipe_state import TRIAL_FOLDS, RecipeState
from medalist.engine.scheduling.roster import blend_that_predicts
from medalist.engine.scheduling.work_queue import WorkQueue
from medalist.errors import InputError
from medalist.interrupts import in_background
from medalist.planning.plan import Plan

TICK_SECONDS = 0.5
BLENDING_SHARE = 0.06
"""Of one core's time, until the last blend."""
SECONDS_AFTER_INTERRUPT = 5.0
GRACE_SHARE, GRACE_SECONDS = 0.02, 0.2
"""Nothing is planned past the deadline, but late work may finish within the 3% + 1 s that a run may go over."""
BLEND_MARGIN = 1.3
"""The last blend has more models than any before it."""
LONG_UNIT_SHARE = 0.15
"""Of the budget. Losing so long a unit at the deadline would cost more than waiting for it."""
FEWEST_TRIAL_MEMBERS = 3
"""A smaller blend is no measure of what a recipe could add."""


@dataclass
class Scheduler:
    plan: Plan
    queue: WorkQueue
    follow_ups: FollowUps
    workers: Workers
    blender: Blender
    publisher: Publisher
    progress: Progress
    blend_seconds: float
    """A first guess at what a blend takes, and later the longest that one took."""
    now: Callable[[], float] = time.monotonic
    background: Callable[[Callable[[], Edition]], Future[Edition]] = in_background
    _next_blend: float = 0.0
    _blending: Future[Edition] | None = None
    _blended: list[Member] = field(default_factory=list)
    _ensemble: Ensemble | None = None

    def run(self, deadline: float) -> None:
        seconds = max(deadline - self.now(), 0)
        limit = deadline + GRACE_SHARE * seconds + GRACE_SECONDS
        try:
            self._train(deadline)
            self._await_long_units(limit, LONG_UNIT_SHARE * seconds)
        except KeyboardInterrupt:
            limit = min(limit, self.now() + SECONDS_AFTER_INTERRUPT)
            raise
        finally:
            self.workers.close()
            self._blend_last(limit)

    def _train(self, deadline: float) -> None:
        workers = self.workers
        while (left := deadline - BLEND_MARGIN * self.blend_seconds - self.now()) > 0:
            self._collect_blend()
            self._dispatch(left)
            # Work that ends near the deadline is left to the last blend.
            is_due = self.now() > self._next_blend and left > 2 * self.blend_seconds
            if is_due or not workers.running:
                self._start_blend()
            if not workers.running and not self._blending:
                return
            self.progress.show(workers.running)
            if outcome := workers.wait(min(left, TICK_SECONDS)):
                self._record(outcome)
                self._prune(self.queue.entries[outcome.order.recipe.name], left)

    def _prune(self, entry: RecipeState, left: float) -> None:
        ensemble = self._ensemble
        if self.follow_ups.fixed or not ensemble or len(ensemble.members) < FEWEST_TRIAL_MEMBERS:
            return
        if entry.is_on_trial(left * self.queue.lanes.width(entry.recipe.claim.gpu)) and not self.blender.could_help(
            entry.recipe, TRIAL_FOLDS, ensemble
        ):
            self.queue.prune(entry.recipe.name)
            self.progress.say(f"{entry.recipe.name}: dropped, as it adds nothing on its first folds")

    def _await_long_units(self, limit: float, long_seconds: float) -> None:
        """A network that misjudges its end by a moment is worth that moment."""
        while (left := limit - BLEND_MARGIN * self.blend_seconds - self.now()) > 0 and any(
            isinstance(order, Train) and order.seconds > long_seconds for order in self.workers.running
        ):
            if outcome := self.workers.wait(min(left, TICK_SECONDS)):
                self._record(outcome)

    def _dispatch(self, left: float) -> None:
        queue, workers = self.queue, self.workers
        queue.resize(workers.machines)
        while True:
            if order := queue.next_order(workers.running, left):
                workers.submit(order, queue.patience(order, left))
            elif (workers.running and not queue.has_idle_core(workers.running)) or not (
                self._end_trial() if self.plan.trial else self.follow_ups.add_one(left)
            ):
                return

    def _end_trial(self) -> bool:
        """Once every probe has a fold to show, or never will, the rest of the plan follows from them."""
        probes = {name: self.queue.planned(name) for name in self.plan.probes}
        awaited = [each for each in probes.values() if not (each.validated_folds or each.stop)]
        if self.workers.running and not all(self.queue.groundwork.awaits_download(each.recipe) for each in awaited):
            return False
        if self.workers.running and self.follow_ups.fixed:
            # Which folds are in by now is a matter of chance.
            return False
        shown = {name: each for name, each in probes.items() if each.validated_folds and each.stop != "failed"}
        folds = min((each.validated_folds for each in shown.values()), default=0)
        appraisals = self.blender.appraise([each.recipe for each in shown.values()], folds) if shown else {}
        self.queue.extend(self.plan.sequel({name: appraisals[each.recipe.name] for name, each in shown.items()}))
        self.plan = replace(self.plan, trial=None)
        return True

    def _record(self, outcome: Outcome) -> None:
        order, reply = outcome
        if reply.bad_input:
            raise InputError(reply.error)
        self.queue.record(outcome)
        if reply.lost:
            self.progress.say(f"{describe(order)} will run again: {reply.error}", "yellow")
        elif reply.error:
            self.progress.say(f"{describe(order)} failed: {reply.error}", "red")
            self.publisher.note(failures=dict(self.queue.failures))
        elif isinstance(order, Train):
            name, fold = order.recipe.name, order.fold
            result = "trained" if fold == REFIT else _figure(self.blender.fold_score(name, fold))
            cut_short = self.queue.entries[name].done[fold].cut_short
            self.progress.say(f"{describe(order)}: {result}{' (cut short by its time)' * cut_short}")
        else:
            self.progress.say(f"{describe(order)}: done")

    def _start_blend(self) -> None:
        if self._blending or (roster := self.queue.roster()) == self._blended:
            return

        shelved = {name for name, entry in self.queue.entries.items() if entry.shelved}

        def blend() -> Edition:
            began = time.thread_time()
            edition = self.publisher.prepare(blend_that_predicts(self.blender.blend, roster, shelved))
            seconds = time.thread_time() - began
            self.blend_seconds = max(seconds, self.blend_seconds)
            self._next_blend = self.now() + seconds / BLENDING_SHARE
            return edition

        self._blending, self._blended = self.background(blend), roster
        self._blending.add_done_callback(lambda _: self.workers.wake())

    def _collect_blend(self) -> None:
        if self._blending and self._blending.done():
            blending, self._blending = self._blending, None
            edition = blending.result()
            for member in (member for member in self._blended if member not in edition.blended.roster):
                self.queue.train_again(member.name)
            self._blended = edition.blended.roster
            if not self._blended:
                return
            try:
                self.publisher.publish(edition)
            except PermissionError as error:
                # Windows cannot replace a file that a spreadsheet has open.
                self.progress.say(f"cannot write the submission; close it if it is open ({error})", "red")
                self._blended = []
                return
            blended = edition.blended
            self._ensemble = blended.ensemble
            weights = {model.name: model.weight for model in blended.models}
            sign = -1 if self.publisher.record.higher_is_better else 1
            errors = {model.name: sign * model.cv for model in blended.models if model.cv is not None}
            self.follow_ups.hear(weights, errors, blended.ensemble.rows, blended.losses)
            used = sum(model.weight > 0 for model in blended.models)
            self.progress.say(f"blend of {used}: {self.publisher.record.metric} {_figure(blended.estimate.cv)}", "bold")

    def _blend_last(self, deadline: float) -> None:
        # The first turn finishes a blend that is under way, the second takes in what came since.
        for _ in range(2):
            self._start_blend()
            if self._blending:
                wait([self._blending], max(deadline - self.now(), 0))
                self._collect_blend()


def _figure(score: float | None) -> str:
    return "no score" if score is None else f"{score:.5g}"
