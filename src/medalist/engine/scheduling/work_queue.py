"""Every recipe's progress, and what each free core does next and for how long."""

import math
from collections.abc import Callable, Collection

from msgspec import structs

from medalist.engine.execution.orders import BuildView, Fetch, Order, Prepare, Train
from medalist.engine.execution.workers import Outcome
from medalist.engine.folder.own_code import OWN
from medalist.engine.folder.record import REFIT, Member, Problem
from medalist.engine.folder.store import REST, RunFolder
from medalist.engine.scheduling import slices
from medalist.engine.scheduling.earlier_work import EarlierWork, affordable_folds, are_alike
from medalist.engine.scheduling.groundwork import Groundwork
from medalist.engine.scheduling.lanes import Lanes
from medalist.engine.scheduling.recipe_state import Done, RecipeState
from medalist.engine.scheduling.roster import roster_of
from medalist.planning.machines import Machine, fitted
from medalist.planning.plan import Needs
from medalist.training.family import family_of
from medalist.training.recipe import Recipe

HANG_STRETCH, HANG_SECONDS, HANG_SHARE = 4, 5, 0.4
"""A unit hangs once it has taken this many times its slice and some seconds more, and this share of the time left."""
STOPGAP_SHARE = 0.25
"""Of the time left: the longest unit that starts while others wait for a slow download."""


