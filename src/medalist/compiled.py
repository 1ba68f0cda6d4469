"""Numba's compiler, with its cache wherever one can be kept."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(*signature: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """As `njit`. Where neither the package's folder nor the user's cache can be written, each process compiles anew."""

    def compile_function(function: Callable[..., Any]) -> Any:
        try:
            return njit(*signature, cache=True, **options)(function)
        except RuntimeError:
            return njit(*signature, **options)(function)

    return compile_function
