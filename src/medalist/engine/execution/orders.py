"""The messages between the scheduler and its workers."""

from typing import Any, Self

from msgspec import Struct, field, structs

from medalist.features.view import find_view
from medalist.training.checkpoints import checkpoint_seconds
from medalist.training.family import Runtime, family_of
from medalist.training.recipe import Recipe

ENCODING = "encoding"


class _Order(Struct, frozen=True, tag=True):
    recipe: Recipe

    @property
    def runtime(self) -> Runtime:
        return family_of(self.recipe).runtime

    @property
    def uses_gpu(self) -> bool:
        """Where there is one."""
        return family_of(self.recipe).gpu

    @property
    def cores(self) -> int:
        return 1

    @property
    def libraries(self) -> str:
        """A process that has done an order with the same word has little more to import."""
        return self.recipe.family

    def delayed(self, seconds: float) -> Self:
        """The same order, to be given `seconds` after it was made."""
        return self


class Prepare(_Order, frozen=True):
    """Import the recipe's family, and check its settings and those of its view."""

    view_settings: dict[str, Any] = {}


class Fetch(_Order, frozen=True):
    """Copy a pretrained model into the run folder, downloading it if need be, and see that it loads."""

    encoder: str
    folder: str
    asked: bool
    """The user chose it, so its failure ends the run."""

    @property
    def runtime(self) -> Runtime:
        return "torch"

    @property
    def uses_gpu(self) -> bool:
        return False

    @property
    def cores(self) -> int:
        return 0

    @property
    def libraries(self) -> str:
        return ENCODING


class BuildView(_Order, frozen=True):
    """Build a view that the recipe reads."""

    view: str
    folder: str
    threads: int
    encoder: str = ""
    seconds: float = 0
    """For a view that is sized to the clock."""

    @property
    def runtime(self) -> Runtime:
        return "torch" if self.uses_gpu else family_of(self.recipe).runtime

    @property
    def uses_gpu(self) -> bool:
        return bool(find_view(self.view).encodes) or family_of(self.recipe).gpu

    @property
    def cores(self) -> int:
        return self.threads if self.seconds else 1

    @property
    def libraries(self) -> str:
        return ENCODING if self.encoder else self.recipe.family


class Train(_Order, frozen=True):
    folder: str
    fold: int
    seconds: float
    limit: float
    """The seconds from now within which it must be stored, imports and loading included."""
    predicts_test: bool
    chosen: dict[str, float] = {}
    replay_from: str | None = None
    """A run folder whose record of this unit's clock is repeated."""
    checkpoint_seconds: float = field(default_factory=checkpoint_seconds)

    @property
    def cores(self) -> int:
        return self.recipe.claim.threads

    def delayed(self, seconds: float) -> Self:
        return structs.replace(self, limit=self.limit - seconds)


class Slot(Struct, frozen=True):
    """A stored unit, and its place among the predictions of new rows."""

    recipe: Recipe
    fold: int
    place: int
    inputs: tuple[int, ...] = ()
    """The places of the predictions that it reads."""


class Predict(_Order, frozen=True):
    """Fill `slots`, all of its recipe's runtime, in the file of predictions. That and the views lie in `scratch`."""

    folder: str
    scratch: str
    slots: list[Slot]
    rows: tuple[int, int] | None = None
    """The first and the end, if not all. With none, only the libraries are loaded."""

    @property
    def uses_gpu(self) -> bool:
        return any(family_of(slot.recipe).gpu for slot in self.slots)


Order = Prepare | Fetch | BuildView | Train | Predict


class Reply(Struct, frozen=True):
    error: str | None = None
    bad_input: bool = False
    lost: bool = False
    """Its machine went away. The order is not at fault, and should be given again."""
    bloated: bool = False
    """Its process holds much memory that it cannot give back, and should be replaced."""
