"""What to do with the time that the plan leaves: other seeds and settings of the best models, and pseudo-labels."""

from collections import Counter
from typing import Any

import numpy as np
from msgspec import structs

from medalist.engine.agenda import Agenda
from medalist.engine.entry import Entry
from medalist.engine.plans.variations import choices_for, varied_settings

PATIENCE = 6
"""After this many encores in a row that gain nothing, the run stops early."""
PATIENT_SECONDS = 180
"""A longer budget buys more patience: 10 encores for ten minutes, 26 for two hours."""
SMALLEST_GAIN = 3e-4
SAME_SHARE = 2e-4
"""Of the variance of a model's predictions."""
EARLY_STUDENT_SHARE = 0.1
"""Pseudo-labels seldom help, so they come last unless they take less than this of the free time."""
VARIANT_STRETCH, VARIANT_SHARE = 2.5, 0.03
"""A variant may take this many times as long as its parent, or this share of the free time."""


class Encores:
    def __init__(
        self, agenda: Agenda, seconds: float, settings: dict[str, dict[str, Any]], pseudo_labels: bool, fixed: bool
    ) -> None:
        """The user's `settings` are never varied. A `fixed` plan is run as it is, whatever the blends say."""
        self.fixed = fixed
        for entry in agenda.entries.values():
            entry.wanted = fixed
        self._agenda, self._settings, self._pseudo_labels = agenda, settings, pseudo_labels
        self._patience = round(PATIENCE * max(seconds / PATIENT_SECONDS, 1) ** 0.4)
        self._children: Counter[str] = Counter()
        self._weights: dict[str, float] = {}
        self._best: tuple[np.ndarray, np.ndarray] | None = None
        self._added: list[Entry] = []
        self._since_gain = 0

    @property
    def exhausted(self) -> bool:
        return self.fixed or self._since_gain >= self._patience

    @property
    def gained_nothing(self) -> bool:
        """Whether the latest encores, which did not help, each had their full chance to."""
        latest = self._added[len(self._added) - self._since_gain :]
        return bool(latest) and all(entry.complete or entry.useless for entry in latest)

    def hear(self, weights: dict[str, float], rows: np.ndarray, losses: np.ndarray) -> None:
        """Take in the latest blend, and its loss on each of the rows that it was validated on."""
        self._weights = weights
        best_rows, best_losses = self._best or (rows, np.full(len(rows), np.inf))
        # Blends differ in their folds, and only the rows that both have can compare them.
        _, ours, theirs = np.intersect1d(rows, best_rows, assume_unique=True, return_indices=True)
        if losses[ours].sum() < best_losses[theirs].sum() * (1 - SMALLEST_GAIN):
            self._best, self._since_gain = (rows, losses), 0
        for entry in self._agenda.entries.values():
            entry.wanted = self.fixed or weights.get(entry.recipe.twin_of or entry.recipe.name, 0) >= 0.05

    def add_one(self, seconds_left: float) -> bool:
        """Put one more recipe on the agenda, if any is promising and fits."""
        agenda = self._agenda
        free = agenda.free_time(seconds_left)
        candidates = [
            entry
            for name, entry in agenda.entries.items()
            if self._weights.get(name, 0) > 0 and entry.complete and name not in agenda.failures
            if entry.cost < 0.9 * free and 1.2 * entry.usual_seconds * (1 + entry.needs_refit) < seconds_left
        ]
        if self.exhausted or not candidates:
            return False
        turns = (self._repeat, self._variant)
        is_last = self._since_gain == self._patience - 1
        added = (
            self._student(candidates, free if is_last else EARLY_STUDENT_SHARE * free)
            or any(encore(candidates, free) for encore in (turns if len(agenda.entries) % 2 else reversed(turns)))
            or self._student(candidates, free)
        )
        if added:
            self._since_gain += 1
            self._added.append(next(reversed(agenda.entries.values())))
        return added

    def _student(self, candidates: list[Entry], most_cost: float) -> bool:
        """One try at pseudo-labels, for the strongest model. Time folds could not judge labels from their future."""
        entries = self._agenda.entries.values()
        teachers = [entry for entry in candidates if not entry.by_time and not entry.recipe.nested]
        if not (self._pseudo_labels and teachers) or any(entry.recipe.teacher for entry in entries):
            return False
        teacher = max(teachers, key=lambda entry: self._weights[entry.recipe.name])
        if teacher.cost > most_cost:
            return False
        name, refit = teacher.recipe.name, teacher.recipe.refit if teacher.needs_refit else "never"
        self._agenda.add(
            structs.replace(teacher.recipe, name=f"{name}+pseudo", teacher=name, refit=refit, spare=True, share=1)
        )
        return True

    def _variant(self, candidates: list[Entry], free: float) -> bool:
        """Variants that earn a weight are varied in turn, so the search climbs."""
        agenda, number = self._agenda, len(self._agenda.entries)
        parents = [
            entry
            for entry in candidates
            if choices_for(entry.recipe, self._settings) and not entry.recipe.nested
            if not (entry.recipe.teacher or entry.short_of_time) and 2 * entry.cost < free
        ]
        if not parents:
            return False
        parent = max(
            parents, key=lambda entry: self._weights[entry.recipe.name] / (1 + self._children[entry.recipe.name])
        )
        recipe = parent.recipe
        self._children[recipe.name] += 1
        settings = varied_settings(recipe, choices_for(recipe, self._settings), number)
        variant = structs.replace(
            recipe, name=f"{recipe.family}-{number}", settings=settings, seed=1000 + number, spare=True
        )
        cost = np.clip(VARIANT_STRETCH * parent.cost, VARIANT_SHARE * free, 0.7 * free)
        agenda.add(variant).unit_seconds = float(cost) / (len(parent.required) * recipe.threads)
        return True

    def _repeat(self, candidates: list[Entry], free: float) -> bool:
        twins = {entry.recipe.name: self._twins(entry) for entry in candidates}
        candidates = [entry for entry in candidates if not any(_same(entry, twin) for twin in twins[entry.recipe.name])]
        if not candidates:
            return False
        entry = max(
            candidates, key=lambda entry: self._weights[entry.recipe.name] / (1 + len(twins[entry.recipe.name]))
        )
        recipe, number = entry.recipe, len(self._agenda.entries)
        repeat = structs.replace(recipe, name=f"{recipe.name}+{number}", seed=1000 + number, spare=True)
        # A model that the clock cut short gains more from one longer run than from a twin.
        longer = f"{recipe.name}+longer"
        if entry.short_of_time and free > 3 * entry.cost and longer not in self._agenda.entries:
            stretch = max(self._weights[recipe.name] * free / entry.cost, 2.5)
            self._agenda.add(structs.replace(repeat, name=longer)).unit_seconds = 0.9 * stretch * entry.usual_seconds
        else:
            twin = self._agenda.add(structs.replace(repeat, twin_of=recipe.name))
            twin.unit_seconds, twin.wanted = max(unit.allowed_seconds for unit in entry.done.values()), entry.wanted
        return True

    def _twins(self, entry: Entry) -> list[Entry]:
        return [other for other in self._agenda.entries.values() if other.recipe.twin_of == entry.recipe.name]


def _same(entry: Entry, twin: Entry) -> bool:
    """Whether another seed changed next to nothing."""
    first = entry.done[0].sample
    return 0 in twin.done and bool(np.square(twin.done[0].sample - first).mean() <= SAME_SHARE * first.var(0).mean())
