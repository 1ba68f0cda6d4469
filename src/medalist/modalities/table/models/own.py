"""The user's own scikit-learn estimator, on the scaled table. Its settings and weights are pickles."""

import base64
import pickle

import cloudpickle
import numpy as np
from msgspec import Struct
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from medalist.errors import InputError
from medalist.features.table import FeatureTable
from medalist.modalities.table.models.design import Design, FeatureChoice, learn_design
from medalist.modalities.table.models.margins import from_margins
from medalist.storage import NativeFile
from medalist.training.job import Fit, Job


class Settings(FeatureChoice, frozen=True):
    skip: tuple[str, ...] = ("cross", "aggregate")
    estimator: str = ""
    """Pickled, in base 64."""


class Weights(Struct, frozen=True):
    design: Design
    estimator: NativeFile
    classes: int


def fit(job: Job[FeatureTable], settings: Settings) -> Fit[Weights]:
    estimator = clone(pickle.loads(base64.b64decode(settings.estimator)))
    if is_classifier(estimator) != (job.classes > 0):
        wanted = "classifier" if job.classes else "regressor"
        raise InputError(f"estimators: this task and metric need a {wanted}, and {estimator!r} is not one.")
    unseeded = [
        name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, job.seed))
    design, matrix = learn_design(job, settings, "smooth")
    weight = {"sample_weight": job.weight[job.train]} if has_fit_parameter(estimator, "sample_weight") else {}
    estimator.fit(matrix, job.y[job.train].astype(np.int64 if job.classes else np.float64), **weight)
    return Fit(Weights(design, NativeFile(".pickle", cloudpickle.dumps(estimator)), job.classes))


def predict(weights: Weights, view: FeatureTable, rows: np.ndarray) -> np.ndarray:
    estimator, matrix = pickle.loads(weights.estimator.content), weights.design.matrix(view, rows)
    if not weights.classes:
        return from_margins(estimator.predict(matrix), 0)
    probabilities = np.zeros((len(rows), weights.classes), np.float32)
    if hasattr(estimator, "predict_proba"):
        probabilities[:, estimator.classes_] = estimator.predict_proba(matrix)
    else:
        probabilities[:, estimator.classes_] = from_margins(estimator.decision_function(matrix), weights.classes)
    return probabilities
