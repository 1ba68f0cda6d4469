"""The run folder: where each thing lies in it, and whose it is."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import structs

from medalist import storage
from medalist.engine.folder.record import (
    FORMAT,
    OLDEST_FORMAT,
    REFIT,
    Ensemble,
    Problem,
    RunRecord,
    UnitResult,
    ViewNotes,
)
from medalist.errors import DamagedError, InputError
from medalist.features.view import find_view
from medalist.training.recipe import Claim, Recipe

if TYPE_CHECKING:
    from medalist.engine.folder.reading import Reading

LOCK = ".lock"
REST = "rest"
"""In the cache: where the rows of train that are not held can be read."""


class _Format(msgspec.Struct):
    format: int


class _Claimed(msgspec.Struct):
    claim: Claim | None = None


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def view_state(self, view: str) -> Path:
        return self.path / "views" / _plain(view) / "state"

    def view_notes(self, view: str) -> Path:
        """Written last, so it marks a finished view."""
        return self.path / "views" / _plain(view) / "notes"

    def cached(self, name: str) -> Path:
        """`rows`, `REST` or a view. None is needed to predict."""
        return self.path / "cache" / _plain(name)

    def weights(self, recipe: str, fold: int) -> Path:
        return self.path / "models" / _plain(recipe) / ("all" if fold == REFIT else f"fold-{fold}") / "weights"

    def checkpoints(self, recipe: str, fold: int) -> Path:
        """Of a long unit that has not finished."""
        return self.weights(recipe, fold).with_name("checkpoints")

    def result(self, recipe: str, fold: int) -> Path:
        """Written last, so it marks a finished unit."""
        return self.weights(recipe, fold).with_name("result")

    def ensemble(self, name: str) -> Path:
        return self.path / "ensembles" / _plain(name)

    def load_problem(self) -> Problem:
        return storage.load(self.path / "problem", Problem)

    def load_reading(self) -> Reading:
        from medalist.engine.folder.reading import Reading  # Workers never need the readers behind it.

        return storage.load(self.path / "reading", Reading)

    def load_view_state(self, view: str) -> Any:
        module = find_view(view).load()
        return storage.load(self.view_state(view), module.State, getattr(module, "migrated", None))

    def built_views(self) -> list[str]:
        return sorted(path.parent.name for path in self.path.glob("views/*/notes"))

    def load_notes(self, view: str) -> ViewNotes:
        return storage.load(self.view_notes(view), ViewNotes)

    def load_result(self, recipe: str, fold: int) -> UnitResult:
        return storage.load(self.result(recipe, fold), UnitResult)

    def load_ensemble(self) -> Ensemble:
        return storage.load(self.ensemble(self.load_record().ensemble), Ensemble)

    def load_recipes(self) -> list[Recipe]:
        paths = sorted(self.path.glob("models/*/recipe.json"))
        # Format 2 kept a recipe's claim among its other fields.
        return [
            structs.replace(_decoded(path, Recipe), claim=_decoded(path, _Claimed).claim or _decoded(path, Claim))
            for path in paths
        ]

    def save_recipe(self, recipe: Recipe) -> None:
        folder = self.path / "models" / _plain(recipe.name)
        folder.mkdir(parents=True, exist_ok=True)
        storage.write_atomically(folder / "recipe.json", msgspec.json.encode(recipe))

    def load_record(self) -> RunRecord:
        path = self.path / "run.json"
        if not path.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no run.json. Name a folder that `run` wrote.")
        if (stored := _decoded(path, _Format).format) > FORMAT:
            raise InputError(f"{path} has format {stored}, newer than this medalist reads. Upgrade medalist.")
        if stored < OLDEST_FORMAT:
            raise InputError(f"{path} has format {stored}, from before the first release. Train into a new folder.")
        record = _decoded(path, RunRecord)
        return _from_format_2(record) if stored == 2 else record

    def is_finished(self) -> bool:
        return (self.path / "run.json").exists() and self.load_record().finished

    def save_record(self, record: RunRecord) -> None:
        storage.write_atomically(self.path / "run.json", msgspec.json.format(msgspec.json.encode(record)) + b"\n")

    def refuse_unless_ours(self, fingerprint: str) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"--out: {self.path} is a file. Name a new or empty folder.")
        if not self.path.exists() or all(_is_scratch(path) for path in self.path.iterdir()):
            return
        if not (self.path / "run.json").exists():
            raise InputError(f"--out: {self.path} holds files that are not a run's. Name a new or empty folder.")
        if self.load_record().fingerprint != fingerprint:
            raise InputError(
                f"--out: {self.path} holds a different run: the input files, task, folds or seed have changed. "
                "Name a new folder."
            )

    @contextmanager
    def claimed(self, fingerprint: str) -> Iterator[None]:
        """Hold the folder against other runs, and clear what a killed one left half written."""
        from filelock import FileLock, Timeout  # Workers import this module and never lock.

        self.refuse_unless_ours(fingerprint)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / LOCK).acquire(blocking=False)
        except Timeout as error:
            raise InputError(f"--out: another run is using {self.path}. Wait for it, or name a new folder.") from error
        except OSError as error:
            raise InputError(f"--out: cannot write to {self.path} ({error.strerror}). Name another folder.") from error
        with lock:
            self.refuse_unless_ours(fingerprint)
            for draft in list(self.path.rglob(".*.draft")):
                shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)
            yield


def replace_value(folder: Path, value: object) -> None:
    """Store `value` where an interrupted call may have left an earlier one."""
    shutil.rmtree(folder, ignore_errors=True)
    storage.save(folder, value)


def _from_format_2(record: RunRecord) -> RunRecord:
    """Every other stored value reads as it is, since each newer field has a default that means the same."""
    folds = min((model.folds for model in record.models if model.rows >= record.cv_rows), default=0)
    return structs.replace(record, cv_folds=folds, finished=record.finished and bool(record.models))


def _decoded[T](path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except msgspec.DecodeError as error:
        raise DamagedError(
            f"{path} is damaged or not medalist's ({error}). Restore it, or use a new folder."
        ) from error


def _is_scratch(path: Path) -> bool:
    return path.name == LOCK or path.match(".*.draft")


def _plain(name: str) -> str:
    """Names come from stored files, which must not point outside the folder."""
    if Path(name).name != name or name in {"", ".."}:
        raise DamagedError(f"The run folder is damaged: {name!r} is not the name of a part of it. Run again.")
    return name
