"""What each tabular family is there to learn, and what a run does with the time that its plan leaves."""

import numpy as np
import polars as pl
import pytest
from contests import read_submission, table, write_contest
from sklearn.metrics import r2_score

import medalist

RANDOM = np.random.default_rng(0)
QUIET = {"metric": "rmse", "folds": 2, "cpus": 1, "quiet": True, "report": False}


def numbers(rows, columns):
    values = RANDOM.uniform(1, 9, (rows, columns)).round(3)
    return pl.DataFrame(values, [f"x{at}" for at in range(columns)], orient="row").with_row_index("id"), values


def solve(home, features, target, model, **settings):
    contest = write_contest(home / "download", features, {"y": target})
    run = medalist.run(
        contest.folder, models=model, settings={model: settings}, fixed_plan=True, out=home / "run", **QUIET
    )
    assert not run.record.failures
    return run, r2_score(contest.answers["y"], read_submission(run)["y"])


def test_formulas_find_a_ratio_that_trees_only_approach(tmp_path):
    features, values = numbers(400, 4)
    features = features.with_columns(x3=pl.when(pl.col("id") % 9 > 0).then("x3"), x2=pl.col("x2").floor() - 1)
    target = np.sin(6 * np.log(values[:, 0] / values[:, 1]))
    plain, derived = (
        solve(tmp_path / str(count), features, target, "lightgbm", formulas=count, learning_rate=0.2)[1]
        for count in (0, 5)
    )
    assert derived > max(0.85, plain + 0.1)


def test_extra_trees_split_on_a_category_of_two_values(tmp_path):
    features, _ = numbers(300, 1)
    is_member = RANDOM.random(300) < 0.5
    features = features.with_columns(member=np.where(is_member, "member", "guest"))
    _, score = solve(
        tmp_path, features, is_member + RANDOM.normal(0, 0.05, 300), "lightgbm", extra_trees=True, skip=["level"]
    )
    assert score > 0.9


def test_extra_trees_tell_values_apart_beside_a_huge_placeholder(tmp_path):
    features, _ = numbers(400, 1)
    rooms = RANDOM.integers(1, 6, 400)
    features = features.with_columns(rooms=np.where(np.arange(400) % 40, rooms + 0.5, 999_999_999))
    _, score = solve(
        tmp_path, features, rooms + RANDOM.normal(0, 0.05, 400), "lightgbm", extra_trees=True, skip=["level"]
    )
    assert score > 0.8


def test_a_kernel_learns_a_table_that_it_must_cut_into_cells(tmp_path):
    features, values = numbers(5600, 6)
    run, score = solve(tmp_path, features, np.sin(values[:, 0]) * np.cos(values[:, 1]), "kernel", passes=2)
    assert score > 0.98
    assert any('"Cut"' in path.read_text() for path in run.path.glob("models/*/all/weights/value.json"))
    assert run.predict(features[-1])["y"][0] == pytest.approx(read_submission(run)["y"][-1], abs=1e-5)


def test_a_network_stops_before_it_memorises_noise(tmp_path):
    features, _ = numbers(400, 20)
    _, score = solve(tmp_path, features, RANDOM.normal(size=400), "network", epochs=300)
    assert score > -0.15


def test_spare_time_varies_every_setting_but_the_users(tmp_path):
    features, signal = table(200)
    contest = write_contest(tmp_path / "download", features, {"y": signal})
    settings = {"kernel": {"shape": "matern"}}
    run = medalist.run(contest.folder, models="kernel", settings=settings, out=tmp_path / "run", **QUIET)
    tried = [member.recipes[0].settings for member in run.record.roster]
    assert {each["shape"] for each in tried} == {"matern"}
    assert any("passes" in each or "smoothing" in each for each in tried)
    assert run.record.stopped_early
