"""The models that are offered to the blend."""

from collections.abc import Callable, Collection

from medalist.engine.blending.blender import BlendResult
from medalist.engine.folder.record import Member
from medalist.engine.scheduling.recipe_state import RecipeState


def roster_of(states: Collection[RecipeState], all_folds: bool) -> list[Member]:
    """The finished models and, unless `all_folds`, those that count as far as they have come.

    Any other stands in only while there are none.
    """
    whole = [entry for entry in states if entry.complete or (entry.stands and not all_folds)]
    entries = [entry for entry in states if entry in whole or (entry.counts_unfinished and not all_folds)]
    entries = entries or [entry for entry in states if entry.validated_folds]
    members = []
    for entry in (entry for entry in entries if entry.recipe.twin_of is None):
        twins = [entry, *(twin for twin in whole if twin.recipe.twin_of == entry.recipe.name)]
        twins = [twin for twin in twins if twin.validated_folds >= entry.validated_folds]
        contributions = [part for twin in twins for part in twin.contributions(1 / len(twins))]
        members.append(Member(tuple(twin.recipe for twin in twins), entry.validated_folds, tuple(contributions)))
    return members


def blend_that_predicts(
    blend: Callable[[list[Member]], BlendResult], roster: list[Member], shelved: set[str]
) -> BlendResult:
    """A model whose weights are gone may be judged, but a blend that wants it is made again without it."""
    while True:
        blended = blend(roster)
        read = blended.ensemble.read_members
        if not (wanted := {each.name for each in read if shelved & {recipe.name for recipe in each.recipes}}):
            return blended
        roster = [member for member in roster if member.name not in wanted]
