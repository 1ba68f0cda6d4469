import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from medalist import InputError
from medalist.metrics.registry import find_metric, score
from medalist.metrics.task import Answers, Head, Task

RANDOM = np.random.default_rng(0)
ROWS = 300
WEIGHT = RANDOM.uniform(0.2, 2, ROWS)


def ours(metric, truth, values, classes=0, weight=WEIGHT):
    task = Task((Head("y", tuple(map(str, range(classes)))),), find_metric(metric).name)
    answers = Answers(values.reshape(ROWS, -1), values.reshape(ROWS, -1).argmax(1)[:, None])
    return score(task, truth[:, None].astype(float), answers, weight)


def guesses(classes):
    truth = RANDOM.integers(classes, size=ROWS)
    # Rounding makes ties, which ranking metrics must share out.
    odds = (RANDOM.random((ROWS, classes)) + 0.4 * np.eye(classes)[truth]).round(1) + 0.1
    return truth, odds / odds.sum(1, keepdims=True)


@pytest.mark.parametrize("classes", [2, 4, 18])
@pytest.mark.parametrize(
    ("name", "reference", "options"),
    [
        ("accuracy", metrics.accuracy_score, {}),
        ("f1-macro", metrics.f1_score, {"average": "macro"}),
        ("f1-micro", metrics.f1_score, {"average": "micro"}),
        ("mcc", metrics.matthews_corrcoef, {}),
        ("cohen-kappa", metrics.cohen_kappa_score, {}),
        ("linear kappa", metrics.cohen_kappa_score, {"weights": "linear"}),
        ("qwk", metrics.cohen_kappa_score, {"weights": "quadratic"}),
    ],
)
def test_label_metrics_agree_with_scikit_learn(name, reference, options, classes):
    truth, probabilities = guesses(classes)
    expected = reference(truth, probabilities.argmax(1), sample_weight=WEIGHT, **options)
    assert ours(name, truth, probabilities, classes) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("auc", metrics.roc_auc_score),
        ("average-precision", metrics.average_precision_score),
        ("logloss", metrics.log_loss),
    ],
)
def test_probability_metrics_agree_with_scikit_learn(name, reference):
    truth, probabilities = guesses(2)
    expected = reference(truth, probabilities[:, 1], sample_weight=WEIGHT)
    assert ours(name, truth, probabilities, 2) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("rmsle", metrics.root_mean_squared_log_error),
        ("mae", metrics.mean_absolute_error),
        ("mape", metrics.mean_absolute_percentage_error),
        ("r2", metrics.r2_score),
    ],
)
def test_number_metrics_agree_with_scikit_learn(name, reference):
    truth = RANDOM.uniform(1, 9, ROWS)
    values = truth + RANDOM.uniform(-1, 1, ROWS)
    assert ours(name, truth, values) == pytest.approx(reference(truth, values, sample_weight=WEIGHT))


@pytest.mark.parametrize(("name", "reference"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)])
def test_correlations_agree_with_scipy(name, reference):
    truth = RANDOM.integers(9, size=ROWS)
    values = (truth + RANDOM.normal(size=ROWS)).round()
    assert ours(name, truth, values, weight=np.ones(ROWS)) == pytest.approx(reference(truth, values).statistic)


def test_map_at_k_credits_the_rank_of_the_true_label():
    ranked = np.tile([0.4, 0.3, 0.2, 0.1], (ROWS, 1))
    assert ours("MAP@3", np.arange(ROWS) % 4, ranked, 4, np.ones(ROWS)) == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)


@pytest.mark.parametrize(("alias", "name"), [("ROC_AUC", "auc"), ("Log Loss", "logloss"), ("macro_f1", "f1-macro")])
def test_usual_spellings_are_understood(alias, name):
    assert find_metric(alias).name == name


def test_an_unknown_metric_lists_the_known_ones():
    with pytest.raises(InputError, match=r"no metric 'bleu'.*rmsle"):
        find_metric("bleu")


def test_blank_targets_are_not_scored():
    truth, values = RANDOM.normal(size=(2, ROWS, 2))
    blanked = np.where(np.arange(ROWS)[:, None] % 2 == [0, 1], truth, np.nan)
    each = [metrics.root_mean_squared_error(truth[at::2, at], values[at::2, at]) for at in (0, 1)]
    task = Task((Head("a"), Head("b")), "rmse")
    assert score(task, blanked, Answers(values, np.zeros((ROWS, 2), int)), np.ones(ROWS)) == pytest.approx(
        np.mean(each)
    )


@pytest.mark.parametrize(
    ("name", "reference", "options"),
    [
        ("f1-samples", metrics.f1_score, {"average": "samples", "zero_division": 1}),
        ("f1-micro", metrics.f1_score, {"average": "micro"}),
        ("f1-macro", metrics.f1_score, {"average": "macro"}),
        ("subset-accuracy", metrics.accuracy_score, {}),
    ],
)
def test_metrics_of_label_sets_agree_with_scikit_learn(name, reference, options):
    truth, given = (RANDOM.random((2, ROWS, 3)) < 0.4) * 1
    task = Task(tuple(Head(label, ("0", "1")) for label in "abc"), name, label_set=True)
    expected = reference(truth, given, sample_weight=WEIGHT, **options)
    assert score(task, truth * 1.0, Answers(np.zeros((ROWS, 6)), given), WEIGHT) == pytest.approx(expected)


def test_gini_of_numbers_is_the_ratio_of_lorenz_areas():
    truth = RANDOM.poisson(2, ROWS)
    values = truth + RANDOM.normal(size=ROWS)

    def area(order):
        return (truth[np.argsort(-order)].cumsum() / truth.sum()).sum() - (ROWS + 1) / 2

    assert ours("gini-numbers", truth, values, weight=np.ones(ROWS)) == pytest.approx(area(values) / area(truth))
