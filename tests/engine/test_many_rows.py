"""What a table of tens of thousands of rows is given beyond a small one."""

import numpy as np
import polars as pl
import pytest

from medalist.competition.schema import Column, Rows, Schema
from medalist.features.view import Source
from medalist.modalities.table import neighbours, view
from medalist.modalities.table.models.design import FeatureChoice, learn_design
from medalist.training.clock import Clock
from medalist.training.job import Job
from medalist.validation.folds import COPIES_TOGETHER, Folds


def source_of(columns, kind="stratified", parts=None, reason=""):
    frame = pl.DataFrame(columns).cast(pl.Float64)
    fold = np.arange(len(frame)) % 5
    folds = Folds(kind, None, reason, fold, fold != np.arange(5)[:, None], fold if parts is None else parts, ())
    schema = Schema("train", tuple(Column(name, "number", "") for name in columns))
    return Source(schema, Rows(frame), len(frame), len(frame), folds, {}, 0, 2)


def job_on(table, labels, parts):
    rows, weight = np.arange(len(labels)), np.ones(len(labels), np.float32)
    targets, last = labels[:, None].astype(np.float32), len(rows) * 4 // 5
    return Job(table, rows[:last], rows[last:], targets, weight, parts, (3,), "squared", Clock(60), 0, 0)


def neighbours_votes(points, labels, parts, kind, reason=""):
    """How often the nearest rows' commonest class is the row's own, for training rows and for the others."""
    source = source_of({f"x{at}": column for at, column in enumerate(points.T)}, kind, parts, reason)
    table = neighbours.build(source).view.joined_to(view.build(source).view, "neighbours")
    job = job_on(table, labels, parts)
    design, seen = learn_design(job, FeatureChoice(), "trees")
    means = slice(len(design.numbers), len(design.numbers) + 3)
    pairs = (seen, job.train), (design.matrix(table, job.valid), job.valid)
    return [(matrix[:, means].argmax(1) == labels[rows]).mean() for matrix, rows in pairs]


def test_neighbours_tell_a_rows_class_but_never_through_the_row_itself():
    random = np.random.default_rng(0)
    labels, parts = random.integers(3, size=1500), np.arange(1500) % 5
    noise = random.normal(size=(1500, 10))
    assert min(neighbours_votes(noise + 4 * np.eye(10)[labels], labels, parts, "stratified")) > 0.95
    assert neighbours_votes(noise, labels, parts, "stratified") == pytest.approx([1 / 3] * 2, abs=0.08)


@pytest.mark.parametrize(("kind", "reason"), [("group", ""), ("stratified", COPIES_TOGETHER)])
def test_a_training_row_hears_nothing_from_its_own_group_or_copies(kind, reason):
    random, group = np.random.default_rng(0), np.arange(1500) // 10
    points = random.normal(size=(150, 10))[group] + random.normal(0, 0.01, (1500, 10))
    assert max(neighbours_votes(points, random.integers(3, size=150)[group], group % 5, kind, reason)) < 0.55


def test_a_large_group_does_not_crowd_out_a_rows_other_neighbours():
    random, group = np.random.default_rng(0), np.arange(3000) // 200
    points = 4 * np.eye(10)[group % 3] + random.normal(0, 0.5, (15, 10))[group] + random.normal(0, 0.01, (3000, 10))
    # A row whose nearest group is validated on hears nothing. If none heard anything, a third would be right.
    assert min(neighbours_votes(points, group % 3, group % 5, "group")) > 0.6


def test_only_numbers_whose_counts_jump_become_keys_and_only_for_a_model_that_asks():
    random = np.random.default_rng(0)
    smooth = random.normal(120, 15, 20_000).round()
    rounded = np.where(random.random(20_000) < 0.3, smooth.round(-1), smooth)
    built = view.build(source_of({"smooth": smooth, "rounded": rounded}))
    assert [origin.name for origin in built.view.key_origins] == ["rounded (value)"]
    job = job_on(built.view, random.integers(3, size=20_000), np.arange(20_000) % 5)
    assert [len(learn_design(job, FeatureChoice(values=each), "trees")[0].keys) for each in (False, True)] == [0, 1]
    new = view.transform(built.state, Rows(pl.DataFrame({"smooth": [1.0, 1.0], "rounded": [120.0, 0.5]})))
    assert new.numbers[:, [origin.name for origin in new.number_origins].index("count by rounded")].tolist() == [
        (rounded == 120).sum(),
        1,
    ]
