"""Frees the weights that the blend does not read. Every model keeps its predictions, so a later blend can judge it."""

from collections.abc import Collection

from medalist import storage
from medalist.engine.folder.record import REFIT
from medalist.engine.folder.store import RunFolder
from medalist.training.family import family_of


def drop_unread_weights(folder: RunFolder, useless: Collection[str] = ()) -> None:
    """`useless` recipes were dropped before any blend saw them. Other unfinished ones keep what resuming needs."""
    read = {member.name: member for member in folder.load_ensemble().read_members}
    judged = {*useless, *(member.name for member in folder.load_record().roster)}
    folds = range(len(folder.load_problem().folds))
    for recipe in folder.load_recipes():
        name = recipe.twin_of or recipe.name
        # Other models read a nested one's predictions, and the report shows a model's attention.
        if name not in judged or recipe.nested or family_of(recipe).attends:
            continue
        predicting = {part.fold for part in read[name].contributions if part.recipe == recipe.name} if name in read else None
        # Beside a refit that predicts alone, the first fold was only a stand-in.
        unread = (REFIT, *folds) if predicting is None else folds if predicting == {REFIT} else ()
        for path in (place(recipe.name, fold) for fold in unread for place in (folder.weights, folder.checkpoints)):
            if path.exists():
                storage.discard(path)
