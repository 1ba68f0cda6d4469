"""What is known about a model family without importing it."""

from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, cast

if TYPE_CHECKING:
    from medalist.models.job import FamilyModule

Runtime = Literal["trees", "torch"]
"""The kind of worker process. torch and LightGBM never share one: their OpenMP runtimes crash together on macOS."""


@dataclass(frozen=True)
class Family:
    name: str
    """What `--models` calls it. Families that read different views may share a name."""
    views: tuple[str, ...]
    module: str
    runtime: Runtime
    joint: bool
    """Learns all heads at once. Otherwise it is fitted once for each."""
    needs: tuple[str, ...]
    about: str

    @property
    def installed(self) -> bool:
        return all(find_spec(package) for package in self.needs)

    def load(self) -> FamilyModule:
        return cast("FamilyModule", import_module(self.module))
