"""The user's own estimators, feature function and metric: the only part of a run that is stored as code."""

import base64
import hashlib
import pickle
import sysconfig
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import polars as pl
from msgspec import structs

from medalist import storage
from medalist.competition.schema import Column, Rows, Schema
from medalist.engine.folder.store import RunFolder
from medalist.ensemble.evidence import OwnMetric
from medalist.errors import InputError
from medalist.training.recipe import Claim, Recipe

OWN = "own"
PICKLE = "own.pickle"
PYTHON = sysconfig.get_python_version()
REASON = "from the feature function"


@dataclass(frozen=True)
class OwnCode:
    estimators: Mapping[str, Any] = field(default_factory=dict)
    features: Callable[[pl.DataFrame], Any] | None = None
    metric: OwnMetric | None = None

    def recipes(self) -> list[Recipe]:
        recipes = []
        for name, estimator in self.estimators.items():
            if not name.replace("-", "_").isidentifier() or not hasattr(estimator, "get_params"):
                raise InputError(f"estimators: {name!r} must be a plain name for a scikit-learn estimator.")
            pickled = base64.b64encode(cloudpickle.dumps(estimator)).decode()
            recipes.append(Recipe(name, OWN, "table", {"estimator": pickled}, Claim(3)))
        return recipes

    def with_features(self, rows: Rows) -> Rows:
        """With the function's new columns, as numbers or categories."""
        if not self.features:
            return rows
        made = self.features(rows.main.clone())
        made = made if isinstance(made, pl.DataFrame) else pl.DataFrame({name: list(made[name]) for name in made})
        new = [column for column in made if column.name not in rows.main.columns]
        if not new or len(made) != len(rows.main):
            raise InputError("features: the function must return columns with new names, and a row for each row given.")
        return structs.replace(rows, main=rows.main.with_columns(map(_typed, new)))

    def digest(self, schema: Schema, rows: Rows) -> bytes:
        """What the run's identity takes from this code. Estimators only add models."""
        made = [rows.main[column.name] for column in schema.columns if column.reason == REASON]
        hashes = b"".join(column.hash().to_numpy().tobytes() for column in made)
        return hashlib.sha256(hashes + (self.metric_name or "").encode()).digest()

    @property
    def metric_name(self) -> str | None:
        return getattr(self.metric.function, "__name__", "own metric") if self.metric else None

    def save(self, folder: RunFolder) -> None:
        if self.features or self.metric:
            storage.write_atomically(folder.path / PICKLE, cloudpickle.dumps((self.features, self.metric)))
        else:
            (folder.path / PICKLE).unlink(missing_ok=True)


def with_new_columns(schema: Schema, rows: Rows) -> Schema:
    """The schema, with the columns that the feature function added to `rows`."""
    known = {column.name for column in schema.columns if column.kind != "ignored"}
    added = [
        Column(column.name, "number" if column.dtype.is_numeric() else "category", REASON)
        for column in rows.main
        if column.name not in known
    ]
    return structs.replace(schema, columns=(*schema.columns, *added))


def load_own_code(folder: RunFolder, trust: bool) -> OwnCode:
    path = folder.path / PICKLE
    if not trust and (path.exists() or any(recipe.family == OWN for recipe in folder.load_recipes())):
        raise InputError(
            f"{folder.path} holds its maker's own code, which this would run. "
            "If you trust them, add --trust (in Python, trust=True)."
        )
    if folder.load_record().origin.python != PYTHON and _holds_bytecode(folder):
        raise InputError(
            f"{folder.path} holds your own functions or classes as another Python's bytecode, which {PYTHON} cannot "
            "run. Repeat the call that made the run, with the same --out: it keeps the built-in models' work."
        )
    return OwnCode({}, *pickle.loads(path.read_bytes())) if path.exists() else OwnCode()


def _holds_bytecode(folder: RunFolder) -> bool:
    """What can be imported is pickled by its name; anything else as a code object."""
    paths = [*folder.path.glob(PICKLE), *folder.path.glob("models/*/*/weights/*.pickle")]
    return any(b"CodeType" in path.read_bytes() for path in paths)


def _typed(column: pl.Series) -> pl.Series:
    if not (column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean):
        return column.cast(pl.String)
    numbers = column.to_physical().cast(pl.Float64)
    return numbers.set(~numbers.is_finite().fill_null(True), None)
