"""Targets with blanks, sets of labels, and very many classes, from frames to a submission."""

import numpy as np
import polars as pl
import pytest

import medalist

ROWS, TEST_ROWS = 1300, 200
RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, ROWS))


def solve(tmp_path, features, targets, **options):
    rows = pl.DataFrame(features | targets, nan_to_null=True).with_row_index("id")
    tables = {"train": rows[:-TEST_ROWS], "test": rows[-TEST_ROWS:].drop(list(targets))}
    settings = {"time": 120, "folds": 2, "cpus": 1, "fixed_plan": True, "quiet": True} | options
    run = medalist.run(tables, target=list(targets), out=tmp_path / "run", **settings)
    assert not run.record.failures
    return run, pl.read_csv(run.submission)


def in_turn(values, turn):
    return np.where(np.arange(ROWS) % 2 == turn, values, np.nan)


def test_numbers_that_no_row_has_both_of(tmp_path):
    targets = {"y": in_turn(2 * A + 50, 0), "z": in_turn(B, 1)}
    run, given = solve(tmp_path, {"a": A, "b": B}, targets, metric="rmse", models="linear,discriminant")
    assert np.abs(given["y"].to_numpy() - 2 * A[-TEST_ROWS:] - 50).mean() < 0.2
    assert np.abs(given["z"].to_numpy() - B[-TEST_ROWS:]).mean() < 0.1
    assert run.cv < 0.2
    assert run.record.cv_rows == ROWS - TEST_ROWS
    assert "nan" not in (run.path / "report.html").read_text(encoding="utf-8").lower().split()


def test_a_blank_is_not_the_first_class_to_a_joint_model(tmp_path):
    targets = {"y": in_turn(A > -0.5, 0), "z": in_turn(B > -0.5, 1)}
    options = {"metric": "f1", "models": "network", "settings": {"network": {"epochs": 10}}}
    run, given = solve(tmp_path, {"a": A, "b": B}, targets, **options)
    assert (given["z"].to_numpy() == (B[-TEST_ROWS:] > -0.5)).mean() > 0.9
    assert run.cv > 0.9


def test_no_set_is_empty_where_train_has_none(tmp_path):
    cells = [f"t{tag}" + " high" * bool(a > 1) for tag, a in zip(RANDOM.integers(12, size=ROWS), A, strict=True)]
    cells[0] = "high"
    run, given = solve(tmp_path, {"a": A}, {"tags": cells}, metric="f1", models="linear", report=False)
    assert not given["tags"].fill_null("").eq("").any()
    pairs = [
        (set(one.split()), set(other.split())) for one, other in zip(cells[-TEST_ROWS:], given["tags"], strict=True)
    ]
    assert run.cv == pytest.approx(np.mean([2 * len(a & b) / (len(a) + len(b)) for a, b in pairs]), abs=0.06)


def test_many_classes_of_two_rows_each(tmp_path):
    labels = np.arange(ROWS) % 550
    points = 5 * RANDOM.normal(size=(550, 10))[labels] + RANDOM.normal(size=(ROWS, 10))
    features = {f"x{at}": column for at, column in enumerate(points.T)}
    options = {"metric": "accuracy", "models": "discriminant", "report": False}
    _, given = solve(tmp_path, features, {"y": labels}, **options)
    assert (given["y"].to_numpy() == labels[-TEST_ROWS:]).mean() > 0.97
