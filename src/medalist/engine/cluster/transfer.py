"""Stored values in transit between the run folder and a node's copy of it."""

import shutil
import uuid
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from medalist import storage
from medalist.engine.execution.orders import Train
from medalist.engine.folder.store import REST, RunFolder
from medalist.training.checkpoints import saved_in
from medalist.training.family import family_of
from medalist.training.pretrained.loading import copy_in

PackedFolder = dict[str, np.ndarray]
"""The bytes of each file in a folder. Arrays go in and out of the object store without a further copy."""
Saved = dict[str, PackedFolder | None]
"""A unit's checkpoints, by name."""


def inputs(order: Train) -> list[Path]:
    folder, recipe = RunFolder(Path(order.folder)), order.recipe
    sources = [folder.result(name, order.fold) for name in recipe.sources]
    named = recipe.settings.get(family_of(recipe).encoder_setting) or folder.load_notes(recipe.view).encoder
    sources += filter(Path.exists, [copy_in(folder.path, named)] if named and family_of(recipe).gpu else [])
    if family_of(recipe).streams and folder.cached(REST).exists():
        sources += [folder.cached(REST), folder.view_state(recipe.view)]
    return [folder.path / "problem", *map(folder.cached, recipe.views), folder.view_notes(recipe.view), *sources]


def outputs(order: Train) -> list[Path]:
    """The result comes last, since it marks a finished unit."""
    folder = RunFolder(Path(order.folder))
    return [folder.weights(order.recipe.name, order.fold), folder.result(order.recipe.name, order.fold)]


def pack_checkpoints(order: Train, held: Collection[str] = ()) -> Saved:
    """Those that the receiver has `held` already are only named."""
    return {path.name: None if path.name in held else pack(path) for path in saved_in(checkpoints(order))}


def unpack_checkpoints(saved: Saved, order: Train) -> None:
    """Leave the unit with these and no others."""
    folder = checkpoints(order)
    for name, parcel in saved.items():
        if parcel:
            unpack(parcel, folder / Path(name).name)
    for path in saved_in(folder):
        if path.name not in saved:
            storage.discard(path)


def checkpoints(order: Train) -> Path:
    return RunFolder(Path(order.folder)).checkpoints(order.recipe.name, order.fold)


def size_of(folders: Iterable[Path]) -> int:
    return sum(path.stat().st_size for folder in folders for path in folder.iterdir())


def pack(folder: Path) -> PackedFolder:
    return {
        path.name: np.asarray(np.memmap(path, np.uint8, "r")) if path.stat().st_size else np.empty(0, np.uint8)
        for path in folder.iterdir()
    }


def unpack(parcel: PackedFolder, folder: Path) -> None:
    """The folder appears whole or not at all."""
    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex}.draft")
    draft.mkdir(parents=True)
    try:
        for name, content in parcel.items():
            (draft / Path(name).name).write_bytes(content.data)
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
