"""All that is known about a model family without importing it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

from medalist.errors import InputError
from medalist.features.view import split_view_name
from medalist.registry import imported, offered

if TYPE_CHECKING:
    from medalist.training.job import FamilyModule
    from medalist.training.recipe import Recipe, Situation

Runtime = Literal["trees", "torch"]
"""The kind of worker process. torch and LightGBM never share one: their OpenMP runtimes crash together on macOS."""
Ranges = dict[str, tuple[Any, ...]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Family:
    name: str
    """What `--models` calls it. Families that read different views may share a name."""
    views: tuple[str, ...]
    module: str
    about: str
    needs: tuple[str, ...] = ()
    """The packages that it imports, where they are not installed with medalist."""
    runtime: Runtime = "trees"
    gpu: bool = False
    """It trains on a GPU where there is one."""
    joint: bool = False
    """It learns all heads at once. Otherwise it is fitted once for each."""
    masks_blanks: bool = False
    """It is joint, and is given NaN where a row lacks a target. Any other is fitted once for each run of heads that are
    blank in the same rows, on the rows that have them."""
    memory: Callable[[Situation, str], float] = lambda situation, view: 0
    """Roughly the most bytes that a unit on that view holds, beside its libraries and mapped files."""
    affordable: Callable[[Situation], bool] = lambda situation: True
    """Whether it repays its cost. If not, it runs only when it is named."""
    ranges: Ranges = field(default_factory=dict)
    """The values of its settings that are worth trying on spare time."""
    gpu_settings: Callable[[Situation], dict[str, Any]] = lambda situation: {}
    """What keeps a GPU busy, where its usual settings would not."""
    trains_as_team: bool = False
    """It is a network large enough for several processes of a cluster to train together."""
    streams: bool = False
    """It is a network that can train on a `Job`'s stream. Its views' modules are `Streamable`."""
    reads_other_kinds: bool = False
    """It takes other kinds of data's predictions and embeddings as further columns of the table."""
    weighs_embeddings: bool = False
    """It learns how much each embedding counts, so it is given them all."""
    prunable: bool = False
    """Its first folds show what it is worth, so it may be dropped after them."""
    yardstick: bool = False
    """It is so plain a rule that its score is shown beside `cv`."""
    regions: bool = False
    """It predicts fields for a kind of answer, whose view it reads."""
    keeps_time: bool = True
    """It sizes its work to its slice, so a unit that runs far past that hangs."""
    encoder_setting: str = "pretrained"
    """The setting that names its pretrained model, if it has one."""
    attends: bool = False
    """Its weights have an `attention`, which the report shows."""

    @property
    def installed(self) -> bool:
        return all(find_spec(package) for package in self.needs)

    def load(self) -> FamilyModule:
        return imported(self.module)


NETWORK: dict[str, Any] = {"runtime": "torch", "gpu": True, "joint": True, "masks_blanks": True}
"""The traits of a family that trains in `torch_loop`."""


def family_of(recipe: Recipe) -> Family:
    view = split_view_name(recipe.view)[0]
    for family in offered(Family):
        if family.name == recipe.family and view in family.views:
            return family
    raise InputError(f"There is no model {recipe.family!r} for the {view} view. Register the kind of data that has it.")
