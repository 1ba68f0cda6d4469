"""The matrix that a tabular model reads: a choice of the table's columns, with keys encoded inside the fold."""

from collections import defaultdict
from typing import Literal

import numpy as np
from msgspec import Struct, structs
from numpy.typing import ArrayLike

from medalist.features.steps import require_families
from medalist.features.table import PREDICTED, USUALLY_SKIPPED, FeatureTable, Origin
from medalist.features.target_means import TargetMeans
from medalist.modalities.table.models.formulas import Formulas
from medalist.modalities.table.models.neighbour_targets import NeighbourTargets
from medalist.modalities.table.models.scaling import Scaling, learn_scaling
from medalist.training.bounds import Count, Positive
from medalist.training.job import Job, NothingToLearn

MOST_ONE_HOT_LEVELS = 32
FEWEST_ONE_HOT_ROWS = 4
SCREENED_ROWS = 20_000
NEIGHBOURS = Origin("neighbours", ("targets of similar rows",), "neighbours")
ALWAYS_KEPT = {"plain", "date", PREDICTED}


class FeatureChoice(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings that all tabular models share."""

    skip: tuple[str, ...] = USUALLY_SKIPPED
    """Families of features to leave out."""
    smoothing: Positive = 5.0
    """How many average rows are added to each level when its target is averaged."""
    most_features: Count = 500
    """Past this many numbers, the derived ones that say least about the fold's training targets are dropped."""
    values: bool = False
    """Also read as keys the numbers whose exact values matter."""

    def __post_init__(self) -> None:
        require_families(self.skip)


class Design(Struct, frozen=True):
    numbers: np.ndarray
    keys: np.ndarray
    target_means: TargetMeans
    """Of `keys`."""
    coded: np.ndarray
    """Keys that are also given as their codes."""
    one_hot: np.ndarray
    """(columns, 2): the key and level that each column marks."""
    scaling: Scaling | None = None
    formulas: Formulas | None = None
    neighbour_targets: NeighbourTargets | None = None

    def matrix(self, table: FeatureTable, rows: np.ndarray) -> np.ndarray:
        means = self.target_means.encode(table.codes[rows][:, self.keys])
        return self.finish(table, rows, self.measures(table, rows, means))

    def measures(
        self, table: FeatureTable, rows: np.ndarray, means: np.ndarray, are_training: bool = False
    ) -> np.ndarray:
        columns = [table.numbers[rows][:, self.numbers], means]
        if self.neighbour_targets and table.neighbours:
            columns.append(self.neighbour_targets.columns(table.neighbours, rows, are_training))
        return np.hstack(columns)

    def finish(self, table: FeatureTable, rows: np.ndarray, measures: np.ndarray) -> np.ndarray:
        codes = table.codes[rows]
        marks = codes[:, self.one_hot[:, 0]] == self.one_hot[:, 1]
        measures = self.scaling.apply(measures) if self.scaling else measures
        derived = [self.formulas.apply(measures)] if self.formulas else []
        return np.hstack([measures, codes[:, self.coded], marks, *derived], dtype=np.float32)

    def importance(self, table: FeatureTable, gains: np.ndarray) -> dict[str, float]:
        """Gains of an unscaled matrix's columns, shared among the user's columns that they derive from."""
        signals = self.target_means.means.shape[1]
        origins: list[Origin] = [table.number_origins[at] for at in self.numbers]
        origins += [table.key_origins[at] for at in self.keys.repeat(signals)]
        origins += [NEIGHBOURS] * (self.neighbour_targets.width if self.neighbour_targets else 0)
        origins += [table.key_origins[at] for at in (*self.coded, *self.one_hot[:, 0])]
        sources = [origin.sources for origin in origins]
        sources += [sources[left] + sources[right] for left, right in self.formulas.pairs] if self.formulas else []
        shares: dict[str, float] = defaultdict(float)
        for names, gain in zip(sources, gains / max(gains.sum(), 1e-12), strict=False):
            for name in names:
                shares[name] += float(gain) / len(names)
        return dict(shares)


def learn_design(
    job: Job[FeatureTable], choice: FeatureChoice, reader: Literal["trees", "smooth"], unencoded: ArrayLike = ()
) -> tuple[Design, np.ndarray]:
    """The design, and the matrix of `job.train`, in which no row's encoding has seen its own target."""
    table, rows, known = job.view, job.train, job.known
    numbers = _screened(table, table.numbers_outside(choice.skip), rows, known.signals, choice.most_features)
    keys, codes = table.keys_outside(choice.skip, choice.values), table.codes[rows]
    levels = np.array([origin.levels for origin in table.key_origins], np.int64)
    simple = np.array([at for at in keys if table.key_origins[at].family != "cross"], np.int64)
    few = simple[levels[simple] <= MOST_ONE_HOT_LEVELS]
    one_hot = []
    if reader == "smooth":
        counts = {at: np.bincount(codes[:, at]) for at in few}
        marked = [at for at in few if table.key_origins[at].family != "level" or levels[at] > 4]
        one_hot = [(at, level) for at in marked for level in np.flatnonzero(counts[at] >= FEWEST_ONE_HOT_ROWS)]
    # Two or three levels are told apart as well without the target.
    keys = np.setdiff1d(keys[levels[keys] > (5 if reader == "trees" else 8)], unencoded)
    means, encoded = known.means(codes[:, keys], levels[keys], choice.smoothing)
    coded = few if reader == "trees" else few[:0]
    design = Design(numbers, keys, means, coded, np.array(one_hot, np.int64).reshape(-1, 2))
    if table.neighbours:
        design = structs.replace(design, neighbour_targets=NeighbourTargets.of(known))
    measures = design.measures(table, rows, encoded, are_training=True)
    if reader == "smooth":
        drifting = [place for place, at in enumerate(numbers) if table.number_origins[at].name in table.drifting]
        design = structs.replace(design, scaling=learn_scaling(measures, tuple(drifting)))
    matrix = design.finish(table, rows, measures)
    if not any(len(np.unique(column)) > 1 for column in matrix.T):
        raise NothingToLearn
    return design, matrix


def _screened(table: FeatureTable, numbers: np.ndarray, rows: np.ndarray, signals: np.ndarray, most: int) -> np.ndarray:
    """The `most` numbers whose quartiles, and missingness, best separate the signals."""
    if len(numbers) <= most:
        return numbers
    step = 1 + len(rows) // SCREENED_ROWS
    values, centred = table.numbers[rows[::step]][:, numbers], signals[::step] - signals[::step].mean(0)
    ordered, present = np.sort(values, axis=0), (~np.isnan(values)).sum(0)
    gain = np.zeros(len(numbers))
    for share in (0, 0.25, 0.5, 0.75, 0.95):
        above = values > ordered[(share * (present - 1).clip(0)).astype(int), np.arange(len(numbers))]
        count = above.sum(0)
        between = ((centred.T.astype(np.float32) @ above.astype(np.float32)) ** 2).sum(0)
        gain = np.maximum(gain, between / (count * (len(values) - count)).clip(1))
    gain[[table.number_origins[at].family in ALWAYS_KEPT for at in numbers]] += gain.max()
    return np.sort(numbers[np.argsort(-gain, kind="stable")[:most]])
