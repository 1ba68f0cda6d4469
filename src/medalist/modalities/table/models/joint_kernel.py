"""Kernel ridge regression in which two rows are alike only if all their parts are: categories, numbers, text, picture.

How much each part counts is learned from a sample, as a Gaussian process learns its length scales.
"""

import re
from collections import defaultdict
from functools import partial

import numpy as np
from msgspec import Struct
from scipy.linalg import cho_factor, cho_solve, lapack

from medalist.features.table import EMBEDDED, FeatureTable
from medalist.modalities.table.models.cells import solve
from medalist.storage import row_chunks
from medalist.training.bounds import Count
from medalist.training.job import Fit, Job, NothingToLearn
from medalist.training.readout import choose_sharpness, read_heads, spread_targets

NUMBER_FAMILIES, KEY_FAMILIES = {"plain", "date", "text", EMBEDDED}, {"plain", "part", "level"}
MOST_KEYS, MOST_LONE_NUMBERS = 16, 12
SAMPLED_ROWS, STEPS = 1000, 10
FIRST_STEP, FIRST_RIDGE, LEAST_RIDGE = 0.6, 0.1, 0.005
MOST_SPREADS = 4
USUAL_SHARPNESS = 10.0


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    most_rows: Count = 6000
    """Memory grows with the square of this."""


