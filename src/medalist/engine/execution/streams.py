"""The stream that one unit may train on."""

from typing import Any, cast

from medalist import storage
from medalist.competition.schema import Rows
from medalist.engine.folder.record import Problem
from medalist.engine.folder.store import REST, RunFolder
from medalist.features.view import Streamable, find_view
from medalist.training.family import family_of
from medalist.training.recipe import Recipe
from medalist.training.stream import Stream


def stream_for(folder: RunFolder, problem: Problem, recipe: Recipe) -> Stream[Any] | None:
    """Its coverage says whether every process of the unit has train's files, as a cluster's node may not."""
    if not (family_of(recipe).streams and folder.cached(REST).exists()):
        return None
    # Other units need neither the readers nor torch.
    from medalist.competition.share.rest import Rest
    from medalist.training import torch_loop

    rest, state = storage.load(folder.cached(REST), Rest), folder.load_view_state(recipe.view)
    if state.column not in rest.copies:
        return None
    module = cast(Streamable, find_view(recipe.view).load())
    stream = Stream(rest, state.column, lambda rows: module.read(state, Rows(rows), 1), problem.task, problem.space)
    stream.tally.coverage.had_files = torch_loop.team.all_say(all(file.is_here for file in rest.files))
    return stream
