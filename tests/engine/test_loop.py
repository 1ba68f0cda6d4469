"""Working with finished runs, and with the user's own code."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from contests import binary_contest, read_submission, table, write_contest
from sklearn import metrics
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import medalist

QUICK = {"time": 120, "models": "linear", "cpus": 1, "quiet": True}


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    return binary_contest(tmp_path_factory.mktemp("contest") / "download")


@pytest.fixture(scope="module")
def half_blind(contest, tmp_path_factory):
    """Two runs, each denied a column that the other has."""
    home = tmp_path_factory.mktemp("runs")
    return [
        medalist.run(contest.folder, metric="auc", ignore=name, out=home / name, **QUICK) for name in ("size", "shop")
    ]


def test_a_blend_of_runs_beats_each(half_blind, contest, tmp_path):
    blend = medalist.blend([run.path for run in half_blind], out=tmp_path / "blend")
    earned = [metrics.roc_auc_score(contest.answers, read_submission(run)["sold"]) for run in (*half_blind, blend)]
    assert blend.cv > max(run.cv for run in half_blind)
    assert earned[2] > max(earned[:2])


def test_exported_predictions_blend_as_their_run_does_in_any_row_order(half_blind, tmp_path):
    half_blind[1].export(tmp_path / "export")
    (tmp_path / "mate").mkdir()
    for name in ("oof", "test"):
        pl.read_parquet(tmp_path / "export" / f"{name}.parquet").reverse().write_csv(tmp_path / "mate" / f"{name}.csv")
    by_file = medalist.blend([half_blind[0].path, tmp_path / "mate"], out=tmp_path / "by-file")
    by_run = medalist.blend([run.path for run in half_blind], out=tmp_path / "by-run")
    np.testing.assert_allclose(read_submission(by_file)["sold"], read_submission(by_run)["sold"], atol=1e-3)
    assert pl.read_parquet(tmp_path / "export" / "features.parquet")["is_test"].sum() == 100


@pytest.mark.parametrize("target", ["fold", "row"])
def test_a_target_may_share_a_name_with_an_exported_column(target, tmp_path):
    features, signal = table(200)
    contest = write_contest(tmp_path / "download", features, {target: signal})
    run = medalist.run(contest.folder, metric="rmse", target=target, out=tmp_path / "run", **QUICK)
    run.export(tmp_path / "export")
    blended = medalist.blend([run.path, tmp_path / "export"], out=tmp_path / "blend")
    np.testing.assert_allclose(read_submission(blended)[target], read_submission(run)[target], atol=0.1)


def test_runs_with_other_folds_are_refused_until_they_share_a_fold_file(half_blind, contest, tmp_path):
    other = medalist.run(contest.folder, metric="auc", seed=5, out=tmp_path / "other", **QUICK)
    with pytest.raises(medalist.InputError, match="other folds"):
        medalist.blend([half_blind[0].path, other.path], out=tmp_path / "blend")
    assert not (tmp_path / "blend").exists()
    folds = half_blind[0].export(tmp_path / "export")[0]
    shared = medalist.run(contest.folder, metric="auc", seed=5, folds=folds, out=tmp_path / "shared", **QUICK)
    assert medalist.blend([half_blind[0].path, shared.path], out=tmp_path / "blend").cv > 0.95


def test_runs_lists_recorded_leaderboard_scores(half_blind, tmp_path):
    for run, score in zip(half_blind, (0.7, 0.8), strict=True):
        medalist.load(shutil.copytree(run.path, tmp_path / run.path.name)).record_leaderboard(score)
    assert medalist.runs([tmp_path])["cv", "leaderboard"].rows() == [(half_blind[1].cv, 0.8), (half_blind[0].cv, 0.7)]


def test_more_time_on_the_same_folder_adds_to_the_work_kept(half_blind, contest, tmp_path):
    out = shutil.copytree(half_blind[0].path, tmp_path / "run")
    kept = {path: path.stat().st_mtime_ns for path in out.glob("models/linear/*/result")}
    run = medalist.run(contest.folder, metric="auc", ignore="size", out=out, **QUICK | {"models": "linear,kernel"})
    assert {"linear", "kernel"} <= {model.name for model in run.record.models}
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_replay_refuses_a_changed_download(half_blind, tmp_path):
    changed = binary_contest(tmp_path / "download", seed=1)
    with pytest.raises(medalist.InputError, match="not the one"):
        medalist.replay(half_blind[0].path, changed.folder, out=tmp_path / "again")


def test_own_code_joins_the_run_and_is_executed_again_only_on_trust(tmp_path):
    features, _ = table(600)
    contest = write_contest(tmp_path / "download", features, {"y": np.sin(3 * features["size"] * features["age"])})

    def worst_error(truth, answers):
        return np.abs(truth - answers).max()

    run = medalist.run(
        contest.folder,
        metric="rmse",
        ignore="shop",
        estimators={"neighbours": KNeighborsRegressor(3)},
        features=lambda rows: rows.select(product=pl.col("size") * pl.col("age")),
        score=worst_error,
        higher_is_better=False,
        out=tmp_path / "run",
        **QUICK | {"models": "own"},
    )
    assert (run.record.metric, run.record.models[0].name) == ("worst_error", "neighbours")
    assert run.cv > 1
    assert metrics.r2_score(contest.answers["y"], read_submission(run)["y"]) > 0.5
    with pytest.raises(medalist.InputError, match="--trust"):
        medalist.load(run.path).predict(contest.folder)
    again = medalist.load(run.path, trust=True).predict(contest.folder)
    np.testing.assert_allclose(again["y"], read_submission(run)["y"], atol=1e-5)


def test_a_downloads_own_config_cannot_run_code(tmp_path):
    contest = binary_contest(tmp_path / "download")
    (contest.folder / "medalist.toml").write_text('[custom]\nfeatures = "ideas.py:more"\n')
    with pytest.raises(medalist.InputError, match="--config"):
        medalist.run(contest.folder, out=tmp_path / "run")


def test_frames_go_in_and_an_html_view_comes_out(contest, tmp_path):
    frames = {
        name: pd.read_csv(contest.folder / f"{name}.csv").rename(columns={"sold": "<b>"}) for name in ("train", "test")
    }
    run = medalist.run(frames, metric="auc", out=tmp_path / "run", **QUICK)
    assert metrics.roc_auc_score(contest.answers, run.predict(frames["test"])["<b>"].cast(float)) > 0.95
    assert "&lt;b&gt;" in run._repr_html_()
    assert "<b>" not in run._repr_html_()


def test_the_classifier_takes_a_frame_of_mixed_columns_in_a_pipeline(contest):
    train, test = (pd.read_csv(contest.folder / f"{name}.csv") for name in ("train", "test"))
    pipeline = make_pipeline(
        FunctionTransformer(lambda frame: frame[["size", "age", "shop"]]),
        medalist.MedalistClassifier(models="linear", cpus=1),
    )
    pipeline.fit(train, train["sold"].map({0: "kept", 1: "gone"}))
    assert np.mean((pipeline.predict(test) == "gone") == contest.answers["sold"].to_numpy()) > 0.85


def test_extra_rows_train_but_are_never_validated_on_and_cannot_leak(tmp_path):
    features, signal = table(1100)
    contest = write_contest(tmp_path / "download", features[:100], {"y": signal[:100]}, test_share=0.6)
    features.with_columns(y=signal).drop("id")[100:].write_csv(tmp_path / "more.csv", separator=";")
    pl.read_csv(contest.folder / "train.csv").drop("id").write_csv(tmp_path / "copies.csv")
    alone, helped, copied = (
        medalist.run(contest.folder, metric="rmse", extra=extra, out=tmp_path / name, **QUICK | {"models": "kernel"})
        for name, extra in (("alone", []), ("helped", [tmp_path / "more.csv"]), ("copied", [tmp_path / "copies.csv"]))
    )
    assert helped.record.cv_rows == alone.record.cv_rows == 40
    assert helped.cv < 0.8 * alone.cv
    assert copied.cv > 0.8 * alone.cv
    assert (
        medalist.replay(helped.path, out=tmp_path / "again").submission.read_bytes() == helped.submission.read_bytes()
    )


def test_a_resume_that_trains_nothing_loses_nothing(half_blind, contest, tmp_path):
    run = medalist.load(shutil.copytree(half_blind[0].path, tmp_path / "run"))
    run.record_leaderboard(0.7)
    before, same = run.submission.read_bytes(), {"metric": "auc", "ignore": "size", "out": run.path, "quiet": True}
    with pytest.raises(medalist.MedalistError, match="earlier call"):
        medalist.run(contest.folder, time=0.01, models="lightgbm", **same)
    hurried = medalist.run(contest.folder, time=0.01, **same)
    assert (run.submission.read_bytes(), hurried.record.leaderboard, hurried.record.cv_rows) == (before, 0.7, 300)


@pytest.mark.slow
def test_other_models_on_resume_leave_out_those_that_read_the_former(tmp_path):
    contest = binary_contest(tmp_path / "download")
    tags = table()[0].select("id", tag=pl.concat_list("shop", pl.lit("open"))).explode("tag")
    tags.write_csv(contest.folder / "tags.csv")
    for models in ("linear,kernel", "kernel"):
        run = medalist.run(contest.folder, metric="auc", out=tmp_path / "run", **QUICK | {"models": models})
    recipes = [recipe for member in run.record.roster for recipe in member.recipes]
    assert {(recipe.family, recipe.inputs) for recipe in recipes} == {("kernel", ())}


def test_a_teammates_test_rows_are_joined_by_id_and_never_by_position(half_blind, tmp_path):
    half_blind[1].export(mate := tmp_path / "mate")
    test = pl.read_parquet(mate / "test.parquet")
    (mate / "test.parquet").unlink()
    expected = read_submission(medalist.blend([run.path for run in half_blind], out=tmp_path / "by-run"))["sold"]
    shuffled = test.sample(fraction=1, shuffle=True, seed=0).with_columns(ID=pl.col("id").cast(int), row=test["row"])
    shuffled.drop("id").write_csv(mate / "test.csv")
    blended = medalist.blend([half_blind[0].path, mate], out=tmp_path / "by-id")
    np.testing.assert_allclose(read_submission(blended)["sold"], expected, atol=1e-3)
    for wrong, message in ((test.select("sold"), "Add the column id"), (test.with_columns(id=0), "one row for the id")):
        wrong.write_csv(mate / "test.csv")
        with pytest.raises(medalist.InputError, match=message):
            medalist.blend([half_blind[0].path, mate], out=tmp_path / "refused")
