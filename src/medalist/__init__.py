"""A competition download in, a valid and strong submission out."""

import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

from medalist.errors import InputError, MedalistError

if TYPE_CHECKING:
    from medalist.api.estimators import MedalistClassifier, MedalistRegressor
    from medalist.api.inspection import Inspection, check, inspect
    from medalist.api.loop import blend, replay, runs
    from medalist.api.running import run
    from medalist.api.stored import Run, load
    from medalist.modalities.strokes.raster import rasterize

__all__ = [
    "InputError",
    "Inspection",
    "MedalistClassifier",
    "MedalistError",
    "MedalistRegressor",
    "Run",
    "blend",
    "check",
    "inspect",
    "load",
    "rasterize",
    "replay",
    "run",
    "runs",
]

IMPORTED_AT = time.monotonic()
"""The command line counts its deadline from here."""

# Start-up is part of every budget, so each name's module is imported on first use.
_MODULES = {
    "Inspection": "api.inspection",
    "check": "api.inspection",
    "inspect": "api.inspection",
    "MedalistClassifier": "api.estimators",
    "MedalistRegressor": "api.estimators",
    "blend": "api.loop",
    "replay": "api.loop",
    "runs": "api.loop",
    "run": "api.running",
    "Run": "api.stored",
    "load": "api.stored",
    "rasterize": "modalities.strokes.raster",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'medalist' has no attribute {name!r}")
    return getattr(import_module(f"medalist.{_MODULES[name]}"), name)
