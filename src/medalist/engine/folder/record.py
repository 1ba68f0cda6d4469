"""What a run folder stores about itself. A change to these, or to any stored value, is a new `FORMAT`."""

from typing import Any

import numpy as np
from msgspec import Struct, field

from medalist.decision import Decision
from medalist.diagnostics.finding import Finding
from medalist.ensemble.blend import Blend
from medalist.metrics.regions import Regions, Rule
from medalist.metrics.space import Space
from medalist.metrics.task import Task
from medalist.training.coverage import Coverage
from medalist.training.job import CurvePoint
from medalist.training.recipe import Recipe
from medalist.validation.folds import Folds

FORMAT = 3
OLDEST_FORMAT = 2
"""The first that was released."""
IMPORTED = "imported"
"""The family of a model that is only predictions: another run's, or a teammate's."""
REFIT = -1
"""The fold number of a model trained on all rows."""
FEWEST_SPREAD_FOLDS = 3
USED_UP_SHARE = 0.8
"""A unit that takes this much of its time was steered by the clock, as models keep a margin."""


class Problem(Struct, frozen=True, omit_defaults=True):
    """All that a unit of work needs beside its view. A field at its default leaves the fingerprint alone."""

    task: Task
    space: Space
    folds: Folds
    targets: np.ndarray
    """In their own units."""
    weight: np.ndarray
    test_count: int
    seed: int
    train_only: bool
    view_settings: dict[str, dict[str, Any]]
    regions: Regions | None = None
    """Where the answers are regions of the rows."""


class ViewNotes(Struct, frozen=True):
    broken: np.ndarray | None
    findings: list[Finding]
    encoder: str = ""
    """The pretrained model that made it."""


class UnitResult(Struct, frozen=True):
    """One model on one fold. Predictions are in the units in which they were learned."""

    valid: np.ndarray
    test: np.ndarray | None
    train: np.ndarray | None
    """Of a nested recipe: a row for every training row, predicted by a model that never saw it."""
    chosen: dict[str, float]
    curve: list[CurvePoint]
    importance: dict[str, float]
    allowed_seconds: float
    seconds: float
    threads: int
    given: dict[str, float]
    readings: np.ndarray
    """The clock's, which with `given`, the folds' choices, repeat the unit exactly."""
    resumed: bool = False
    """It went on from a checkpoint, which no replay can repeat."""
    coverage: Coverage | None = None
    """Where it could stream the rest of train."""

    @property
    def cut_short(self) -> bool:
        return self.seconds > USED_UP_SHARE * self.allowed_seconds > 0


class Contribution(Struct, frozen=True):
    recipe: str
    fold: int
    weight: float = field(name="share")


class Member(Struct, frozen=True):
    """One model as the blend sees it: a recipe, with its twins."""

    recipes: tuple[Recipe, ...]
    folds: int
    """It has validated on this many of the first folds."""
    contributions: tuple[Contribution, ...]
    """The units whose weighted sum predicts new rows."""

    @property
    def name(self) -> str:
        return self.recipes[0].name

    def thinned(self) -> Member:
        """With one unit for each recipe: its refit, or else its first fold."""
        kin = [[part for part in self.contributions if part.recipe == recipe.name] for recipe in self.recipes]
        units = [
            Contribution(parts[0].recipe, min(part.fold for part in parts), sum(part.weight for part in parts))
            for parts in kin
        ]
        return Member(self.recipes, self.folds, tuple(units))


class Ensemble(Struct, frozen=True):
    """All that turns the units' predictions into answers."""

    members: list[Member]
    exponents: list[float]
    blend: Blend
    prior: np.ndarray
    """The prediction for every row while there are no members."""
    rows: np.ndarray
    nested: np.ndarray
    """The validated training rows, and the blend's honest predictions for them."""
    shift: np.ndarray
    """The weight of each training row for its likeness to the test rows."""
    test: np.ndarray | None = None
    """Its predictions for the test rows."""
    region_rules: list[Rule] = []
    """Where the answers are regions, one for each head. `nested` then holds each row's honest score for each head."""

    @property
    def read_members(self) -> list[Member]:
        return [member for at, member in enumerate(self.members) if self.blend.reads(at)]


class ModelRecord(Struct, frozen=True):
    name: str
    family: str
    cv: float | None
    folds: int
    rows: int
    seconds: float
    weight: float
    cut_short: bool = False
    """Its slice of the time ran out while it was still learning."""
    coverage: Coverage | None = None
    """Where it could stream the rest of train: that of its unit that went furthest."""


class Moment(Struct, frozen=True):
    seconds: float
    cv: float | None
    rows: int


class Origin(Struct, frozen=True):
    """What the run was made from, so that it can be replayed."""

    download: str | None = None
    """Relative to the run folder. None for frames, and for a blend of runs."""
    options: dict[str, Any] = {}
    cpus: int = 1
    python: str = ""
    """The version, such as 3.14, whose bytecode the user's own functions and classes are stored as."""


class RunRecord(Struct, frozen=True, kw_only=True):
    """`run.json`."""

    format: int
    metric: str
    higher_is_better: bool
    cv: float | None = None
    cv_plain: float | None = None
    """Before weighting for shift."""
    cv_spread: float | None = None
    """The standard deviation over folds or, with fewer than `FEWEST_SPREAD_FOLDS`, over fifths of the rows."""
    cv_error: float | None = None
    """The standard error of `cv`."""
    cv_rows: int = 0
    cv_folds: int = 0
    """How many of the folds `cv` rests on."""
    baseline: float | None = None
    """What the best constant answer scores on those rows."""
    stacked: bool = False
    models: list[ModelRecord] = []
    failures: dict[str, str] = {}
    findings: list[Finding] = []
    decisions: list[Decision] = []
    timeline: list[Moment] = []
    seconds: float = 0.0
    """Spent by all calls together."""
    finished: bool = False
    """The last call ran to its end, and there is a model."""
    stopped_early: bool = False
    """With time to spare, as more models no longer improved the blend."""
    starved: list[str] = []
    """The planned models that the time did not cover."""
    submission: str = ""
    ensemble: str = ""
    """The current folder under `ensembles/`."""
    roster: list[Member] = []
    """Every model that was offered to the blend."""
    leaderboard: float | None = None
    """The score that the user recorded for the current submission."""
    origin: Origin = Origin()
    fingerprint: str
