"""What earlier calls left in the run folder, and which of its folds a call that continues the run finishes first."""

import shutil
from collections.abc import Iterator
from itertools import count, dropwhile, islice

from msgspec import structs

from medalist.engine.folder.record import REFIT
from medalist.engine.folder.store import RunFolder
from medalist.engine.scheduling.lanes import Lanes
from medalist.engine.scheduling.recipe_state import Done, RecipeState
from medalist.errors import DamagedError
from medalist.training.checkpoints import latest_marks
from medalist.training.recipe import Claim, Recipe

FINISHING_SHARE = 0.9
"""Of the time: the most that missing folds are expected to take."""
MORE_TIME = 1.5
"""With this many times all earlier calls' time, a model that was too rushed for the blend gets another chance."""


class EarlierWork:
    def __init__(self, folder: RunFolder, fold_count: int, seconds: float) -> None:
        """`seconds` are this call's."""
        self._folder, self._fold_count = folder, fold_count
        self.recipes = {recipe.name: recipe for recipe in folder.load_recipes()}
        record = folder.load_record()
        self._has_more_time = seconds > MORE_TIME * record.seconds
        self._offered = {recipe.name for member in record.roster for recipe in member.recipes}
        self._weighed = {model.name for model in record.models if model.weight > 0 or record.stacked}

    def names_for(self, recipe: Recipe) -> Iterator[str]:
        """Its own and then numbered ones, but for those that hold other work."""
        names = (f"{recipe.name}~{number}" if number > 1 else recipe.name for number in count(1))
        return (name for name in names if are_alike(self.recipes.get(name, recipe), recipe))

    def is_outgrown(self, entry: RecipeState, recipe: Recipe) -> bool:
        """Whether the shelved `entry` gives way to a copy of `recipe`: one that was begun, or that has more time."""
        later = dropwhile(lambda name: name != entry.recipe.name, self.names_for(recipe))
        has_copy = next(islice(later, 1, None)) in self.recipes
        return has_copy or (self._has_more_time and (entry.short_of_time or not entry.complete))

    def restore(self, entry: RecipeState) -> None:
        """Give `entry` the units that are stored under its name. A damaged one will run again."""
        folder, name = self._folder, entry.recipe.name
        for fold in (REFIT, *range(self._fold_count)):
            if folder.result(name, fold).exists():
                try:
                    entry.done[fold] = Done.of(folder.load_result(name, fold))
                except DamagedError:
                    shutil.rmtree(folder.result(name, fold).parent)
        while entry.fold_count in entry.done:
            entry.fold_count += 1
        entry.weightless = {fold for fold in entry.done if not folder.weights(name, fold).exists()}
        if entry.validated_folds:
            entry.stands = name in self._offered and (REFIT in entry.done or not entry.needs_refit)
        stopped = [fold for fold in (REFIT, *range(self._fold_count)) if not (fold in entry.done or entry.shelved)]
        marks = [mark for fold in stopped for _, mark in latest_marks(folder.checkpoints(name, fold)).values()]
        entry.finishing_seconds = max((mark.allowed_seconds for mark in marks), default=0)

    def blended(self, entries: dict[str, RecipeState]) -> list[RecipeState]:
        """The models of the latest blend with their twins, and the recipes that they need."""
        usable = {name: entry for name, entry in entries.items() if entry.done and not entry.shelved}
        names = {name for name, entry in usable.items() if (entry.recipe.twin_of or name) in self._weighed}
        names &= self._offered
        while sources := {source for name in names for source in entries[name].recipe.sources} - names:
            names |= sources
        return [entry for name, entry in entries.items() if name in names]


def are_alike(*recipes: Recipe) -> bool:
    """In all that makes a recipe's units what they are."""
    first, *others = (structs.replace(recipe, name="", claim=Claim()) for recipe in recipes)
    return all(other == first for other in others)


def affordable_folds(entries: list[RecipeState], lanes: Lanes, seconds: float, most: int) -> int:
    """How many folds all of `entries` can reach, each at its earlier pace. A rushed fold would weaken its model."""

    def fits(folds: int, gpu: bool) -> bool:
        lane = [entry for entry in entries if entry.recipe.claim.gpu == gpu]
        units = [entry for entry in lane for fold in range(folds) if fold not in entry.done]
        work = sum(entry.usual_seconds * entry.recipe.claim.threads / lanes.width(gpu) for entry in units)
        return max([work, *(entry.usual_seconds for entry in units)]) <= FINISHING_SHARE * seconds

    return max((folds for folds in range(most + 1) if fits(folds, True) and fits(folds, False)), default=0)
