import itertools
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from related.museum import day, link, museum, source_of

from medalist import storage
from medalist.competition.schema import Rows
from medalist.modalities.side_tables.sentence.building import brief
from medalist.modalities.side_tables.sentence.weights import Settings
from medalist.training.attention import read_attention
from medalist.training.clock import Clock
from medalist.training.family import family_of
from medalist.training.fitting import fit_model, predict_models
from medalist.training.job import Job
from medalist.training.recipe import Recipe

FAMILY = family_of(Recipe("", "sentence", "sentence"))
ROWS = 600
ODD = np.arange(ROWS) % 2


def written(view, row):
    return " ".join(view.vocabulary[token] for token in view.tokens[view.span(row)])


def test_a_row_is_written_field_by_field():
    main = {
        "id": list("ab"),
        "maker": ["Jan Steen", None],
        "size_h": [66.5, 0.5],
        "title": ["Delft in 1661, No. 12", "東京"],
        "size_w": [1250.0, None],
        "sold": [day(0), None],
    }
    sides = {
        "tags": {"id": list("aa"), "tag": ["Oil paint", "oak"]},
        "jobs": {"maker": ["Jan Steen"], "job": ["brewer"]},
    }
    source = source_of(main, sides, [link("tags"), link("jobs", "maker")], {"title": "text"}, settings={"rare": 0})
    view = brief.build(source).view
    assert written(view, 0) == (
        "<maker> jan steen <jobs.job> brewer <size_h> <2 digits> <size_w> <1250s> "
        "<title> delft in <1660s> no <2 digits> <sold> <2020s> <tags.tag> oil paint oak"
    )
    assert written(view, 1) == (
        "<maker> <missing> <jobs.job> <missing> <size_h> <0 digits> <size_w> <missing> "
        "<title> 東 京 <sold> <missing> <tags.tag> <missing>"
    )


def test_tokens_seen_ten_times_in_the_known_rows_are_unknown():
    source = source_of({"kind": ["vase"] * 11 + ["bowl"] * 15}, test=5, train_only=True)
    view = brief.build(source).view
    assert (written(view, 0), written(view, 11)) == ("<kind> vase", "<kind> <unknown>")


@pytest.fixture(scope="module")
def built():
    source = museum(ROWS)
    return source, brief.build(source)


def job_of(view, clock):
    """A number and a class, both told only by the tags."""
    targets, rows = np.column_stack([ODD * 3.0, ODD]).astype(np.float32), np.arange(ROWS)
    return Job(view, rows[:500], rows[500:], targets, np.ones(ROWS), rows % 5, (0, 2), "squared", clock, 100, 0)


@pytest.fixture(scope="module")
def fit(built):
    return fit_model(FAMILY, job_of(built[1].view, Clock(60, now=lambda: 0)), Settings(width=32, epochs=2))


def test_pretraining_repeats(built):
    source, first = built
    assert_array_equal(brief.build(source).view.vectors, first.view.vectors)


def test_it_learns_numbers_and_classes_from_a_side_table(fit):
    assert (fit.held_out[:, 1:].argmax(1) == ODD[500:]).mean() > 0.9
    assert np.abs(fit.held_out[:, 0] - 3 * ODD[500:]).mean() < 0.6


def test_a_row_alone_is_predicted_as_among_longer_ones(built, fit):
    source, made = built
    shortest = int(np.diff(made.view.starts[500:]).argmin())
    alone = brief.transform(made.state, Rows(source.rows.main[[500 + shortest]], source.rows.sides))
    assert_allclose(predict_models(FAMILY, fit.weights, alone, np.arange(1))[0], fit.held_out[shortest], atol=1e-4)


def test_attention_is_read_back_without_torch(fit, tmp_path):
    storage.save(tmp_path / "weights", fit.weights)
    attention = read_attention([tmp_path / "weights"])
    assert sum(attention.by_field.values()) == pytest.approx(1, abs=1e-4)
    for example in attention.examples:
        assert example.row >= 500
        assert len(example.tokens) == len(example.fields) == len(example.attention)
        assert sum(example.attention) == pytest.approx(1, abs=1e-4)
    check = "import sys, medalist.modalities.side_tables.sentence.weights; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(("seconds", "width"), [(10, 32), (10_000, 48)])
def test_the_width_follows_the_clock(built, seconds, width):
    clock = Clock(seconds, now=itertools.count().__next__)
    fit = fit_model(FAMILY, job_of(built[1].view, clock), Settings(width=48, epochs=0.1))
    assert fit.weights[0][0].weights.settings.width == width
