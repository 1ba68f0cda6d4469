"""Each kind of task, from a download to a submission that scores well on held-back answers."""

import numpy as np
import polars as pl
import pytest
from contests import read_submission, table, write_contest
from sklearn import metrics

import medalist

FEATURES, SIGNAL = table(600)
GRADES = np.digitize(SIGNAL, [-1.5, 0, 1.5])
NAMES = np.array(["low tide", "mid", "high", "top"])[GRADES]


def solve(tmp_path, targets, metric, sample=None, features=FEATURES, **options):
    contest = write_contest(tmp_path / "download", features, targets, sample)
    run = medalist.run(
        contest.folder, time=120, metric=metric, models="linear", cpus=1, out=tmp_path / "run", quiet=True, **options
    )
    assert medalist.check(run.submission, contest.folder) == []
    return run, read_submission(run), contest.answers


@pytest.mark.parametrize(
    ("metric", "target", "reference", "bound"),
    [
        ("auc", (SIGNAL > 0).astype(int), metrics.roc_auc_score, 0.95),
        ("f1", (SIGNAL > 1.5).astype(int), metrics.f1_score, 0.7),
        ("accuracy", NAMES, metrics.accuracy_score, 0.7),
        ("qwk", GRADES + 3, lambda *pair: metrics.cohen_kappa_score(*pair, weights="quadratic"), 0.8),
        ("rmsle", np.exp(SIGNAL + 6), lambda *pair: -metrics.root_mean_squared_log_error(*pair), -0.4),
        ("mape", np.exp(SIGNAL / 3), lambda *pair: -metrics.mean_absolute_percentage_error(*pair), -0.11),
    ],
    ids=["auc", "f1", "accuracy", "qwk", "rmsle", "mape"],
)
def test_one_target_scores_well_and_as_cv_says(tmp_path, metric, target, reference, bound):
    run, submission, answers = solve(tmp_path, {"y": target}, metric)
    earned = reference(answers["y"], submission["y"])
    assert earned > bound
    assert run.cv == pytest.approx(abs(earned), abs=0.12)


def test_a_class_of_one_row_still_has_its_column(tmp_path):
    names = NAMES.copy()
    names[7] = "once"
    classes = sorted(set(names))
    _, submission, answers = solve(tmp_path, {"kind": names}, "logloss", dict.fromkeys(classes, 0.2))
    assert submission.columns == ["id", *classes]
    assert metrics.log_loss(answers["kind"], submission[classes], labels=classes) < 0.6


def test_several_numbers_are_predicted_in_one_run(tmp_path):
    _, submission, answers = solve(tmp_path, {"a": SIGNAL, "b": 1000 * FEATURES["age"].to_numpy() + SIGNAL}, "rmse")
    assert min(metrics.r2_score(answers, submission["a", "b"], multioutput="raw_values")) > 0.9


def test_several_labels_get_a_probability_each(tmp_path):
    labels = {"big": (FEATURES["size"] > 0.5).cast(int), "good": (SIGNAL > 0).astype(int)}
    _, submission, answers = solve(tmp_path, labels, "auc")
    assert metrics.roc_auc_score(answers, submission["big", "good"]) > 0.95


def test_ranked_labels_are_spelt_as_the_sample_spells_them(tmp_path):
    run, submission, answers = solve(tmp_path, {"kind": NAMES}, "map@3", {"kind": "low_tide mid high"})
    first = submission["kind"].str.split(" ").list.first()
    assert (first == answers["kind"].str.replace(" ", "_")).mean() > 0.7
    assert run.cv > 0.8


def test_sample_weights_decide_which_rows_are_believed(tmp_path):
    trusted = np.arange(len(SIGNAL)) % 3 == 0
    features = FEATURES.with_columns(trust=np.where(trusted, 1, 0.001))
    _, submission, _ = solve(
        tmp_path, {"y": np.where(trusted, SIGNAL, -SIGNAL)}, "rmse", None, features, weight="trust"
    )
    assert metrics.r2_score(SIGNAL[-len(submission) :], submission["y"]) > 0.8


