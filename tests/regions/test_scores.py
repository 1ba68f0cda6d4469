"""The metrics of regions, and the honesty of the rules that are fitted for them."""

import numpy as np
import pytest

from medalist.ensemble.regions import best_rules, nested_scores
from medalist.metrics.registry import find_metric

SHARED, TRUE, GIVEN = np.array([(0, 0, 0), (0, 4, 0), (0, 0, 4), (2, 4, 2), (3, 5, 3), (19, 20, 19), (4, 4, 4)]).T


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("jaccard", [1, 0, 0, 0.5, 0.6, 0.95, 1]),
        ("dice", [1, 0, 0, 2 / 3, 0.75, 38 / 39, 1]),
        ("iou-precision", [1, 0, 0, 0, 0.2, 0.9, 1]),
    ],
)
def test_two_empty_answers_agree_and_a_threshold_must_be_exceeded(metric, expected):
    assert find_metric(metric).function(SHARED, TRUE, GIVEN) == pytest.approx(expected)


def test_a_rule_is_never_scored_on_the_rows_that_chose_it():
    noise, weight, parts = np.random.default_rng(0).random((50, 40, 200)), np.ones(50), np.arange(50) % 5
    assert noise[:, np.arange(40), best_rules(noise, weight)].mean() > 0.55
    assert nested_scores(noise, weight, parts).mean() == pytest.approx(0.5, abs=0.02)
    noise[..., 7] += 1
    assert nested_scores(noise, weight, parts).mean() == pytest.approx(1.5, abs=0.02)
