"""How much time a recipe gets, and each of its units."""

import math

from medalist.engine.folder.record import REFIT
from medalist.engine.scheduling.recipe_state import RecipeState

LEAST_UNIT_SECONDS = 0.05
GUESSED_UNIT_SECONDS = 0.2
"""For a spare recipe of a family that has not run yet."""
LEAST_STRETCH, USUAL_STRETCH = 0.7, 1.5
"""A spare recipe needs, and asks for, this many times what its family has taken so far."""
REFIT_STRETCH = 1.3
"""A refit has more rows than a fold, and trains longer."""


def claimed(lane: list[RecipeState], now: float) -> float:
    """The core-seconds that the started recipes will still take."""
    return sum(
        entry.recipe.claim.threads
        * (
            sum(max(entry.usual_seconds - (now - began), 0) for began in entry.running.values())
            + len(entry.waiting) * entry.usual_seconds
        )
        for entry in lane
        if entry.unit_seconds is not None
    )


def allotted(entry: RecipeState, lane: list[RecipeState], free: float, held_weight: float) -> float | None:
    """The seconds for each unit, from its slice of the `free` core-seconds. None if that is not worth starting."""
    recipe, claim = entry.recipe, entry.recipe.claim
    units = len(entry.waiting) * claim.threads
    if claim.spare:
        kin = [other for other in lane if other.done and other.recipe.family == recipe.family]
        expected = max((other.usual_seconds for other in kin), default=GUESSED_UNIT_SECONDS) * units
        seconds = min(free, max(free * min(claim.weight / 2, 1), USUAL_STRETCH * expected))
        return max(seconds / units, LEAST_UNIT_SECONDS) if seconds >= LEAST_STRETCH * expected else None
    later = [other.recipe.claim for other in lane if other.unit_seconds is None and other.waiting]
    weights = held_weight + sum(other.weight for other in later if not other.spare)
    units += claim.threads * (recipe.refit == "after" and not entry.needs_refit)
    return max(free * claim.weight / weights / units, LEAST_UNIT_SECONDS)


def for_unit(entry: RecipeState, fold: int, cores: int, seconds_left: float) -> float | None:
    """No more than lets the recipe's other units finish too. None where it should not start."""
    if entry.complete:
        # An optional refit that is rushed would be worse than the folds that it dilutes.
        fits = seconds_left >= entry.usual_seconds
        return REFIT_STRETCH * max(unit.allowed_seconds for unit in entry.done.values()) if fits else None
    turns = math.ceil(len(entry.waiting) / max(cores // entry.recipe.claim.threads, 1))
    turns += REFIT in entry.waiting and fold != REFIT and entry.recipe.refit != "beside" and turns == 1
    return min(entry.unit_seconds or 0, seconds_left / turns)
