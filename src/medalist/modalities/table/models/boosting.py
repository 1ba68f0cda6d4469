"""What the boosters share: fitting the learning rate to the clock, and choosing the round to stop at."""

from typing import Any

import numpy as np

from medalist.training.job import CurvePoint, Job, choose_stage, curve_point

TIMED_ROUNDS = 8
MOST_ROUNDS = 20_000
HIGHEST_RATE = 0.3
LONGEST = 7
"""In usual lengths. On separable data the validation loss would fall for ever."""
REFIT_STRETCH = 1.15
"""A refit sees more rows than the folds did, so it bears more rounds."""


def lightgbm_basics(job: Job[Any], absolute: bool = False) -> dict[str, Any]:
    return {
        "objective": {0: "l1" if absolute else "l2", 2: "binary"}.get(job.classes, "multiclass"),
        "num_class": job.classes if job.classes > 2 else 1,
        "seed": job.seed,
        "num_threads": job.threads,
        # LightGBM otherwise picks its layout by timing both, which a replay could not repeat.
        "force_row_wise": True,
        "deterministic": True,
        "verbosity": -1,
    }


def affordable_rounds(job: Job[Any], seconds_a_round: float) -> int:
    # Predicting a row costs about a fifth of training on it.
    predicting = 1 + 0.2 * (job.rows_to_predict + len(job.valid)) / len(job.train)
    return int(np.clip(0.9 * job.clock.left() / (max(seconds_a_round, 1e-6) * predicting), TIMED_ROUNDS, MOST_ROUNDS))


def pace(job: Job[Any], rate: float, rounds: int) -> tuple[float, int]:
    """The rate and most rounds: faster than `rate` where `rounds` would end far short of a converged model.

    A model's length is its rate times its rounds, which carries from the folds to a refit whatever their rates.
    """
    usual_length = np.clip(np.sqrt(len(job.train)) / 4, 10, 60)
    length = REFIT_STRETCH * job.chosen["length"] if "length" in job.chosen else usual_length
    rate = float(np.clip(length / rounds, rate, max(rate, HIGHEST_RATE)))
    return rate, int(np.clip((LONGEST * length if len(job.valid) else length) / rate, 1, rounds))


def patience(rate: float) -> int:
    return round(2.5 / rate)


def stops(rounds: int) -> list[int]:
    """The rounds that are candidates for the end: few, so that the choice is not fitted to noise."""
    return np.unique(np.geomspace(min(3, rounds), rounds, 16).round().astype(int)).tolist()


def choose_stop(
    job: Job[Any], rounds: list[int], valid_stages: list[np.ndarray], train_stages: list[np.ndarray]
) -> tuple[int, np.ndarray, list[CurvePoint]]:
    """The best of `rounds`, honest held-out predictions, and the curve. Train stages are of `curve_rows`."""
    best, held_out = choose_stage(job, valid_stages)
    train_rows = job.train[curve_rows(job)]
    curve = [
        curve_point(job, stop, (train_rows, seen), (job.valid, new))
        for stop, seen, new in zip(rounds, train_stages, valid_stages, strict=True)
    ]
    return rounds[best], held_out, curve


def curve_rows(job: Job[Any]) -> slice:
    return slice(None, None, 1 + len(job.train) // 200)
