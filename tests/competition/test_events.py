"""Which of two classes is the event, and what a metric's name means for a target."""

import numpy as np
import polars as pl
import pytest
from competition.downloads import halves, plain_rows, read, read_frames

from medalist.errors import InputError

ROWS = 800


def labels(common, rare, rate=0.2):
    return np.where(np.random.default_rng(0).random(ROWS) < rate, rare, common)


def frames(cells, name="y", answer=None, constant=0.5):
    tables = halves(plain_rows(ROWS).drop("y").with_columns(pl.Series(name, cells)), target=name)
    return tables | {"sample_submission": tables["test"].select("id", pl.lit(constant).alias(answer or name))}


def decided(competition, subject):
    return next((each for each in competition.decisions if each.subject == subject), None)


@pytest.mark.parametrize(
    ("common", "rare", "layout", "event", "guess"),
    [
        ("1", "0", {}, "1", False),
        ("1", "-1", {}, "1", False),
        ("Yes", "No", {}, "Yes", False),
        ("fraud", "nonfraud", {}, "fraud", False),
        ("spam", "not spam", {}, "spam", False),
        ("normal", "not normal", {}, "not normal", False),
        ("양성", "음성", {}, "양성", False),
        ("악성", "양성", {}, "악성", False),
        ("是", "否", {}, "是", False),
        ("churned", "stayed", {"answer": "prob_churn"}, "churned", False),
        ("normal", "fraud", {"name": "isNormal"}, "normal", False),
        ("fraud", "paid", {"name": "is_not_fraud"}, "paid", False),
        ("yes", "no", {"answer": "no"}, "no", False),
        ("cracked", "ok", {}, "cracked", False),
        ("kept", "lost", {"constant": 0.8}, "kept", False),
        ("won", "lost", {"constant": "won"}, "lost", False),
        ("won", "lost", {"constant": "lost"}, "lost", True),
        ("won", "lost", {"constant": 0}, "lost", True),
        ("2", "1", {}, "2", True),
    ],
)
def test_the_event_is_the_second_class(common, rare, layout, event, guess):
    cells = labels(common, rare)
    competition = read_frames(frames(cells, **layout), metric="auc")
    assert competition.task.heads[0].classes[1] == event
    assert competition.targets[:, 0].tolist() == (cells[np.arange(ROWS) % 4 != 3] == event).tolist()
    decision = decided(competition, "positive class")
    assert (decision.value, decision.guess) == (event, guess)


@pytest.mark.parametrize("rate", [0.47, 0.53])
def test_a_few_rows_do_not_decide_between_balanced_classes(rate):
    decision = decided(read_frames(frames(labels("cat", "dog", rate)), metric="logloss"), "positive class")
    assert (decision.value, decision.guess) == ("dog", True)


def test_positive_overrules_and_must_be_one_of_two_classes():
    assert read_frames(frames(labels(0, 1)), metric="f1", positive="0").task.heads[0].classes == ("1", "0")
    with pytest.raises(InputError, match=r"--positive: 'owl'.*cat, dog"):
        read_frames(frames(labels("cat", "dog")), positive="owl")
    with pytest.raises(InputError, match="No target here has two"):
        read_frames(frames(np.arange(ROWS) % 3), positive="1")


def test_each_target_has_its_own_event():
    tables = halves(plain_rows(ROWS, y=labels("up", "down"), z=labels("b", "c")))
    competition = read_frames(tables | {"test": tables["test"].drop("z")}, target=("y", "z"), positive="b")
    assert [head.classes[1] for head in competition.task.heads] == ["down", "b"]


def test_columns_without_a_header_keep_the_natural_order(tmp_path):
    tables = halves(plain_rows(ROWS, y=labels("up", "down")))
    sample = "".join(f"{row},0.5,0.5\n" for row in tables["test"]["id"])
    files = {f"{name}.csv": table for name, table in tables.items()} | {"sample_submission.csv": sample}
    competition = read(tmp_path, files, metric="logloss")
    classes = competition.task.heads[0].classes
    assert [classes[column.class_index] for column in competition.layout.answers] == ["down", "up"]


@pytest.mark.parametrize(
    ("told", "cells", "meant"),
    [
        ("gini", [0, 1, 2, 7], "gini-numbers"),
        ("gini", [0, 0, 120.5, 33.25], "gini-numbers"),
        ("gini", [0, 1], "gini"),
        ("f1", ["a", "b", "a b"], "f1-samples"),
        ("accuracy", ["a", "b", "a b"], "subset-accuracy"),
        ("mean-f-score", ["a", "b", "c"], "accuracy"),
        ("cohen-kappa", [1, 2, 3], "kappa"),
    ],
)
def test_a_metric_is_read_for_its_target(told, cells, meant):
    assert read_frames(frames(np.random.default_rng(0).choice(cells, ROWS)), metric=told).task.metric == meant


def test_auc_refuses_fractions():
    with pytest.raises(InputError, match="holds fractions"):
        read_frames(frames(np.arange(ROWS) % 5 / 4), metric="auc")
