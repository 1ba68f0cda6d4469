"""One entry of a plan, and what a plan may know when it chooses its entries."""

from typing import Any, Literal

from msgspec import Struct

from medalist.competition.schema import Schema
from medalist.metrics.task import Task


class Situation(Struct, frozen=True):
    schema: Schema
    task: Task
    train_count: int
    test_count: int
    fold_count: int
    seconds: float
    cpus: int
    named: tuple[str, ...] = ()
    """The families that `--models` asks for. A plan lists those even where it would leave them out by default."""
    pretrained: str | None = None
    """From `--pretrained`: a model's name or folder, or "" for the default one."""
    text_bytes: int = 0
    """Of the main table's text columns, in train and test."""


class Recipe(Struct, frozen=True):
    name: str
    family: str
    view: str
    settings: dict[str, Any] = {}
    share: float = 1.0
    """Its claim on the time that is left, against the recipes after it. Time that it leaves goes to them."""
    folds: int | None = None
    """A costly model runs only this many of the first folds."""
    refit: Literal["never", "after", "only", "beside"] = "after"
    """Also train on all rows: `after` the folds, with their choices, if it is in the blend; or `beside` them. With
    `only`, the folds just validate, and the refit alone predicts test."""
    threads: int = 1
    ranks: int = 1
    """The processes on a cluster that share its threads, to train each of its networks together."""
    spare: bool = False
    """Run only on time that the others leave."""
    seed: int = 0
    """Added to the run's seed."""
    nested: bool = False
    """Also predicts its fold's training rows, each by a model that never saw it, so that others can read it."""
    inputs: tuple[str, ...] = ()
    """Nested recipes whose predictions, fold by fold, it reads as features."""
    teacher: str | None = None
    """The recipe whose model of the same fold labels the test rows, which it then trains on too."""
    twin_of: str | None = None
    """The recipe that it repeats with another seed. The two are averaged as one model."""

    @property
    def sources(self) -> tuple[str, ...]:
        """The recipes whose unit of the same fold must be done first."""
        return (*self.inputs, self.teacher) if self.teacher else self.inputs
