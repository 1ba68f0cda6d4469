"""One LightGBM model for all series, trained from many origins."""

from functools import partial

import lightgbm
import numpy as np
from msgspec import Struct

from medalist.modalities.series.examples import draw_examples
from medalist.modalities.series.lags import Design, Lags
from medalist.modalities.series.panel import Forecaster, Panel, Stored, fit_panels, predict_panels
from medalist.modalities.series.rows import SeriesRows
from medalist.storage import NativeFile
from medalist.training.bounds import Count, Positive, Share
from medalist.training.job import Fit, Job
from medalist.training.lightgbm_checkpoints import Grown

EXAMPLES_A_SECOND, FEWEST_EXAMPLES = 25_000, 5000
TIMED_ROUNDS = 5
HIGHEST_RATE = 0.3
HUBER_DEVIATIONS = 1.1
PREDICTING_SECONDS = 5e-6
"""For a row's inputs. Its walk through the trees is counted apart."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    learning_rate: Positive = 0.04
    length: Positive = 9.0
    """The rate times the rounds. Nothing stops early, since the rows that validate lie after the origin."""
    leaves: Count = 63
    leaf_rows: Count = 200
    feature_fraction: Share = 0.4


class Trees(Struct, frozen=True):
    design: Design
    model: NativeFile


Weights = Stored[Trees]


def fit(job: Job[SeriesRows], settings: Settings) -> Fit[Weights]:
    return fit_panels(job, partial(_learn, settings=settings))


def predict(weights: Weights, view: SeriesRows, rows: np.ndarray) -> np.ndarray:
    return predict_panels(weights, view, rows, _prepare)


def _learn(panel: Panel, job: Job[SeriesRows], settings: Settings) -> Trees:
    began = job.clock.elapsed()
    most = int(max(EXAMPLES_A_SECOND * job.clock.seconds, FEWEST_EXAMPLES))
    design, inputs, targets, weight = draw_examples(panel, job, most)
    kept_back = min(job.clock.elapsed() - began, 2.0) + PREDICTING_SECONDS * job.rows_to_predict
    parameters = {
        "objective": "l1" if panel.history.absolute else "l2",
        "learning_rate": settings.learning_rate,
        "num_leaves": int(np.clip(len(job.train) // 300, 4, settings.leaves)),
        "min_data_in_leaf": int(np.clip(len(targets) // 30, 1, settings.leaf_rows)),
        "feature_fraction": settings.feature_fraction,
        "max_bin": 127,
        "bin_construct_sample_cnt": 30_000,
        "cat_smooth": 100,
        "cat_l2": 100,
        "seed": job.seed,
        "num_threads": job.threads,
        "force_col_wise": True,
        "deterministic": True,
        "verbosity": -1,
    }
    if panel.history.logs and not panel.history.absolute:
        # Logarithms have a long low tail, of days on which a shop was all but shut.
        parameters |= {"objective": "huber", "alpha": HUBER_DEVIATIONS * float(targets.std()) + 1e-9}
    matrix = np.hstack([inputs.codes, inputs.numbers], dtype=np.float32)
    categories = list(range(1, inputs.codes.shape[1]))
    train = lightgbm.Dataset(matrix, targets, weight=weight, categorical_feature=categories, params=parameters)
    booster = lightgbm.Booster(parameters, train)
    began, length, rate = job.clock.elapsed(), 0.0, settings.learning_rate
    if resumed := job.checkpoints.begin(Grown):
        booster, (length, rate) = (
            resumed.state.booster(booster, [matrix], resumed.finished),
            resumed.state.figures.tolist(),
        )

    def state() -> Grown:
        return Grown.of(booster, length, rate)

    while length < settings.length and not (resumed and resumed.finished):
        booster.reset_parameter({"learning_rate": rate})
        job.checkpoints.offer(state)
        for _ in range(TIMED_ROUNDS):
            booster.update()
        length, now = length + TIMED_ROUNDS * rate, job.clock.elapsed()
        # Predicting a row costs about as much as training on it.
        predicting = (now - began) * job.rows_to_predict / len(targets)
        a_round = (now - began + predicting) / booster.current_iteration() if booster.current_iteration() else 1
        affordable = (0.95 * job.clock.seconds - kept_back - predicting - now) / max(a_round, 1e-6)
        if affordable < 1 and length > 2:
            break
        rate = max(min((settings.length - length) / max(affordable, 1), HIGHEST_RATE), settings.learning_rate)
    job.checkpoints.end(state)
    return Trees(design, NativeFile(".txt", booster.model_to_string().encode()))


def _prepare(panel: Panel, trees: Trees) -> Forecaster:
    lags, booster = Lags(panel, trees.design), lightgbm.Booster(model_str=trees.model.content.decode())

    def forecast(rows: np.ndarray, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        inputs = lags.ahead(rows, series, times)
        outputs = booster.predict(np.hstack([inputs.codes, inputs.numbers], dtype=np.float32), num_threads=1)
        return inputs.base + inputs.scale * np.asarray(outputs)

    return forecast
