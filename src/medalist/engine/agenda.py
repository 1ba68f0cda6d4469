"""Decides what each free core does next, and for how long."""

import math
import shutil
import time
from itertools import count

from msgspec import structs

from medalist.engine.entry import Done, Entry
from medalist.engine.machines import Machine, fitted
from medalist.engine.orders import BuildView, Order, Prepare, Train
from medalist.engine.own_code import OWN
from medalist.engine.plans.recipe import Recipe
from medalist.engine.record import REFIT, Member, Problem
from medalist.engine.store import RunFolder
from medalist.engine.workers import Outcome
from medalist.errors import DamagedError

LEAST_UNIT_SECONDS = 0.05


class Agenda:
    def __init__(
        self, folder: RunFolder, problem: Problem, plan: list[Recipe], cpus: int, named: tuple[str, ...]
    ) -> None:
        """`named` are the only families that the submission may use, if the user named any."""
        self.folder, self.cpus = folder, cpus
        self.entries: dict[str, Entry] = {}
        self.failures: dict[str, str] = {}
        self._folds = problem.folds
        self._building: set[str] = set()
        self._prepared: set[str] = set()
        self._stored = {recipe.name: recipe for recipe in folder.load_recipes()}
        renamed: dict[str, str] = {}
        for recipe in plan:
            inputs = tuple(renamed[name] for name in recipe.inputs)
            renamed[recipe.name] = self.add(structs.replace(recipe, inputs=inputs)).recipe.name
        self._planned = {renamed[recipe.name] for recipe in plan if not recipe.spare}
        # Earlier calls' work stays in the blend. A stored estimator is code, which only passing it again may run.
        earlier = [
            each for each in self._stored.values() if each.family in (named or [each.family]) and each.family != OWN
        ]
        for recipe in sorted(earlier, key=lambda recipe: (recipe.teacher is not None, len(recipe.inputs))):
            if recipe.name not in self.entries and set(recipe.sources) <= set(self.entries):
                self.add(recipe).dropped = True

    def add(self, recipe: Recipe) -> Entry:
        """Put `recipe` last, with the work kept for it. If its name has other work, it takes a numbered one."""
        name, number = recipe.name, 1
        while name in self.entries or (name in self._stored and _essence(self._stored[name]) != _essence(recipe)):
            name = f"{recipe.name}~{(number := number + 1)}"
        recipe = structs.replace(recipe, name=name, threads=min(recipe.threads, self.cpus))
        entry = Entry(recipe, min(recipe.folds or len(self._folds), len(self._folds)), self._folds.kind == "time")
        for fold in (REFIT, *range(len(self._folds))):
            if self.folder.result(name, fold).exists():
                try:
                    entry.done[fold] = Done.of(self.folder.load_result(name, fold))
                except DamagedError:
                    shutil.rmtree(self.folder.result(name, fold).parent)
        entry.fold_count = max(entry.fold_count, next(fold for fold in count() if fold not in entry.done))
        self.entries[name] = entry
        return entry

    def resize(self, machines: list[Machine]) -> None:
        """Nodes of a cluster have come or gone."""
        self.cpus = sum(machine.cpus for machine in machines)
        for entry in self.entries.values():
            entry.recipe = fitted(entry.recipe, machines)

    def next_order(self, free_cores: int, seconds_left: float) -> Order | None:
        """The most urgent work that can start now. Spare recipes wait until all others have started."""
        waiting = [entry for entry in self.entries.values() if entry.waiting]
        blocked: list[Entry] = []
        core_seconds = seconds_left * self.cpus
        for entry in sorted(
            waiting, key=lambda entry: (entry.is_hog(core_seconds), entry.recipe.spare and entry.unit_seconds is None)
        ):
            recipe = entry.recipe
            if recipe.spare and entry.unit_seconds is None and any(not other.recipe.spare for other in blocked):
                break
            if not self._has_view(recipe.view):
                if recipe.view not in self._building:
                    self._building.add(recipe.view)
                    return BuildView(recipe, str(self.folder.path), self.cpus)
                blocked.append(entry)
                continue
            fold = next((fold for fold in entry.waiting if self._is_ready(entry, fold)), None)
            if fold is None:
                continue
            if recipe.threads > free_cores:
                return None
            if order := self._start(entry, fold, seconds_left):
                return order
        if blocked and (recipe := blocked[0].recipe).family not in self._prepared:
            self._prepared.add(recipe.family)
            return Prepare(recipe)
        return None

    def patience(self, order: Order, seconds_left: float) -> float:
        """How long `order` may run before it is taken to hang. Only other recipes' need of its core limits that."""
        others_wait = any(entry.waiting for name, entry in self.entries.items() if name != order.recipe.name)
        return max(4 * order.seconds + 5, 0.4 * seconds_left) if isinstance(order, Train) and others_wait else math.inf

    def is_held_up(self, running: list[Order]) -> bool:
        """Whether work waits for a view or for more cores, so that nothing should be added ahead of it."""
        waiting = [entry.recipe for entry in self.entries.values() if entry.waiting and not entry.complete]
        return bool(running) and any(recipe.threads > 1 or recipe.view in self._building for recipe in waiting)

    def record(self, outcome: Outcome) -> None:
        order, error = outcome.order, outcome.reply.error
        if isinstance(order, BuildView):
            self._building.remove(order.recipe.view)
            for entry in self.entries.values():
                if error and entry.recipe.view == order.recipe.view:
                    self._fail(entry, f"its {order.recipe.view} view failed: {error}")
            return
        entry = self.entries[order.recipe.name]
        if isinstance(order, Train):
            del entry.running[order.fold]
            if not error:
                entry.done[order.fold] = Done.of(self.folder.load_result(order.recipe.name, order.fold))
        if error and not outcome.reply.lost:
            self._fail(entry, error)

    def roster(self) -> list[Member]:
        """The finished models. One that was cut short stands in only while there is no other."""
        whole = [entry for entry in self.entries.values() if entry.complete]
        entries = whole or [entry for entry in self.entries.values() if entry.validated_folds]
        members = []
        for entry in entries:
            if entry.recipe.twin_of is None:
                twins = [entry, *(twin for twin in whole if twin.recipe.twin_of == entry.recipe.name)]
                twins = [twin for twin in twins if twin.validated_folds >= entry.validated_folds]
                contributions = [part for twin in twins for part in twin.contributions(1 / len(twins))]
                members.append(
                    Member(tuple(twin.recipe for twin in twins), entry.validated_folds, tuple(contributions))
                )
        return members

    def starved(self) -> list[str]:
        """The planned recipes that neither finished, failed nor proved useless."""
        return [
            name
            for name, entry in self.entries.items()
            if name in self._planned and not (entry.complete or entry.useless or name in self.failures)
        ]

    def free_time(self, seconds_left: float) -> float:
        """The core-seconds that no started recipe has a claim on."""
        now, claimed = time.monotonic(), 0.0
        for entry in self.entries.values():
            if entry.unit_seconds is not None:
                running = sum(max(entry.usual_seconds - (now - began), 0) for began in entry.running.values())
                claimed += entry.recipe.threads * (running + len(entry.waiting) * entry.usual_seconds)
        return seconds_left * self.cpus - claimed

    def _start(self, entry: Entry, fold: int, seconds_left: float) -> Train | None:
        recipe = entry.recipe
        if entry.complete:
            # An optional refit that is rushed would be worse than the folds that it dilutes.
            if seconds_left < 1.3 * entry.usual_seconds:
                return None
            seconds = 1.3 * max(unit.allowed_seconds for unit in entry.done.values())
        else:
            if entry.unit_seconds is None and not self._allot(entry, seconds_left):
                entry.dropped = True
                return None
            turns = math.ceil(len(entry.waiting) / (self.cpus // recipe.threads))
            turns += REFIT in entry.waiting and fold != REFIT and recipe.refit != "beside" and turns == 1
            seconds = min(entry.unit_seconds or 0, seconds_left / turns)
        self.folder.save_recipe(recipe)
        entry.running[fold] = time.monotonic()
        chosen = entry.choices() if fold == REFIT else {}
        return Train(recipe, str(self.folder.path), fold, seconds, seconds_left, entry.predicts_test(fold), chosen)

    def _allot(self, entry: Entry, seconds_left: float) -> bool:
        """Give a recipe its slice of the free time, unless that is too little to be worth starting."""
        recipe, free = entry.recipe, self.free_time(seconds_left)
        units = len(entry.waiting) * recipe.threads
        if recipe.spare:
            kin = [other for other in self.entries.values() if other.done and other.recipe.family == recipe.family]
            expected = max((other.usual_seconds for other in kin), default=0.2) * units
            allotted = min(free, max(free * min(recipe.share / 2, 1), 1.5 * expected))
            if allotted < 0.7 * expected:
                return False
        else:
            later = [other for other in self.entries.values() if other.unit_seconds is None and other.waiting]
            shares = sum(other.recipe.share for other in later if not other.recipe.spare)
            allotted = free * recipe.share / shares
            units += recipe.threads * (recipe.refit == "after" and not entry.needs_refit)
        entry.unit_seconds = max(allotted / units, LEAST_UNIT_SECONDS)
        return True

    def _is_ready(self, entry: Entry, fold: int) -> bool:
        sources = [self.entries[name] for name in entry.recipe.sources]
        return entry.can_start(fold) and all(fold in source.done for source in sources)

    def _has_view(self, view: str) -> bool:
        return (
            view not in self._building and self.folder.view_notes(view).exists() and self.folder.cached(view).exists()
        )

    def _fail(self, entry: Entry, reason: str) -> None:
        entry.dropped = True
        self.failures.setdefault(name := entry.recipe.name, reason)
        for reader in [other for other in self.entries.values() if name in other.recipe.inputs and other.waiting]:
            reader.dropped = True
            self._planned.discard(reader.recipe.name)
            inputs = tuple(source for source in reader.recipe.inputs if source != name)
            self.add(structs.replace(reader.recipe, inputs=inputs))


def _essence(recipe: Recipe) -> Recipe:
    """What makes a recipe's units what they are, apart from the time that they get."""
    return structs.replace(recipe, name="", share=1, folds=None, threads=1, ranks=1, spare=False)
