"""A run keeps only the weights that it predicts with, and its quick ways of predicting give the same answers."""

import polars as pl
import pytest
from contests import read_submission, table, write_contest
from polars.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor

import medalist
from medalist.engine.folder.store import RunFolder

OPTIONS = {"metric": "rmse", "folds": 5, "cpus": 1, "quiet": True, "report": False}


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    features, signal = table(2000)
    return write_contest(tmp_path_factory.mktemp("contest") / "download", features, {"price": signal.round(3)}).folder


def test_only_what_the_blend_reads_is_kept_and_a_dropped_model_comes_back_when_it_is_needed(download, tmp_path):
    options = OPTIONS | {"estimators": {"mean": DummyRegressor()}, "out": tmp_path / "run"}
    run = medalist.run(download, models="linear,own", **options)
    folder = RunFolder(run.path)
    units = [part for member in folder.load_ensemble().read_members for part in member.contributions]
    assert set(run.path.glob("models/*/*/weights")) == {folder.weights(part.recipe, part.fold) for part in units}
    # A refit of so steady a model stands for its folds.
    assert [part.fold for part in units if part.recipe == "linear"] == [-1]
    assert "mean" in {model.name for model in run.record.models} - {part.recipe for part in units}
    test = pl.read_csv(download / "test.csv", infer_schema=False)
    many = medalist.load(run.path, cpus=2, trust=True).predict(pl.concat([test] * 40))
    assert_frame_equal(many, pl.concat([read_submission(run)] * 40), abs_tol=1e-5)

    again = medalist.run(download, models="own", **options)
    assert {model.family for model in again.record.models} == {"own"}
    assert_frame_equal(again.predict(download), read_submission(again), abs_tol=1e-5)


def test_all_folds_says_so_where_no_model_can_run_them_all(download, tmp_path):
    class Tiring(DummyRegressor):
        def fit(self, X, y, sample_weight=None):
            (tmp_path / "one fold only").touch(exist_ok=False)
            return super().fit(X, y)

    options = OPTIONS | {"estimators": {"tiring": Tiring()}, "models": "own", "out": tmp_path / "run"}
    with pytest.raises(medalist.MedalistError, match=r"--all-folds: no model finished all 5 folds.* rests on 1"):
        medalist.run(download, all_folds=True, **options)
