"""The loop that keeps the cores busy, the submission current and the deadline.

Training happens in workers, which can be killed, and blending in a thread, which can be abandoned. The loop itself
never waits past the deadline.
"""

import threading
import time
from concurrent.futures import Future, wait

from medalist.engine.agenda import Agenda
from medalist.engine.encores import Encores
from medalist.engine.entry import TRIAL_FOLDS, Entry
from medalist.engine.judge import Judge
from medalist.engine.machines import Machine
from medalist.engine.orders import Train
from medalist.engine.progress import Progress, describe
from medalist.engine.publisher import Edition, Publisher
from medalist.engine.record import REFIT, Ensemble, Member
from medalist.engine.workers import Outcome, Workers
from medalist.errors import InputError

TICK_SECONDS = 0.5
BLENDING_SHARE = 0.06
"""Of one core's time, until the last blend."""
SECONDS_AFTER_INTERRUPT = 5.0
GRACE_SHARE, GRACE_SECONDS = 0.02, 0.2
"""Nothing is planned past the deadline, but late work may finish within the 3% + 1 s that a run may go over."""
LONG_UNIT_SHARE = 0.15
FEWEST_TRIAL_MEMBERS = 3


class Scheduler:
    def __init__(
        self,
        agenda: Agenda,
        encores: Encores,
        workers: Workers,
        judge: Judge,
        publisher: Publisher,
        progress: Progress,
        blend_seconds: float,
    ) -> None:
        """`blend_seconds` is a first guess at what a blend takes."""
        self._agenda, self._encores, self._workers = agenda, encores, workers
        self._judge, self._publisher, self._progress = judge, publisher, progress
        self._blend_seconds, self._next_blend = blend_seconds, 0.0
        self._blending: Future[Edition] | None = None
        self._blended: list[Member] = []
        self._ensemble: Ensemble | None = None
        self._machines: list[Machine] = []

    def run(self, deadline: float) -> None:
        seconds = max(deadline - time.monotonic(), 0)
        limit = deadline + GRACE_SHARE * seconds + GRACE_SECONDS
        try:
            self._train(deadline)
            self._await_long_units(limit, LONG_UNIT_SHARE * seconds)
        except KeyboardInterrupt:
            limit = min(limit, time.monotonic() + SECONDS_AFTER_INTERRUPT)
            raise
        finally:
            self._workers.close()
            self._blend_last(limit)

    def _train(self, deadline: float) -> None:
        workers = self._workers
        while (left := deadline - 1.3 * self._blend_seconds - time.monotonic()) > 0:
            self._collect_blend()
            self._dispatch(left)
            # Work that ends near the deadline is left to the last blend.
            is_due = time.monotonic() > self._next_blend and left > 2 * self._blend_seconds
            if is_due or not workers.running:
                self._start_blend()
            if not workers.running and not self._blending:
                return
            self._progress.show(workers.running)
            if outcome := workers.wait(min(left, TICK_SECONDS)):
                self._record(outcome)
                self._try(self._agenda.entries[outcome.order.recipe.name], left)

    def _try(self, entry: Entry, left: float) -> None:
        ensemble = self._ensemble
        if self._encores.fixed or not ensemble or len(ensemble.members) < FEWEST_TRIAL_MEMBERS:
            return
        if entry.is_on_trial(left * self._agenda.cpus) and not self._judge.could_help(
            entry.recipe, TRIAL_FOLDS, ensemble
        ):
            entry.dropped = entry.useless = True
            self._progress.say(f"{entry.recipe.name}: dropped, as it adds nothing on its first folds")

    def _await_long_units(self, limit: float, long_seconds: float) -> None:
        """A network that misjudges its end by a moment is worth that moment."""
        while (left := limit - 1.3 * self._blend_seconds - time.monotonic()) > 0 and any(
            isinstance(order, Train) and order.seconds > long_seconds for order in self._workers.running
        ):
            if outcome := self._workers.wait(min(left, TICK_SECONDS)):
                self._record(outcome)

    def _dispatch(self, left: float) -> None:
        if (machines := self._workers.machines) != self._machines:
            self._machines = machines
            self._agenda.resize(machines)
        while self._workers.free_cores > 0:
            if order := self._agenda.next_order(self._workers.free_cores, left):
                self._workers.submit(order, self._agenda.patience(order, left))
            elif self._agenda.is_held_up(self._workers.running) or not self._encores.add_one(left):
                return

    def _record(self, outcome: Outcome) -> None:
        order, reply = outcome
        if reply.bad_input:
            raise InputError(reply.error)
        self._agenda.record(outcome)
        if reply.lost:
            self._progress.say(f"{describe(order)} will run again: {reply.error}", "yellow")
        elif reply.error:
            self._progress.say(f"{describe(order)} failed: {reply.error}", "red")
            self._publisher.note(failures=dict(self._agenda.failures))
        elif isinstance(order, Train):
            name, fold = order.recipe.name, order.fold
            result = "trained" if fold == REFIT else _figure(self._judge.fold_score(name, fold))
            cut_short = self._agenda.entries[name].done[fold].cut_short
            self._progress.say(f"{describe(order)}: {result}{' (cut short by its time)' * cut_short}")
        else:
            self._progress.say(f"{describe(order)}: done")

    def _start_blend(self) -> None:
        if self._blending or (roster := self._agenda.roster()) == self._blended:
            return
        blending: Future[Edition] = Future()
        self._blending, self._blended = blending, roster

        def blend() -> None:
            began = time.thread_time()
            try:
                edition = self._publisher.prepare(self._judge.verdict(roster))
                seconds = time.thread_time() - began
                self._blend_seconds = max(seconds, self._blend_seconds)
                self._next_blend = time.monotonic() + seconds / BLENDING_SHARE
                blending.set_result(edition)
            except Exception as error:
                blending.set_exception(error)
            self._workers.wake()

        threading.Thread(target=blend, daemon=True).start()

    def _collect_blend(self) -> None:
        if self._blending and self._blending.done():
            blending, self._blending = self._blending, None
            edition = blending.result()
            try:
                self._publisher.publish(edition)
            except PermissionError as error:
                # Windows cannot replace a file that a spreadsheet has open.
                self._progress.say(f"cannot write the submission; close it if it is open ({error})", "red")
                self._blended = []
                return
            verdict = edition.verdict
            self._ensemble = verdict.ensemble
            weights = {model.name: model.weight for model in verdict.models}
            self._encores.hear(weights, verdict.ensemble.rows, verdict.losses)
            used = sum(model.weight > 0 for model in verdict.models)
            self._progress.say(
                f"blend of {used}: {self._publisher.record.metric} {_figure(verdict.estimate.cv)}", "bold"
            )

    def _blend_last(self, deadline: float) -> None:
        # The first turn finishes a blend that is under way, the second takes in what came since.
        for _ in range(2):
            self._start_blend()
            if self._blending:
                wait([self._blending], max(deadline - time.monotonic(), 0))
                self._collect_blend()


def _figure(score: float | None) -> str:
    return "no score" if score is None else f"{score:.5g}"
