"""What to do with the time that the plan leaves: other seeds and settings of the best models, and pseudo-labels."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from medalist.engine.scheduling.recipe_state import RecipeState
from medalist.engine.scheduling.work_queue import WorkQueue
from medalist.planning.variations import FEWEST_TRIALS, choices_for, tuned_settings, varied_settings

PATIENCE = 6
"""After this many follow-ups in a row that gain nothing, the run stops early."""
PATIENT_SECONDS = 180
"""A longer budget buys more patience: 10 follow-ups for ten minutes, 26 for two hours."""
SMALLEST_GAIN = 3e-4
SAME_SHARE = 2e-4
"""Of the variance of a model's predictions."""
EARLY_STUDENT_SHARE = 0.1
"""Pseudo-labels seldom help, so they come last unless they take less than this of the free time."""
VARIANT_STRETCH, VARIANT_SHARE = 2.5, 0.03
"""A variant may take this many times as long as its parent, or this share of the free time."""
MOST_VARIANT_SHARE, MOST_FREE_SHARE, UNIT_MARGIN = 0.7, 0.9, 1.2
"""Margins for a recipe that turns out slower than the one that it follows."""
LONGER_STRETCH, LEAST_LONGER_STRETCH = 2.7, 2.25
"""A longer run is tried where this many times the first one's cost is free, and gets at least that many times."""
LEAST_REFITTED_WEIGHT = 0.05
FIRST_SEED = 1000
"""Past any that a plan uses."""


class _Candidate(NamedTuple):
    entry: RecipeState
    weight: float
    """In the blend."""
    free: float
    """The core-seconds of its lane."""


