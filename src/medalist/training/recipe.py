"""One entry of a plan, what a kind of data offers to the plan, and what it may know when it does."""

from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
from msgspec import Struct, structs

from medalist.competition.schema import Schema
from medalist.decision import Decision
from medalist.metrics.task import Task
from medalist.training.pretrained.choice import Pretrained
from medalist.validation.grid import Forecast

LARGE_ROWS = 100_000
"""Past this many training rows, one fold scores a model well and a refit adds little."""


class Situation(Struct, frozen=True):
    schema: Schema
    task: Task
    train_count: int
    test_count: int
    fold_count: int
    seconds: float
    cpus: int
    gpus: int = 0
    named: tuple[str, ...] = ()
    """The families that `--models` asks for. A plan lists those even where it would leave them out by default."""
    pretrained: Pretrained = Pretrained()
    text_bytes: int = 0
    """Of the main table's text columns, in train and test."""
    view_settings: dict[str, dict[str, Any]] = {}
    forecast: Forecast | None = None
    sample: pl.DataFrame | None = None
    """Some training rows, without their targets."""

    @property
    def core_seconds(self) -> float:
        return self.seconds * self.cpus


class Claim(Struct, frozen=True):
    """What a recipe asks of the run. It may change between calls, and the recipe's finished units still stand."""

    weight: float = 1.0
    """Its part of the time that is left, against the recipes after it. Time that it leaves goes to them."""
    spare: bool = False
    """Run only on time that the others leave."""
    folds: int | None = None
    """A costly model runs only this many of the first folds."""
    threads: int = 1
    ranks: int = 1
    """The processes on a cluster that divide its threads, to train each of its networks together."""
    gpu: bool = False
    """Each of its processes takes a GPU."""
    memory: float = 0
    """The bytes that a unit holds."""


class Recipe(Struct, frozen=True):
    name: str
    family: str
    view: str
    settings: dict[str, Any] = {}
    claim: Claim = Claim()
    refit: Literal["never", "after", "only", "beside"] = "after"
    """Also train on all rows: `after` the folds, with their choices, if it is in the blend; or `beside` them. With
    `only`, the folds just validate, and the refit alone predicts test."""
    seed: int = 0
    """Added to the run's seed."""
    nested: bool = False
    """Also predicts its fold's training rows, each by a model that never saw it, so that others can read it."""
    inputs: tuple[str, ...] = ()
    """Nested recipes whose predictions, fold by fold, it reads as columns."""
    embeddings: tuple[str, ...] = ()
    """Views whose vectors it reads as columns."""
    teacher: str | None = None
    """The recipe whose model of the same fold labels the test rows, which it then trains on too."""
    twin_of: str | None = None
    """The recipe that it repeats with another seed. The two are averaged as one model."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The recipes whose unit of the same fold must be done first."""
        return (*self.inputs, self.teacher) if self.teacher else self.inputs

    @property
    def views(self) -> tuple[str, ...]:
        return self.view, *self.embeddings

    def claiming(self, **changes: Any) -> Recipe:
        return structs.replace(self, claim=structs.replace(self.claim, **changes))


class Offer(Struct, frozen=True):
    """What one kind of data, or one column of it, would do with the time."""

    recipes: list[Recipe]
    """In order of priority. Where there is no other kind of data, these are the plan."""
    probes: list[Recipe] = []
    """Beside other kinds, these run first and show cheaply what it is worth. The table's models read the nested ones.
    With none, it has no data of its own, and is planned only for others to meet in."""
    embeddings: tuple[str, ...] = ()
    """Views that the table's models may read."""
    replaces: tuple[str, ...] = ()
    """Families of the table's features that are mostly noise beside its probes' predictions."""
    extras: list[Recipe] = []
    """Planned as they are, whatever the probes show."""
    finishes_early: bool = False
    """Its models seldom need all their time, so beside other kinds they go first and leave them the rest."""
    others_keep: float | None = None
    """Its recipes need no trial and go first, and other kinds keep this part of their claims; with 0, none."""
    decisions: tuple[Decision, ...] = ()
    """What the user is told if it goes first."""
    encoders: dict[str, str] = {}
    """The pretrained model that a view or a family needs, by the view's or the family's name."""
    view_shares: dict[str, float] = {}
    """For a view that is sized to the clock: the part of the time left that it may take, on all the cores."""


@dataclass(frozen=True)
class Planner:
    offers: str
    """Names a function from a `Situation` to a list of `Offer`s."""
    regions: str | None = None
    """The kind of answer that it plans for. By default, labels and numbers."""
