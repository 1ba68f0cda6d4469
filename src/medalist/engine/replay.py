"""Repeats a run's recorded units with no deadline. Each unit reads its recorded clock, so it decides as it did."""

import contextlib
import shutil
import time
from pathlib import Path

from medalist.engine.execution.orders import BuildView, Train
from medalist.engine.execution.workers import LocalWorkers
from medalist.engine.folder.pruning import drop_unread_weights
from medalist.engine.folder.record import REFIT
from medalist.engine.folder.store import RunFolder
from medalist.engine.session import Session
from medalist.errors import InputError
from medalist.features.view import find_view
from medalist.training.pretrained.loading import ENCODERS


def replay(session: Session, original: RunFolder, folder: RunFolder) -> None:
    record = original.load_record()
    if session.fingerprint != record.fingerprint:
        raise InputError(f"The download is not the one that {original.path} was trained on. Give that one.")
    recipes = {recipe.name: recipe for recipe in original.load_recipes()}
    stage = {
        (recipe.name, fold)
        for member in record.roster
        for recipe in member.recipes
        for fold in (REFIT, *range(member.folds))
        if fold != REFIT or any((part.recipe, part.fold) == (recipe.name, fold) for part in member.contributions)
    }
    stages = []
    while stage:
        stages.append(stage)
        stage = {(source, fold) for name, fold in stage for source in recipes[name].sources}
    if shared := [name for stage in stages for name, _ in stage if recipes[name].claim.ranks > 1]:
        raise InputError(
            f"Several processes trained {shared[0]} together, which one cannot repeat. Train it with --ranks 1."
        )

    if resumed := [name for stage in stages for name, fold in stage if original.load_result(name, fold).resumed]:
        raise InputError(
            f"{resumed[0]} went on from a checkpoint after an interruption, which a replay cannot repeat. "
            "Train it again into a new --out."
        )

    def order(name: str, fold: int) -> Train:
        result = original.load_result(name, fold)
        recipe = recipes[name].claiming(threads=result.threads)
        folder.save_recipe(recipe)
        return Train(recipe, str(folder.path), fold, 0, 0, result.test is not None, result.given, str(original.path))

    cpus = record.origin.cpus
    with session.opened(folder, time.monotonic(), cpus) as publisher, contextlib.closing(LocalWorkers(cpus)) as workers:
        workers.log = folder.path / "workers.log"
        readers = {view: recipes[name] for stage in stages for name, _ in stage for view in recipes[name].views}
        # The clock sized an encoder's view, so its state is taken over with the encoder.
        sized = [original.view_state(view).parent for view in readers if find_view(view).encodes]
        for path in filter(Path.exists, [original.path / ENCODERS, *sized]):
            shutil.copytree(path, folder.path / path.relative_to(original.path))
        workers.run_all(BuildView(recipe, view, str(folder.path), cpus) for view, recipe in readers.items())
        for stage in reversed(stages):
            workers.run_all(order(*unit) for unit in sorted(stage) if not folder.result(*unit).exists())
        publisher.publish(
            publisher.prepare(session.blender(folder, original.load_ensemble().shift).blend(record.roster))
        )
        publisher.note(finished=True, findings=record.findings)
        drop_unread_weights(folder)
