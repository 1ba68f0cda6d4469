"""The user's own code, from Python's arguments or from the `[custom]` table of a config file."""

import runpy
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from medalist.engine.folder.own_code import OwnCode
from medalist.ensemble.evidence import OwnMetric
from medalist.errors import InputError


class _Custom(Struct, forbid_unknown_fields=True):
    """Each text is `file.py:name`, with the file's path taken from the config's folder."""

    estimators: dict[str, str] = {}
    features: str | None = None
    score: str | None = None
    higher_is_better: bool | None = None


def gather_own_code(
    table: dict[str, Any],
    config: Path | None,
    estimators: Mapping[str, Any] | None,
    features: Callable[..., Any] | None,
    score: Callable[..., float] | None,
    higher_is_better: bool | None,
) -> OwnCode:
    if table and config is None:
        # A file that came with a download must not be able to run code.
        raise InputError("[custom] runs code, so it is read only from a file named with --config. Add that option.")
    try:
        custom = msgspec.convert(table, _Custom)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{config}, [custom]: {error}. Its keys are {', '.join(_Custom.__struct_fields__)}."
        ) from error
    names_in = cache(lambda path: runpy.run_path(str(path)))

    def find(reference: str) -> Any:
        file, _, name = reference.rpartition(":")
        path = (config or Path()).parent / file
        if not path.is_file() or name not in names_in(path):
            raise InputError(f"{config}, [custom]: cannot find {reference!r}. Write it as file.py:name.")
        return names_in(path)[name]

    score = score or (find(custom.score) if custom.score else None)
    higher_is_better = custom.higher_is_better if higher_is_better is None else higher_is_better
    if score and higher_is_better is None:
        raise InputError("score: say which way is better, with higher_is_better true or false.")
    return OwnCode(
        {name: find(reference) for name, reference in custom.estimators.items()} | dict(estimators or {}),
        features or (find(custom.features) if custom.features else None),
        OwnMetric(score, bool(higher_is_better)) if score else None,
    )
