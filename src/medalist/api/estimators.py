"""medalist as scikit-learn estimators."""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from medalist.api.running import run
from medalist.engine.folder.store import RunFolder
from medalist.engine.predictor import Predictor
from medalist.errors import InputError
from medalist.files.frames import category_columns, pandas_column
from medalist.metrics.registry import find_metric
from medalist.metrics.task import Answers


class _Fitted:
    """A run in a temporary folder, which pickles with all its files."""

    def __init__(self, files: dict[str, bytes] | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="medalist-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        self._predictor: Predictor | None = None
        for name, content in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content)

    def __reduce__(self) -> tuple[Any, ...]:
        paths = [path for path in sorted(self.path.rglob("*")) if path.is_file()]
        return _Fitted, ({path.relative_to(self.path).as_posix(): path.read_bytes() for path in paths},)

    def answers(self, frame: pl.DataFrame) -> Answers:
        self._predictor = self._predictor or Predictor(RunFolder(self.path), cpus=1, trust=False)
        return self._predictor.answers(frame)[0]


class _Medalist(BaseEstimator):  # type: ignore[misc]
    _default_metric: str

    def __init__(
        self,
        time: str | float = "1m",
        metric: str | None = None,
        models: str | tuple[str, ...] = (),
        folds: int | None = None,
        cpus: int | None = None,
        fixed_plan: bool = False,
        random_state: int = 0,
        pretrained: bool | str | tuple[str, ...] | None = None,
    ) -> None:
        self.time, self.metric, self.models, self.pretrained = time, metric, models, pretrained
        self.folds, self.cpus, self.fixed_plan, self.random_state = folds, cpus, fixed_plan, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _train(self, frame: pl.DataFrame, target: np.ndarray) -> Self:
        check_consistent_length(frame, target)
        if len(target) < 2:
            raise ValueError("Cannot validate a model on 1 sample.")
        metric = find_metric(self.metric or self._default_metric)
        if metric.name == "gini" and (is_regressor(self) or target.max() > 1):
            metric = find_metric("gini-numbers")
        if (metric.wants == "number") != is_regressor(self):
            scored, other = ("numbers", "Regressor") if metric.wants == "number" else ("classes", "Classifier")
            raise InputError(f"metric: {metric.name} scores {scored}. Choose another, or use Medalist{other}.")
        fitted = _Fitted()
        self.cv_ = run(
            {"train": frame.with_columns(y=target)},
            target="y",
            id="id",
            time=self.time,
            metric=metric.name,
            models=self.models,
            pretrained=self.pretrained,
            folds=self.folds,
            cpus=self.cpus,
            fixed_plan=self.fixed_plan,
            # Whole numbers that all differ would otherwise be taken for an id.
            columns={column.name: "number" for column in frame.drop("id") if column.dtype.is_numeric()}
            | dict.fromkeys(category_columns(frame), "category"),
            seed=self.random_state,
            out=fitted.path,
            quiet=True,
            report=False,
        ).cv
        shutil.rmtree(fitted.path / "cache")
        self.run_ = fitted
        return self

    def _frame(self, X: Any, reset: bool) -> pl.DataFrame:
        """Frames keep their columns of text and dates; anything else must be numbers."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = (
                X
                if isinstance(X, pl.DataFrame)
                else pl.DataFrame([_as_series(X.iloc[:, at], at) for at in range(X.shape[1])])
            )
        else:
            numbers = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
            frame = pl.DataFrame(numbers, orient="row")
        # An id keeps a row whose cells are all missing from counting as an empty line.
        return frame.rename({name: f"x{at}" for at, name in enumerate(frame.columns)}).with_row_index("id")

    def _answers(self, X: Any) -> Answers:
        check_is_fitted(self)
        return self.run_.answers(self._frame(X, reset=False))


class MedalistClassifier(ClassifierMixin, _Medalist):  # type: ignore[misc]
    """`cv_` is the validation score, by default log loss."""

    _default_metric = "logloss"

    def fit(self, X: Any, y: Any) -> Self:
        frame, y = self._frame(X, reset=True), _target(y, None)
        check_classification_targets(y)
        self.classes_, indices = np.unique(y, return_inverse=True)
        return self._train(frame, indices)

    def predict(self, X: Any) -> np.ndarray:
        choices = self._answers(X).choices[:, 0]
        return self.classes_[choices]

    def predict_proba(self, X: Any) -> np.ndarray:
        answers = self._answers(X)
        # An ordinal metric learns a number, which makes one class certain.
        return answers.values if answers.values.shape[1] > 1 else np.eye(len(self.classes_))[answers.choices[:, 0]]


class MedalistRegressor(RegressorMixin, _Medalist):  # type: ignore[misc]
    """`cv_` is the validation score, by default RMSE."""

    _default_metric = "rmse"

    def fit(self, X: Any, y: Any) -> Self:
        return self._train(self._frame(X, reset=True), _target(y, np.float64))

    def predict(self, X: Any) -> np.ndarray:
        return self._answers(X).values[:, 0]


def _as_series(column: Any, position: int) -> pl.Series:
    """From pandas, without needing pyarrow."""
    if column.dtype.kind in "iuf":
        return pl.Series(str(position), column.to_numpy(np.float64, na_value=np.nan))
    return pandas_column(column).alias(str(position))


def _target(y: Any, dtype: Any) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
