"""Leaks are named, and nothing that sees the target flatters a score."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from contests import every_kind_of_data, table, write_contest
from hypothesis import given, settings
from hypothesis import strategies as st

import medalist
from medalist.api.inspection import understood
from medalist.diagnostics.leaks import find_leaks
from medalist.features.table import FeatureTable, Origin
from medalist.modalities.table.models.design import FeatureChoice, learn_design
from medalist.training.clock import Clock
from medalist.training.job import Job

FEATURES, SIGNAL = table(800)


def leaks(tmp_path, features, target):
    contest = write_contest(tmp_path / "download", features, {"y": target})
    with understood(contest.folder, None, {}) as read:
        return " ".join(finding.message for finding in find_leaks(*read.split()))


def test_ordinary_data_shows_no_leak(tmp_path):
    assert leaks(tmp_path, FEATURES, SIGNAL) == ""


@pytest.mark.parametrize(
    ("column", "target"),
    [(np.exp(SIGNAL).round(3), SIGNAL), (np.where(SIGNAL > 0, "paid", "open"), (SIGNAL > 0).astype(int))],
    ids=["number", "category"],
)
def test_a_feature_that_gives_away_the_target_is_named(tmp_path, column, target):
    assert leaks(tmp_path, FEATURES.with_columns(receipt=column), target).endswith("alone: receipt.")


def test_a_target_that_follows_the_order_or_the_id_is_named(tmp_path):
    assert "order of the rows" in leaks(tmp_path / "order", FEATURES, np.sort(SIGNAL))
    by_id = leaks(tmp_path / "id", FEATURES.with_columns(id=SIGNAL.argsort().argsort()), SIGNAL)
    assert by_id == "The target follows the id id."


def test_test_rows_copied_from_train_are_counted(tmp_path):
    rows = [*range(750), *range(50)]
    assert "50 test rows" in leaks(tmp_path, FEATURES[rows].with_columns(id=FEATURES["id"]), SIGNAL[rows])


def test_duplicated_rows_do_not_flatter_cv(tmp_path):
    rows, noise = [*range(200), *range(200), *range(200), *range(600, 800)], np.random.default_rng(7).normal(size=800)
    contest = write_contest(tmp_path / "download", FEATURES[rows].with_columns(id=FEATURES["id"]), {"y": noise[rows]})
    run = medalist.run(contest.folder, time=60, metric="r2", models="kernel", cpus=1, out=tmp_path / "run", quiet=True)
    assert run.cv < 0.05
    assert "600 training rows" in run.record.findings[0].message


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([0, 2, 4]), st.sampled_from(["trees", "smooth"]))
def test_a_validation_rows_target_never_changes_any_features(seed, classes, reader):
    random, count = np.random.default_rng(seed), 120
    numbers = [Origin(f"n{at}", (f"n{at}",), "aggregate") for at in range(6)]
    view = FeatureTable(
        random.normal(size=(count, 6)).astype(np.float32),
        random.integers(1, 20, (count, 2), np.int32),
        numbers,
        [Origin(name, (name,), "plain", 20) for name in "ab"],
    )
    targets = random.integers(classes or 50, size=(count, 1)).astype(np.float32)
    rows, ones = np.arange(count), np.ones(count)
    job = Job(view, rows[:90], rows[90:], targets, ones, rows % 5, (classes,), "squared", Clock(1), 0, seed)
    changed = np.vstack([targets[:90], random.permutation(targets)[90:]])
    (design, train), (other_design, other_train) = (
        learn_design(each, FeatureChoice(most_features=3), reader) for each in (job, replace(job, targets=changed))
    )
    np.testing.assert_array_equal(train, other_train)
    np.testing.assert_array_equal(design.matrix(view, job.valid), other_design.matrix(view, job.valid))


@pytest.mark.parametrize("column", ["level", "story"])
def test_pseudo_labels_are_tried_unless_test_rows_are_forbidden(tmp_path, column):
    features, kinds = every_kind_of_data(200)
    contest = write_contest(tmp_path / "download", features.select("id", column), {"kind": kinds})
    for train_only in (False, True):
        options = {"models": "linear", "folds": 2, "cpus": 1, "train_only": train_only, "quiet": True}
        run = medalist.run(contest.folder, time=120, out=tmp_path / f"run-{train_only}", **options)
        assert any(model.name.endswith("+pseudo") for model in run.record.models) != train_only
        assert not run.record.failures


@pytest.mark.parametrize("key", ["id", "clinic"])
def test_extra_rows_never_train_the_fold_of_their_group(tmp_path, key):
    """The group is the start of the id, or a column that only train has."""
    rows = FEATURES.with_columns(id=pl.format("g{}_{}", pl.int_range(800) // 8, pl.int_range(800)))
    folder = write_contest(tmp_path / "download", rows, {"y": SIGNAL}).folder
    train = pl.read_csv(folder / "train.csv").with_columns(clinic=pl.int_range(600) // 8)
    train.write_csv(folder / "train.csv")
    train.with_columns(pl.col("id") + "b", pl.col("size") + 1).write_csv(extra := tmp_path / "more.csv")
    with understood(folder, None, {"extra": [extra], "group": "clinic" if key == "clinic" else None}) as read:
        folds = read.split()[1]
    assert folds.column == key
    np.testing.assert_array_equal(folds.trains[:, 600:], folds.trains[:, :600])
