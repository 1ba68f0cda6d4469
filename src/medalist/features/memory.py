"""Lets the steps of one pass over the same rows share their joins, without knowing of each other."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_RESULTS: ContextVar[dict[Hashable, Any]] = ContextVar("results")


@contextmanager
def one_pass() -> Iterator[None]:
    token = _RESULTS.set({})
    try:
        yield
    finally:
        _RESULTS.reset(token)


def remembered[T](key: Hashable, compute: Callable[[], T]) -> T:
    """Outside a pass, nothing is kept."""
    results = _RESULTS.get({})
    if key not in results:
        results[key] = compute()
    return results[key]