def test_odd_names_and_cells_give_finite_predictions(tmp_path):
    rows = np.arange(len(SIGNAL))
    features = FEATURES.rename({"size": "x[0]", "age": "^a:b.*$"}).with_columns(
        pl.Series("*", np.where(rows % 50 == 0, 1e300, rows % 7)), half=pl.Series(np.where(rows % 4, 0.5, np.nan))
    )
    _, submission, answers = solve(tmp_path, {"y": SIGNAL}, "rmse", None, features)
    assert metrics.r2_score(answers["y"], submission["y"]) > 0.9


def test_a_feature_recorded_differently_in_test_is_left_out_and_named(tmp_path):
    drifting = (SIGNAL + 50 * (np.arange(len(SIGNAL)) >= 450)).round(2)
    run, submission, answers = solve(tmp_path, {"y": SIGNAL}, "rmse", None, FEATURES.with_columns(reading=drifting))
    assert any("reading" in finding.message for finding in run.record.findings)
    assert metrics.r2_score(answers["y"], submission["y"]) > 0.9


def test_cv_is_weighted_toward_rows_like_the_test_rows(tmp_path):
    random = np.random.default_rng(0)
    features, signal = table(4000)
    depth = np.where(np.arange(4000) < 3000, random.random(4000), random.beta(4, 1, 4000)).round(3)
    target = signal + 3 * depth * random.normal(size=4000)
    run, submission, answers = solve(tmp_path, {"y": target}, "rmse", None, features.with_columns(depth=depth))
    earned = metrics.root_mean_squared_error(answers["y"], submission["y"])
    assert run.cv == pytest.approx(earned, rel=0.1)
    assert run.record.cv_plain < 0.8 * earned


def test_later_test_rows_are_predicted_by_a_model_that_saw_the_latest_training_rows(tmp_path):
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2021, 8, 22), eager=True)
    features = FEATURES.with_columns(day=days, opened=(np.arange(600) >= 420) & (np.arange(600) % 2 == 0))
    target = SIGNAL + 20 * features["opened"].to_numpy()
    run, submission, answers = solve(tmp_path, {"y": target}, "rmse", None, features)
    assert {part.fold for member in run.record.roster for part in member.contributions} == {-1}
    assert metrics.r2_score(answers["y"], submission["y"]) > 0.5


def test_noise_is_scored_as_noise(tmp_path):
    random = np.random.default_rng(1)
    keys = {f"key {at}": [f"k{level}" for level in random.integers(60 * at, size=2600)] for at in range(1, 5)}
    features = table(2600)[0].with_columns(pl.DataFrame(keys))
    contest = write_contest(tmp_path / "download", features, {"y": random.integers(2, size=2600)})
    options = {"metric": "auc", "models": "lightgbm,linear", "cpus": 1, "quiet": True}
    run = medalist.run(contest.folder, time=60, out=tmp_path / "run", **options)
    assert len(run.record.models) > 1
    assert run.cv == pytest.approx(0.5, abs=0.04)


def test_a_feature_that_is_a_placeholder_in_test_is_left_out_and_named(tmp_path):
    blanked = np.where(np.arange(len(SIGNAL)) < 450, SIGNAL.round(2), -2)
    run, submission, answers = solve(tmp_path, {"y": SIGNAL}, "rmse", None, FEATURES.with_columns(reading=blanked))
    assert any("Left out" in finding.message and "reading" in finding.message for finding in run.record.findings)
    assert metrics.r2_score(answers["y"], submission["y"]) > 0.9


def test_a_target_far_from_zero_keeps_its_small_variation(tmp_path):
    _, submission, answers = solve(tmp_path, {"y": 1.7e9 + 20 * SIGNAL}, "rmse")
    assert metrics.r2_score(answers["y"], submission["y"]) > 0.9


def test_cv_stays_right_when_each_fold_is_a_single_group(tmp_path):
    features = FEATURES.with_columns(site=pl.Series([f"site {'abcdefg'[row // 90]}" for row in range(len(SIGNAL))]))
    contest = write_contest(tmp_path / "download", features, {"y": SIGNAL})
    options = {"metric": "rmse", "models": "lightgbm", "fixed_plan": True, "cpus": 1, "quiet": True}
    run = medalist.run(contest.folder, time=120, out=tmp_path / "run", **options)
    earned = metrics.root_mean_squared_error(contest.answers["y"], read_submission(run)["y"])
    assert run.cv == pytest.approx(earned, rel=0.3)
