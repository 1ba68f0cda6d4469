"""Chooses the formulas that a booster reads, by what two quick boosters gain from them on the fold's training rows."""

import numpy as np
from msgspec import structs

from medalist.features.table import FeatureTable
from medalist.modalities.table.models.boosting import lightgbm_basics
from medalist.modalities.table.models.design import Design, FeatureChoice, learn_design
from medalist.modalities.table.models.formulas import every_formula
from medalist.training.bounds import Whole
from medalist.training.job import Job

MOST_OPERANDS = 12
FEWEST_OPERAND_VALUES = 7
SAMPLED_ROWS = 3000
MOST_CLASSES = 8
SECONDS_A_ROW = 1.2e-4
"""About twice what the quick boosters take, for each tree a round. A shorter slice is better spent boosting."""


class BoosterChoice(FeatureChoice, frozen=True):
    formulas: Whole = 0
    """How many ratios, products, sums and differences of the most useful numbers to add."""


def learn_booster_design(job: Job[FeatureTable], choice: BoosterChoice) -> tuple[Design, np.ndarray]:
    design, matrix = learn_design(job, choice, "trees")
    needed = SECONDS_A_ROW * min(len(matrix), SAMPLED_ROWS) * (job.classes if job.classes > 2 else 1)
    if not choice.formulas or job.classes > MOST_CLASSES or job.clock.left() < needed:
        return design, matrix
    picked = np.random.default_rng(job.seed).permutation(len(matrix))[:SAMPLED_ROWS]
    sample, rows = matrix[picked], job.train[picked]
    useful = np.argsort(-_gains(job, sample, rows, rounds=25)[: len(design.numbers)], kind="stable")
    operands = [at for at in useful if len(np.unique(sample[:, at])) >= FEWEST_OPERAND_VALUES][:MOST_OPERANDS]
    if len(operands) < 2:
        return design, matrix
    candidates = every_formula(sample, operands)
    gains = _gains(job, np.hstack([candidates.apply(sample), sample]), rows, rounds=45)[: len(candidates.pairs)]
    formulas = candidates.take(np.argsort(-gains, kind="stable")[: min(choice.formulas, np.count_nonzero(gains))])
    return structs.replace(design, formulas=formulas), np.hstack([matrix, formulas.apply(matrix)])


def _gains(job: Job[FeatureTable], matrix: np.ndarray, rows: np.ndarray, rounds: int) -> np.ndarray:
    import lightgbm  # A process that only predicts with CatBoost is spared its import.

    parameters = lightgbm_basics(job) | {
        "learning_rate": 0.17,
        "num_leaves": 15,
        "max_bin": 31,
        "feature_fraction": 0.3,
        "feature_pre_filter": False,
    }
    data = lightgbm.Dataset(matrix, job.y[rows], weight=job.weight[rows], params=parameters)
    return lightgbm.train(parameters, data, rounds, keep_training_booster=True).feature_importance("gain")
