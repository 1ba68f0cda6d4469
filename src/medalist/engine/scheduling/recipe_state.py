"""One recipe's progress: which of its units are done, and what they are worth to the blend."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from medalist.engine.folder.record import REFIT, Contribution, UnitResult
from medalist.training.family import family_of
from medalist.training.recipe import Recipe

TRIAL_FOLDS = 2
SAMPLED_ROWS = 200
OVERRUN, OVERRUN_SECONDS, HOGGED_SHARE = 3, 0.5, 0.6
"""A hog's units take this many times their slice and more, and finishing would take this share of all that is left."""
COSTLY_SHARE = 0.025
"""Of the time left. Finishing a cheaper recipe costs less than a wrong verdict on it."""

Stop = Literal["earlier", "no time", "useless", "failed", "replaced", "wanted back"]
"""Why a recipe runs no more units: it is an earlier call's; its slice was too small to start; its first folds added
nothing; it failed; what it reads did, and a copy goes on without; or it is shelved, and a copy is trained for the
blend."""


class Done(NamedTuple):
    seconds: float
    allowed_seconds: float
    chosen: dict[str, float]
    sample: np.ndarray
    """Of its validation predictions."""
    cut_short: bool

    @classmethod
    def of(cls, result: UnitResult) -> Done:
        sample = np.array(result.valid[:SAMPLED_ROWS])
        return cls(result.seconds, result.allowed_seconds, result.chosen, sample, result.cut_short)


@dataclass(eq=False)
class RecipeState:
    """Only the `WorkQueue` changes it."""

    recipe: Recipe
    fold_count: int
    by_time: bool
    """The folds lack the latest rows, so only a refit may predict new ones."""
    done: dict[int, Done] = field(default_factory=dict)
    running: dict[int, float] = field(default_factory=dict)
    """For each running unit, when it began."""
    unit_seconds: float | None = None
    """Set when its first unit of this call starts."""
    wanted: bool = False
    """The blend uses it, so an optional refit is worth its time."""
    stop: Stop | None = None
    is_earlier: bool = False
    """It is an earlier call's, and this one has not asked for it."""
    stands: bool = False
    """An earlier call offered it to the blend, so it counts while it runs more folds."""
    weightless: set[int] = field(default_factory=set)
    """The done units whose weights were dropped, as an earlier blend did not read them."""
    finishing_seconds: float = 0
    """Where its missing units come first, as it is in the blend or has a checkpoint: what a unit was allowed before."""

    @property
    def needs_refit(self) -> bool:
        return self.by_time or self.recipe.refit in {"only", "beside"}

    @property
    def required(self) -> list[int]:
        folds = list(range(self.fold_count))
        return [REFIT, *folds] if self.recipe.refit == "beside" else folds + [REFIT] * self.needs_refit

    @property
    def waiting(self) -> list[int]:
        optional = [REFIT] * (self.wanted and self.recipe.refit == "after" and not self.needs_refit)
        units = [] if self.stop else self.required + optional
        return [fold for fold in units if fold not in self.done and fold not in self.running]

    @property
    def complete(self) -> bool:
        return all(fold in self.done for fold in self.required)

    @property
    def counts_unfinished(self) -> bool:
        """It was to run only a few folds, each a model in itself, so one that ends too late does not lose the rest."""
        recipe = self.recipe
        is_costly = recipe.claim.folds and recipe.refit == "never" and not (self.by_time or recipe.twin_of)
        return bool(is_costly and self.validated_folds and not self.stop)

    @property
    def shelved(self) -> bool:
        """It can still be judged, but no longer predict."""
        return bool(self.weightless and self.validated_folds) and self.weightless >= self._shares(()).keys()

    @property
    def is_unstarted_spare(self) -> bool:
        return self.recipe.claim.spare and self.unit_seconds is None

    @property
    def validated_folds(self) -> int:
        return next((fold for fold in range(self.fold_count) if fold not in self.done), self.fold_count)

    @property
    def usual_seconds(self) -> float:
        """What one of its units takes, or failing that may take."""
        return float(np.mean([unit.seconds for unit in self.done.values()])) if self.done else self.unit_seconds or 0

    @property
    def cost(self) -> float:
        """In core-seconds."""
        return self.usual_seconds * len(self.required) * self.recipe.claim.threads

    @property
    def short_of_time(self) -> bool:
        return any(unit.cut_short for unit in self.done.values())

    def finish_first(self, folds: int) -> None:
        if self.validated_folds < folds and self.stop in (None, "earlier"):
            self.fold_count, self.stop = max(self.fold_count, folds), None
            self.finishing_seconds = max(
                [self.finishing_seconds, *(unit.allowed_seconds for unit in self.done.values())]
            )
            # A planned model may be given more than that.
            if self.finishing_seconds and (self.is_earlier or self.recipe.claim.spare):
                self.unit_seconds = self.finishing_seconds

    def is_hog(self, core_seconds: float) -> bool:
        """It overruns its slice so far that finishing it would take most of `core_seconds`, so it goes last."""
        overruns = any(unit.seconds > OVERRUN * unit.allowed_seconds + OVERRUN_SECONDS for unit in self.done.values())
        return (
            overruns
            and family_of(self.recipe).keeps_time
            and self.usual_seconds * len(self.waiting) > HOGGED_SHARE * core_seconds
        )

    def turn(self, core_seconds: float) -> tuple[bool, ...]:
        """The least goes first. An optional refit waits for the planned models, which may replace it in the blend."""
        return self.is_hog(core_seconds), not self.finishing_seconds, self.is_unstarted_spare, self.complete

    def is_on_trial(self, core_seconds: float) -> bool:
        """A costly recipe must show after its first folds that it has something to add to the blend."""
        recipe = self.recipe
        is_plain = family_of(recipe).prunable and not (recipe.nested or recipe.twin_of or self.finishing_seconds)
        is_costly = self.usual_seconds * len(self.waiting) > COSTLY_SHARE * core_seconds
        return is_plain and is_costly and self.validated_folds == TRIAL_FOLDS < self.fold_count

    def can_start(self, fold: int) -> bool:
        return fold != REFIT or self.recipe.refit == "beside" or self.validated_folds == self.fold_count

    def predicts_test(self, fold: int) -> bool:
        # The first fold always does, so that a recipe cut short can still give a submission.
        return fold in {0, REFIT} or self.recipe.nested or not (self.by_time or self.recipe.refit == "only")

    def choices(self) -> dict[str, float]:
        """The geometric mean of what the folds chose."""
        folds = [unit.chosen for fold, unit in sorted(self.done.items()) if fold != REFIT]
        names = sorted({name for chosen in folds for name in chosen}) if self.recipe.refit != "beside" else []
        return {
            name: float(np.exp(np.mean([np.log(chosen[name]) for chosen in folds if name in chosen]))) for name in names
        }

    def contributions(self, weight: float) -> list[Contribution]:
        shares = self._shares(() if self.shelved else self.weightless)
        return [Contribution(self.recipe.name, fold, weight * share) for fold, share in shares.items()]

    def _shares(self, left_out: Collection[int]) -> dict[int, float]:
        folds = [fold for fold in range(self.validated_folds) if self.predicts_test(fold) and fold not in left_out]
        if REFIT not in self.done or REFIT in left_out:
            return dict.fromkeys(folds, 1 / len(folds))
        if self.by_time or self.recipe.refit == "only" or not folds:
            return {REFIT: 1.0}
        refit = 1 / (len(folds) + 1) if self.recipe.refit == "beside" else 0.5
        return dict.fromkeys(folds, (1 - refit) / len(folds)) | {REFIT: refit}