class Space(Struct, frozen=True):
    """Rows as points, between which the kernel is exp(-distance)."""

    numbers: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    stretch: np.ndarray
    keys: np.ndarray
    key_costs: np.ndarray
    """The distance that another level adds."""

    def points(self, table: FeatureTable, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.nan_to_num((table.numbers[rows][:, self.numbers] - self.centre) / self.spread)
        return values.clip(-MOST_SPREADS, MOST_SPREADS) * self.stretch, table.codes[rows][:, self.keys]

    def kernel(self, left: tuple[np.ndarray, np.ndarray], right: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        distances = _gaps(left[0], right[0])
        for cost, ours, theirs in zip(self.key_costs, left[1].T, right[1].T, strict=True):
            np.add(distances, cost, out=distances, where=ours[:, None] != theirs)
        return np.exp(np.negative(distances, out=distances), out=distances)


class Weights(Struct, frozen=True):
    space: Space
    support: tuple[np.ndarray, np.ndarray]
    duals: np.ndarray
    mean: np.ndarray
    class_counts: tuple[int, ...]
    sharpness: float


def fit(job: Job[FeatureTable], settings: Settings) -> Fit[Weights]:
    rows = np.random.default_rng(job.seed).permutation(job.train)[: settings.most_rows]
    goal = spread_targets(job, rows)
    goal -= (mean := goal.mean(0))
    space, ridge = _learned_space(job, rows, goal)
    support = space.points(job.view, rows)
    duals = solve(space.kernel(support, support), ridge / job.weight[rows].clip(1e-3, 5), goal)
    scores = _scores(Weights(space, support, duals, mean, job.class_counts, 1), job.view, job.valid)
    sharpness, held_out = choose_sharpness(job, partial(read_heads, scores, job.class_counts), USUAL_SHARPNESS)
    return Fit(Weights(space, support, duals, mean, job.class_counts, sharpness), held_out, {"sharpness": sharpness})


def predict(weights: Weights, view: FeatureTable, rows: np.ndarray) -> np.ndarray:
    return read_heads(_scores(weights, view, rows), weights.class_counts, weights.sharpness)


def _scores(weights: Weights, table: FeatureTable, rows: np.ndarray) -> np.ndarray:
    space, chunks = weights.space, row_chunks(len(rows), len(weights.duals))
    near = (space.kernel(space.points(table, rows[chunk]), weights.support) for chunk in chunks)
    return np.vstack([each @ weights.duals for each in near]) + weights.mean


def _gaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Half the squared distances."""
    gaps = -left @ right.T
    gaps += np.einsum("ij,ij->i", left, left)[:, None] / 2
    gaps += np.einsum("ij,ij->i", right, right) / 2
    return gaps


def _learned_space(job: Job[FeatureTable], rows: np.ndarray, goal: np.ndarray) -> tuple[Space, float]:
    table = job.view
    groups = _groups(table)
    keys = np.array([at for at in table.keys_outside(()) if table.key_origins[at].family in KEY_FAMILIES], np.int64)
    keys = keys[:MOST_KEYS]
    if not (groups or len(keys)):
        raise NothingToLearn
    numbers, sizes = np.array([at for group in groups for at in group], np.int64), list(map(len, groups))
    values = np.ma.masked_invalid(table.numbers[rows][:, numbers])
    centre, spread = (np.ma.filled(each, 0).astype(np.float32) for each in (values.mean(0), values.std(0)))
    for group, part in zip(groups, np.split(spread, np.cumsum(sizes)), strict=False):
        if table.number_origins[group[0]].family == EMBEDDED:
            # The first of a vector's principal components should count most.
            part[:] = np.sqrt(part * part.mean())
    unit = np.repeat(np.power(sizes, -0.5, dtype=np.float32), sizes)
    space = Space(numbers, centre, np.where(spread, spread, np.float32(1)), unit, keys, np.ones(len(keys), np.float32))
    points, codes = space.points(table, rows[:SAMPLED_ROWS])
    parts = [_gaps(part, part) for part in np.hsplit(points, np.cumsum(sizes))[:-1]]
    parts += [(key[:, None] != key).astype(np.float32) for key in codes.T]
    *costs, ridge = _likeliest(job, np.stack(parts), goal[:SAMPLED_ROWS])
    stretch = unit * np.sqrt(np.repeat(costs[: len(groups)], sizes), dtype=np.float32)
    return Space(numbers, centre, space.spread, stretch, keys, np.array(costs[len(groups) :], np.float32)), ridge


def _groups(table: FeatureTable) -> list[list[int]]:
    """The numbers that are weighed together: a vector, or a text's figures. Among many, so are numbered columns."""
    usable = [(at, table.number_origins[at]) for at in table.numbers_outside(())]
    usable = [(at, origin) for at, origin in usable if origin.family in NUMBER_FAMILIES]
    groups: dict[tuple[str, object], list[int]] = defaultdict(list)
    for name_of in (str, partial(re.sub, r"\d+", ""), lambda name: ""):
        groups.clear()
        for at, origin in usable:
            is_vector = origin.family in {EMBEDDED, "text"}
            groups[origin.family, origin.sources if is_vector else name_of(origin.sources[0])].append(int(at))
        if sum(family not in {EMBEDDED, "text"} for family, _ in groups) <= MOST_LONE_NUMBERS:
            break
    return list(groups.values())


def _likeliest(job: Job[FeatureTable], parts: np.ndarray, goal: np.ndarray) -> list[float]:
    """The cost of each part's distances, and then the ridge. Each climbs by its gradient's sign, as in Rprop."""
    logs = np.log(np.array([*[2 / len(parts)] * len(parts), FIRST_RIDGE], np.float32))
    steps, signs, flat = np.full_like(logs, FIRST_STEP), np.zeros_like(logs), parts.reshape(len(parts), -1)
    for _ in range(STEPS):
        costs = np.exp(logs)
        kernel = np.exp(-costs[:-1] @ flat).reshape(parts.shape[1:])
        factor = cho_factor(kernel + costs[-1] * np.eye(len(goal), dtype=np.float32), check_finite=False)
        duals, inverse = cho_solve(factor, goal, check_finite=False), np.triu(lapack.spotri(factor[0])[0])
        pull = duals @ duals.T * (len(goal) / max((duals * goal).sum(), 1e-12)) - inverse - np.triu(inverse, 1).T
        latest = np.sign(np.append(-flat @ (pull * kernel).ravel(), pull.trace()))
        steps *= np.where(latest * signs < 0, 0.5, 1)
        logs, signs = logs + steps * latest, latest
        logs[-1] = max(logs[-1], np.log(LEAST_RIDGE))
        if job.clock.left() < job.clock.seconds / 2:
            break
    return np.exp(logs).tolist()
