"""Frees the weights that the blend does not read. Every model keeps its predictions, so a later blend can judge it."""

from collections.abc import Collection

from medalist import storage
from medalist.engine.folder.record import REFIT
from medalist.engine.folder.store import RunFolder
from medalist.training.family import family_of


def drop_unread_weights(folder: RunFolder, useless: Collection[str] = ()) -> None:
    """`useless` recipes were dropped before any blend saw them. Units that no blend has judged keep their weights."""
    members, roster = folder.load_ensemble().read_members, folder.load_record().roster
    read = {(part.recipe, part.fold) for member in members for part in member.contributions}
    units = [REFIT, *range(len(folder.load_problem().folds))]
    unused = {*useless, *(member.name for member in roster)} - {member.name for member in members}
    # Beside a refit that predicts alone, the first fold was only a stand-in.
    judged = {(part.recipe, fold) for member in roster for part in member.contributions for fold in (0, part.fold)}
    for recipe in folder.load_recipes():
        # Other models read a nested one's predictions, and the report shows a model's attention.
        for fold in () if recipe.nested or family_of(recipe).attends else units:
            if (recipe.twin_of or recipe.name) in unused or (
                (unit := (recipe.name, fold)) in judged and unit not in read
            ):
                storage.discard(folder.weights(recipe.name, fold))
                storage.discard(folder.checkpoints(recipe.name, fold))
