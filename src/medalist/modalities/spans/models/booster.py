"""Two LightGBM models over tokens: one for where a span starts, and one for where it ends."""

from functools import cached_property

import lightgbm
import numpy as np
from msgspec import Struct

from medalist.modalities.spans.models.sampling import worthwhile
from medalist.modalities.spans.models.token_features import Rates, Tokens
from medalist.modalities.spans.view import View
from medalist.modalities.table.models.boosting import lightgbm_basics
from medalist.storage import NativeFile
from medalist.training.bounds import Count
from medalist.training.job import Fit, Job

TOKENS_A_SECOND, MOST_TOKENS = 60_000, 3_000_000
"""Further rows are left out, as the time or the memory would not cover them."""
LENGTH = 12
"""The rate times the rounds."""
HIGHEST_RATE, FEWEST_ROUNDS = 0.25, 10
PREDICTION_COST = 0.35
"""The time to predict a row, as a share of the time to train on one."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    rounds: Count = 50
    leaves: Count = 48


class Weights(Struct, frozen=True, dict=True):
    rates: list[Rates]
    models: list[NativeFile]

    @cached_property
    def boosters(self) -> list[lightgbm.Booster]:
        return [lightgbm.Booster(model_str=model.content.decode()) for model in self.models]


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    assert job.regions
    rows = np.random.default_rng(job.seed).permutation(job.train)
    most_tokens = min(TOKENS_A_SECOND * max(job.clock.seconds, 1), MOST_TOKENS)
    rows = rows[: 1 + job.view.counts[rows].cumsum().searchsorted(most_tokens)]
    spans = job.view.true_tokens(rows, job.regions)
    kept = worthwhile(job.view, rows, spans, job.seed)
    rows, spans = rows[kept], spans[kept]
    tokens = Tokens(job.view, rows)
    sorts, signals, parts = tokens.sorts(), tokens.signals(spans), tokens.spread(job.parts[rows])
    matrix = tokens.features([_unseen_rates(keys, signals, parts) for keys in sorts])
    parameters = lightgbm_basics(job) | {
        "objective": "binary",
        "learning_rate": min(LENGTH / settings.rounds, HIGHEST_RATE),
        "num_leaves": settings.leaves,
        "min_data_in_leaf": int(np.clip(len(rows) // 50, 2, 50)),
        "feature_fraction": 0.6,
        "lambda_l2": 5.0,
        "max_delta_step": 4.0,
        "max_bin": 63,
        "bin_construct_sample_cnt": 30_000,
    }
    weight = tokens.spread(job.weight[rows])
    boosters = [
        lightgbm.Booster(parameters, lightgbm.Dataset(matrix, tokens.place == end, weight=weight, params=parameters))
        for end in tokens.spread(spans).T
    ]
    training_share = 1 / (1 + PREDICTION_COST * job.rows_to_predict / len(rows))
    for done in range(settings.rounds):
        if done >= FEWEST_ROUNDS and job.clock.elapsed() > training_share * job.clock.seconds:
            break
        for booster in boosters:
            booster.update()
    models = [NativeFile(".txt", booster.model_to_string().encode()) for booster in boosters]
    return Fit(Weights([Rates.of(keys, signals) for keys in sorts], models))


def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    tokens = Tokens(view, rows)
    matrix = tokens.features([rates.at(keys) for rates, keys in zip(weights.rates, tokens.sorts(), strict=True)])
    chances = np.column_stack([np.asarray(booster.predict(matrix, num_threads=1)) for booster in weights.boosters])
    chances += 1e-12
    return (chances / tokens.spread(np.add.reduceat(chances, tokens.firsts))).ravel()


def _unseen_rates(keys: np.ndarray, signals: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Each token's, from the other parts of the rows."""
    rates = np.zeros(signals.shape, np.float32)
    for part in np.unique(parts):
        if (outside := parts != part).any():
            rates[~outside] = Rates.of(keys[outside], signals[outside]).at(keys[~outside])
    return rates