class WorkQueue:
    def __init__(
        self,
        folder: RunFolder,
        problem: Problem,
        machines: list[Machine],
        named: tuple[str, ...],
        now: Callable[[], float],
        needs: Needs | None = None,
        all_folds: bool = False,
        seconds: float = 0,
    ) -> None:
        """`named` are the only families that the submission may use, if the user named any."""
        self.entries: dict[str, RecipeState] = {}
        self.failures: dict[str, str] = {}
        self._folder, self._folds, self._machines, self._named, self._now = folder, problem.folds, machines, named, now
        self.groundwork = Groundwork(folder, needs or Needs(), now)
        self._prepared: set[str] = set()
        self._planned: set[str] = set()
        self._renamed: dict[str, str] = {}
        self._held_weight = 0.0
        self._earlier, self._all_folds = EarlierWork(folder, len(self._folds), seconds), all_folds

    def extend(self, plan: list[Recipe], held_weight: float = 0) -> None:
        """Add planned recipes, or give them a new claim. `held_weight` keeps time back for those that will follow."""
        self._held_weight = held_weight
        for recipe in plan:
            if recipe.name in self._renamed:
                entry = self.planned(recipe.name)
                entry.recipe = structs.replace(entry.recipe, claim=fitted(recipe, self._machines).claim)
                entry.fold_count = max(entry.fold_count, self._fold_count(recipe))
                continue
            inputs = tuple(self._renamed[name] for name in recipe.inputs)
            name = self._renamed[recipe.name] = self.add(structs.replace(recipe, inputs=inputs)).recipe.name
            self._planned |= set() if recipe.claim.spare else {name}
            self._clear_of_obstacles(self.entries[name])
        # Earlier calls' work stays in the blend. A stored estimator is code, which only passing it again may run.
        earlier = [each for each in self._earlier.recipes.values() if each.family in (self._named or [each.family])]
        for recipe in sorted(earlier, key=lambda recipe: (recipe.teacher is not None, len(recipe.inputs))):
            if recipe.name not in self.entries and recipe.family != OWN and set(recipe.sources) <= set(self.entries):
                entry = self.entries[recipe.name] = self._entry(recipe)
                entry.is_earlier, entry.unit_seconds = True, entry.finishing_seconds or None
                entry.stop = None if entry.finishing_seconds else "earlier"

    def planned(self, name: str) -> RecipeState:
        """By its name in the plan."""
        return self.entries[self._renamed[name]]

    def add(self, recipe: Recipe, unit_seconds: float | None = None, wanted: bool = False) -> RecipeState:
        """Put `recipe` last, with the work kept for it. If its name has other work, it takes a numbered one."""
        taken = {name for name, entry in self.entries.items() if not entry.is_earlier}
        names = (name for name in self._earlier.names_for(recipe) if name not in taken)
        entries = (self._entry(structs.replace(recipe, name=name)) for name in names)
        entry = next(each for each in entries if not (each.shelved and self._earlier.is_outgrown(each, recipe)))
        entry.unit_seconds, entry.wanted, entry.stop = unit_seconds, wanted, "useless" if entry.shelved else None
        if (earlier := self.entries.pop(entry.recipe.name, None)) and earlier.finishing_seconds:
            earlier.recipe, earlier.is_earlier = entry.recipe, False
            earlier.fold_count, entry = max(earlier.fold_count, entry.fold_count), earlier
        self.entries[entry.recipe.name] = entry
        return entry

    def finish_folds(self, seconds_left: float) -> None:
        """Put the missing folds of the latest blend's models first, as many as the time covers."""
        if self._folder.cached(REST).exists() and not self._all_folds:
            # Rows that no model has seen are worth more than another fold.
            return
        blended, folds = self._earlier.blended(self.entries), len(self._folds)
        folds = folds if self._all_folds else affordable_folds(blended, self.lanes, seconds_left, folds)
        for entry in blended:
            entry.finish_first(folds)

    def train_again(self, name: str) -> None:
        """The blend wants a shelved model, so a copy takes its place."""
        entry = self.entries[name]
        entry.stop, entry.is_earlier = "wanted back", False
        copies = [other for other in self.entries.values() if are_alike(other.recipe, entry.recipe)]
        if all(copy.shelved or (copy.stop == "earlier" and not copy.complete) for copy in copies):
            self.add(entry.recipe.claiming(spare=True, weight=1))

    def want(self, names: Collection[str]) -> None:
        """These recipes, their twins, and no others are worth an optional refit."""
        for name, entry in self.entries.items():
            entry.wanted = (entry.recipe.twin_of or name) in names

    def prune(self, name: str) -> None:
        self.entries[name].stop = "useless"

    def resize(self, machines: list[Machine]) -> None:
        """Nodes of a cluster may have come or gone."""
        if machines != self._machines:
            self._machines = machines
            for entry in self.entries.values():
                entry.recipe = fitted(entry.recipe, machines)

    @property
    def lanes(self) -> Lanes:
        busy = (entry for entry in self.entries.values() if entry.recipe.claim.gpu)
        return Lanes(self._machines, any(entry.waiting or entry.running for entry in busy))

    def next_order(self, running: list[Order], seconds_left: float) -> Order | None:
        """The most urgent work that can start now. Spare recipes wait until all others of their lane have started."""
        lanes = self.lanes
        for gpu in (True, False):
            waiting = [entry for entry in self._lane(gpu) if entry.waiting]
            if waiting and lanes.has_room(gpu, 1, running) and (order := self._next_of(waiting, running, seconds_left)):
                return order
        return None

    def patience(self, order: Order, seconds_left: float) -> float:
        """How long `order` may run before it is taken to hang. Only other recipes' need of its core limits that."""
        others_wait = any(entry.waiting for name, entry in self.entries.items() if name != order.recipe.name)
        if not (isinstance(order, Train) and family_of(order.recipe).keeps_time and (others_wait or self._held_weight)):
            return math.inf
        return max(HANG_STRETCH * order.seconds + HANG_SECONDS, HANG_SHARE * seconds_left)

    def has_idle_core(self, running: list[Order]) -> bool:
        """Whether there is room for more recipes, with none waiting for a view, memory or several cores."""
        waiting = [entry.recipe for entry in self._lane(gpu=False) if entry.waiting and not entry.complete]
        is_held_up = running and any(
            recipe.claim.threads > 1 or self.groundwork.holds_up(recipe) or not self.lanes.has_memory(recipe, running)
            for recipe in waiting
            if not self.groundwork.awaits_download(recipe)
        )
        return self.lanes.has_room(False, 1, running) and not is_held_up

    def record(self, outcome: Outcome) -> None:
        order, error = outcome.order, outcome.reply.error
        if isinstance(order, Fetch | BuildView):
            self.groundwork.record(order, error)
            for entry in list(self.entries.values()):
                self._clear_of_obstacles(entry)
            return
        entry = self.entries[order.recipe.name]
        if isinstance(order, Train):
            del entry.running[order.fold]
            if not error:
                entry.done[order.fold] = Done.of(self._folder.load_result(order.recipe.name, order.fold))
        if error and not outcome.reply.lost:
            self._fail(entry, error)

    def roster(self) -> list[Member]:
        return roster_of([each for each in self.entries.values() if each.stop != "wanted back"], self._all_folds)

    def starved(self) -> list[str]:
        """The planned recipes that the time did not cover."""
        unfinished = [name for name, entry in self.entries.items() if not entry.complete]
        return [name for name in unfinished if name in self._planned and self.entries[name].stop in (None, "no time")]

    def free_time(self, seconds_left: float, gpu: bool) -> float:
        """The core-seconds of a lane that no started recipe has a claim on."""
        return seconds_left * self.lanes.width(gpu) - slices.claimed(self._lane(gpu), self._now())

    def _lane(self, gpu: bool) -> list[RecipeState]:
        return [entry for entry in self.entries.values() if entry.recipe.claim.gpu == gpu]

    def _next_of(self, waiting: list[RecipeState], running: list[Order], seconds_left: float) -> Order | None:
        lanes, gpu = self.lanes, waiting[0].recipe.claim.gpu
        core_seconds = seconds_left * lanes.width(gpu)
        blocked: list[Recipe] = []
        for entry in sorted(waiting, key=lambda each: each.turn(core_seconds)):
            recipe = entry.recipe
            if entry.is_unstarted_spare and any(not other.claim.spare for other in blocked):
                break
            if not self.groundwork.is_done(recipe):
                if groundwork := self.groundwork.next_order(recipe, lanes.width(gpu), seconds_left):
                    return groundwork
                blocked += [recipe] * self.groundwork.holds_up(recipe)
            elif (fold := next((fold for fold in entry.waiting if self._is_ready(entry, fold)), None)) is not None:
                if not (lanes.has_room(gpu, recipe.claim.threads, running) and lanes.has_memory(recipe, running)):
                    return None
                if order := self._start(entry, fold, seconds_left):
                    return order
        if blocked and blocked[0].family not in self._prepared:
            self._prepared.add(blocked[0].family)
            return Prepare(blocked[0])
        return None

    def _start(self, entry: RecipeState, fold: int, seconds_left: float) -> Train | None:
        recipe, gpu = entry.recipe, entry.recipe.claim.gpu
        if not entry.complete and entry.unit_seconds is None:
            allotted = slices.allotted(entry, self._lane(gpu), self.free_time(seconds_left, gpu), self._held_weight)
            entry.unit_seconds = max(allotted or 0, entry.finishing_seconds) or None
            entry.stop = None if entry.unit_seconds else "no time"
        if entry.stop or (seconds := slices.for_unit(entry, fold, self.lanes.width(gpu), seconds_left)) is None:
            return None
        if any(self.groundwork.awaits_download(each.recipe) for each in self.entries.values()):
            seconds = min(seconds, STOPGAP_SHARE * seconds_left)
        self._folder.save_recipe(recipe)
        entry.running[fold] = self._now()
        chosen = entry.choices() if fold == REFIT else {}
        return Train(recipe, str(self._folder.path), fold, seconds, seconds_left, entry.predicts_test(fold), chosen)

    def _entry(self, recipe: Recipe) -> RecipeState:
        entry = RecipeState(fitted(recipe, self._machines), self._fold_count(recipe), self._folds.kind == "time")
        self._earlier.restore(entry)
        return entry

    def _fold_count(self, recipe: Recipe) -> int:
        return min((not self._all_folds and recipe.claim.folds) or len(self._folds), len(self._folds))

    def _is_ready(self, entry: RecipeState, fold: int) -> bool:
        return entry.can_start(fold) and all(fold in self.entries[name].done for name in entry.recipe.sources)

    def _clear_of_obstacles(self, entry: RecipeState) -> None:
        """A recipe fails with its own view or encoder, and goes on without any other."""
        recipe = entry.recipe
        if entry.stop or entry.complete:
            return
        if obstacle := self.groundwork.obstacle(recipe):
            self._fail(entry, obstacle)
        elif (usable := self.groundwork.usable(recipe.embeddings)) != recipe.embeddings:
            self._replace(entry, embeddings=usable)

    def _fail(self, entry: RecipeState, reason: str) -> None:
        entry.stop = "failed"
        self.failures.setdefault(name := entry.recipe.name, reason)
        for reader in [other for other in self.entries.values() if name in other.recipe.inputs and other.waiting]:
            self._replace(reader, inputs=tuple(source for source in reader.recipe.inputs if source != name))

    def _replace(self, entry: RecipeState, **changes: tuple[str, ...]) -> None:
        entry.stop = "replaced"
        self.add(structs.replace(entry.recipe, **changes))
