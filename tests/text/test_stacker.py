import numpy as np
import pytest

from medalist import storage
from medalist.ensemble.stacker import Stacker, fit_stacker
from medalist.metrics.task import softmax


def contest(rows, classes, seed=0):
    """True logits, and labels drawn from them."""
    random = np.random.default_rng(seed)
    logits = random.normal(0, 2, (rows, classes))
    return random, logits, (logits + random.gumbel(size=logits.shape)).argmax(1)


def log_loss(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels]).mean()


def stack(predictions, targets, class_counts, plain=None, weight=None):
    rows = len(targets)
    plain, weight = np.empty((rows, 0)) if plain is None else plain, np.ones(rows) if weight is None else weight
    return fit_stacker(
        np.float32(predictions), plain, targets.reshape(rows, -1), weight, class_counts, np.arange(rows) % 5
    )


@pytest.mark.parametrize("classes", [2, 5, 200])
def test_recovers_the_truth_from_two_halves_of_it(classes):
    random, logits, labels = contest(3000, classes)
    half = logits / 2 + random.normal(size=logits.shape)
    _, nested = stack([softmax(half), softmax(logits - half)], labels, (classes,))
    assert log_loss(nested, labels) < log_loss(softmax(logits), labels) + 0.02


def test_confidence_follows_a_plain_feature_and_stops_at_the_edge_of_training():
    random, logits, labels = contest(4000, 3)
    length = random.uniform(-1, 1, (4000, 1))
    predictions = softmax(logits / (1 + 0.8 * length))[None]
    stacker, nested = stack(predictions, labels, (3,), length)
    assert log_loss(nested, labels) < log_loss(stack(predictions, labels, (3,))[1], labels) - 0.03
    far, farther = (stacker.apply(predictions[:, :5], np.full((5, 1), value)) for value in (2.0, 200.0))
    assert np.array_equal(far, farther)


def test_a_part_is_predicted_without_its_own_labels():
    _, logits, labels = contest(300, 3)
    spoilt = np.where(np.arange(300) % 5, labels, 0)
    one, other = (stack([softmax(logits)], targets, (3,))[1] for targets in (labels, spoilt))
    np.testing.assert_allclose(one[::5], other[::5], atol=2e-3)
    assert np.abs(one[1::5] - other[1::5]).max() > 0.05


def test_weights_decide_which_model_is_trusted():
    random, logits, labels = contest(2000, 3)
    early, noise = np.arange(2000)[:, None] < 1000, random.normal(0, 2, logits.shape)
    predictions = [softmax(np.where(rows, logits, noise)) for rows in (early, ~early)]
    _, nested = stack(predictions, labels, (3,), weight=np.where(early[:, 0], 1.98, 0.02))
    assert log_loss(nested[:1000], labels[:1000]) < log_loss(predictions[0][:1000], labels[:1000]) + 0.02


def test_numbers_beside_classes_and_storage(tmp_path):
    random, logits, labels = contest(600, 2)
    prices = random.normal(5e6, 1e6, 600)
    predictions = np.float32(
        [np.column_stack([softmax(logits), prices + 3e5 + random.normal(0, noise, 600)]) for noise in (1e5, 2e6)]
    )
    plain = np.column_stack([np.ones(600), np.full(600, np.nan)])
    stacker, nested = stack(predictions, np.column_stack([labels, prices]), (2, 0), plain)
    assert np.sqrt(np.mean((nested[:, 2] - prices) ** 2)) < 1.2e5
    storage.save(tmp_path / "stacker", stacker)
    applied = storage.load(tmp_path / "stacker", Stacker).apply(predictions, plain)
    np.testing.assert_allclose(applied, nested, rtol=0.03, atol=0.05)
    assert stacker.apply(predictions[:, :0], plain[:0]).shape == (0, 3)
