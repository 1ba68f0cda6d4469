"""The kinds of data. Each is a module whose `OFFERS` lists its parts, and nothing else in medalist names one.

A part's type says who asks for it: `ColumnKind` and `Convention` the reader, `ViewSpec` and `Step` the features,
`Family` the workers, `Planner` the plan, and `AnswerKind` all who read or write answers. A part names its code as
`module` or `module:member`, which is imported only by the process that needs it.
"""

import os
from functools import cache
from importlib import import_module
from typing import Any

MODALITIES = (
    "medalist.modalities.series",
    "medalist.modalities.table",
    "medalist.modalities.side_tables",
    "medalist.modalities.text",
    "medalist.modalities.pictures",
    "medalist.modalities.strokes",
    "medalist.modalities.signals",
    "medalist.modalities.spans",
    "medalist.modalities.masks",
)
"""In the order in which they are planned."""
FURTHER_MODALITIES = "MEDALIST_MODALITIES"
"""An environment variable, so that workers inherit it: the names of further modules, joined by commas."""


def offered[Part](kind: type[Part]) -> tuple[Part, ...]:
    return _offered(kind, os.environ.get(FURTHER_MODALITIES, ""))  # type: ignore[arg-type]


def imported(name: str) -> Any:
    path, _, member = name.partition(":")
    module = import_module(path)
    return getattr(module, member) if member else module


@cache
def _offered(kind: type, further: str) -> tuple[Any, ...]:
    names = (*MODALITIES, *filter(None, further.split(",")))
    return tuple(part for name in names for part in import_module(name).OFFERS if isinstance(part, kind))