class FollowUps:
    def __init__(
        self, queue: WorkQueue, seconds: float, settings: dict[str, dict[str, Any]], pseudo_labels: bool, fixed: bool
    ) -> None:
        """The user's `settings` are never varied. A `fixed` plan is run as it is, whatever the blends say."""
        self.fixed = fixed
        self._queue, self._settings, self._pseudo_labels = queue, settings, pseudo_labels
        self._patience = round(PATIENCE * max(seconds / PATIENT_SECONDS, 1) ** 0.4)
        self._children: Counter[str] = Counter()
        self._weights: dict[str, float] = {}
        self._errors: dict[str, float] = {}
        self._best: tuple[np.ndarray, np.ndarray] | None = None
        self._added: list[RecipeState] = []
        self._since_gain = 0

    @property
    def exhausted(self) -> bool:
        return self.fixed or self._since_gain >= self._patience

    @property
    def gained_nothing(self) -> bool:
        """Whether the latest follow-ups, which did not help, each had their full chance to."""
        latest = self._added[len(self._added) - self._since_gain :]
        return bool(latest) and all(entry.complete or entry.stop == "useless" for entry in latest)

    def hear(self, weights: dict[str, float], errors: dict[str, float], rows: np.ndarray, losses: np.ndarray) -> None:
        """Take in each model's weight and error, and the blend's loss on each of the rows that it was validated on."""
        self._weights, self._errors = weights, errors
        best_rows, best_losses = self._best or (rows, np.full(len(rows), np.inf))
        # Blends differ in their folds, and only the rows that both have can compare them.
        _, ours, theirs = np.intersect1d(rows, best_rows, assume_unique=True, return_indices=True)
        if losses[ours].sum() < best_losses[theirs].sum() * (1 - SMALLEST_GAIN):
            self._best, self._since_gain = (rows, losses), 0
        wanted = [name for name, weight in weights.items() if weight >= LEAST_REFITTED_WEIGHT]
        self._queue.want(self._queue.entries if self.fixed else wanted)

    def add_one(self, seconds_left: float) -> bool:
        """Put one more recipe on the queue, if any is promising and fits."""
        queue, lanes = self._queue, self._queue.lanes
        # A recipe that waits for a GPU would keep no core busy.
        free = {gpu: queue.free_time(seconds_left, gpu) for gpu in {False, not lanes.has_gpu_work}}
        candidates = [
            _Candidate(entry, weight, free[entry.recipe.claim.gpu])
            for name, entry in queue.entries.items()
            if (weight := self._weights.get(name, 0)) > 0 and entry.complete and name not in queue.failures
            if entry.cost < MOST_FREE_SHARE * free.get(entry.recipe.claim.gpu, 0)
            if UNIT_MARGIN * entry.usual_seconds * (1 + entry.needs_refit) < seconds_left
        ]
        if self.exhausted or not candidates:
            return False
        turns = (self._repeat, self._variant)
        is_last = self._since_gain == self._patience - 1
        heaviest = max(candidates, key=lambda each: each.weight).entry
        is_starved = heaviest.short_of_time and f"{heaviest.recipe.name}+longer" not in queue.entries
        attempts: tuple[Callable[[list[_Candidate]], RecipeState | None], ...] = (
            *([self._repeat] if is_starved else []),
            partial(self._student, most_share=1 if is_last else EARLY_STUDENT_SHARE),
            *(turns if len(queue.entries) % 2 else reversed(turns)),
            partial(self._student, most_share=1),
        )
        for attempt in attempts:
            if added := attempt(candidates):
                self._since_gain += 1
                self._added.append(added)
                return True
        return False

    def _student(self, candidates: list[_Candidate], most_share: float) -> RecipeState | None:
        """One try at pseudo-labels, for the strongest model. Time folds could not judge labels from their future."""
        teachers = [each for each in candidates if not each.entry.by_time and not each.entry.recipe.nested]
        if not (self._pseudo_labels and teachers) or any(each.recipe.teacher for each in self._queue.entries.values()):
            return None
        teacher, _, free = max(teachers, key=lambda each: each.weight)
        if teacher.cost > most_share * free:
            return None
        name, refit = teacher.recipe.name, teacher.recipe.refit if teacher.needs_refit else "never"
        student = structs.replace(teacher.recipe, name=f"{name}+pseudo", teacher=name, refit=refit)
        return self._queue.add(student.claiming(spare=True, weight=1))

    def _variant(self, candidates: list[_Candidate]) -> RecipeState | None:
        """Variants that earn a weight are varied in turn, so the search climbs."""
        parents = [
            each
            for each in candidates
            if choices_for(each.entry.recipe, self._settings) and not each.entry.recipe.nested
            if not (each.entry.recipe.teacher or each.entry.short_of_time) and 2 * each.entry.cost < each.free
        ]
        if not parents:
            return None
        parent, _, free = max(parents, key=lambda each: each.weight / (1 + self._children[each.entry.recipe.name]))
        recipe, number = parent.recipe, len(self._queue.entries)
        self._children[recipe.name] += 1
        choices, trials = choices_for(recipe, self._settings), self._trials(parent)
        # Optuna seeks the best model, and chance finds the unlike ones that a blend needs too.
        if len(trials) >= FEWEST_TRIALS and len(trials) % 2:
            settings = recipe.settings | tuned_settings(choices, trials, number)
        else:
            settings = varied_settings(recipe, choices, number)
        variant = structs.replace(recipe, name=f"{recipe.family}-{number}", settings=settings, seed=FIRST_SEED + number)
        cost = float(np.clip(VARIANT_STRETCH * parent.cost, VARIANT_SHARE * free, MOST_VARIANT_SHARE * free))
        return self._queue.add(variant.claiming(spare=True), cost / (len(parent.required) * recipe.claim.threads))

    def _trials(self, entry: RecipeState) -> list[tuple[dict[str, Any], float]]:
        """The settings and errors of the models that differ from it in their settings alone."""

        def kind(each: RecipeState) -> tuple[object, ...]:
            return each.recipe.family, each.recipe.views, each.recipe.sources, each.validated_folds

        kin = [each for name, each in self._queue.entries.items() if name in self._errors and kind(each) == kind(entry)]
        return [(each.recipe.settings, self._errors[each.recipe.name]) for each in kin]

    def _repeat(self, candidates: list[_Candidate]) -> RecipeState | None:
        candidates = [
            each for each in candidates if not any(_same(each.entry, twin) for twin in self._twins(each.entry))
        ]
        if not candidates:
            return None
        entry, weight, free = max(candidates, key=lambda each: each.weight / (1 + len(self._twins(each.entry))))
        recipe, number = entry.recipe, len(self._queue.entries)
        repeat = structs.replace(recipe, name=f"{recipe.name}+{number}", seed=FIRST_SEED + number).claiming(spare=True)
        # A model that the clock cut short gains more from one longer run than from a twin.
        longer = f"{recipe.name}+longer"
        if (
            entry.short_of_time
            and MOST_FREE_SHARE * free > LONGER_STRETCH * entry.cost
            and longer not in self._queue.entries
        ):
            stretch = max(MOST_FREE_SHARE * weight * free / entry.cost, LEAST_LONGER_STRETCH)
            return self._queue.add(structs.replace(repeat, name=longer), stretch * entry.usual_seconds)
        seconds = max(unit.allowed_seconds for unit in entry.done.values())
        return self._queue.add(structs.replace(repeat, twin_of=recipe.name), seconds, entry.wanted)

    def _twins(self, entry: RecipeState) -> list[RecipeState]:
        return [other for other in self._queue.entries.values() if other.recipe.twin_of == entry.recipe.name]


def _same(entry: RecipeState, twin: RecipeState) -> bool:
    """Whether another seed changed next to nothing."""
    first = entry.done[0].sample
    return 0 in twin.done and bool(np.square(twin.done[0].sample - first).mean() <= SAME_SHARE * first.var(0).mean())
