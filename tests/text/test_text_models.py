from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from medalist.competition.schema import Rows
from medalist.modalities.text.models import language_model, linear, naive_bayes, network, tables
from medalist.modalities.text.views import ngrams, tokens
from medalist.modalities.text.views.ngram_views import characters, content_words, words
from medalist.training.clock import Clock

FAMILIES = [naive_bayes, linear, language_model, network]
TEST = np.arange(400, 500)


def fit_and_predict(family, job, rows=TEST, **settings):
    return family.predict(family.fit(job, family.Settings(**settings)).weights, job.view, rows)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("language", ["spaced", "Japanese", "Korean"])
@pytest.mark.parametrize("view_module", [words, characters])
def test_tells_authors_apart(write, source_of, job_of, family, language, view_module):
    texts, labels = write(500, language=language)
    view = view_module.build(source_of({"text": texts}, test=100)).view
    probabilities = fit_and_predict(family, job_of(view, labels, 4))
    assert probabilities.dtype == np.float32 and np.allclose(probabilities.sum(1), 1, atol=1e-5)
    assert -np.log(probabilities[np.arange(100), labels[TEST]]).mean() < 0.35
    assert probabilities[:, 3].mean() < 0.03, "the class that no training row has"


@pytest.mark.parametrize("family", FAMILIES)
def test_learns_numbers(write, source_of, job_of, family):
    texts, labels = write(500)
    numbers = labels - 1 + np.random.default_rng(0).normal(0, 0.1, 500)
    job = job_of(words.build(source_of({"text": texts}, test=100)).view, numbers, 0)
    assert np.mean((fit_and_predict(family, job)[:, 0] - numbers[TEST]) ** 2) < 0.3 * numbers.var()


@pytest.mark.parametrize("family", [linear, network])
def test_learns_many_heads_at_once(write, source_of, job_of, family):
    texts, labels = write(500, authors=10)
    view = words.build(source_of({"text": texts})).view
    predictions = fit_and_predict(family, job_of(view, np.column_stack([labels, labels < 5, labels % 2]), 10, 2, 0))
    assert (predictions[:, :10].argmax(1) == labels[TEST]).mean() > 0.7
    assert (predictions[:, 10:12].argmax(1) == (labels[TEST] < 5)).mean() > 0.75
    assert np.corrcoef(predictions[:, 12], labels[TEST] % 2)[0, 1] > 0.5


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("texts", [["a", "b", None, "a b", ""], [None] * 5])
def test_tiny_and_empty_texts(source_of, job_of, family, texts):
    job = job_of(words.build(source_of({"text": texts}, test=1)).view, np.array([0, 1, 0, 1, 0]), 2)
    assert np.isfinite(fit_and_predict(family, job, np.arange(5))).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_bounded_table_keeps_the_commonest_ngrams(write, source_of, job_of, monkeypatch, family):
    monkeypatch.setattr(tables, "MOST_CELLS", 3000)
    texts, labels = write(500)
    job = job_of(characters.build(source_of({"text": texts}, test=100)).view, labels, 3)
    assert (fit_and_predict(family, job).argmax(1) == labels[TEST]).mean() > 0.8


@pytest.mark.parametrize("family", [linear, network, naive_bayes])
def test_stops_early_when_the_clock_runs_out(write, source_of, job_of, family):
    texts, labels = write(500)
    job = job_of(words.build(source_of({"text": texts}, test=100)).view, labels, 3)
    hurried = replace(job, clock=Clock(1, now=count().__next__))
    assert not np.array_equal(fit_and_predict(family, hurried), fit_and_predict(family, job))
    assert len(hurried.clock.readings) < 15


def test_linear_solves_weighted_ridge_regression(write, source_of, job_of):
    texts, labels = write(500)
    view = words.build(source_of({"text": texts})).view
    job = replace(job_of(view, labels - 1.0, 0), weight=np.tile(np.float32([0.2, 1.8]), 250))
    dense = np.zeros((500, len(view.order)))
    dense[np.repeat(np.arange(500), np.diff(view.offsets)), view.listed] = 1
    dense /= np.sqrt(dense.sum(1, keepdims=True) + 1)
    typical = np.square(dense[job.train]).sum(1).mean()
    dense[:, 0] = np.sqrt(0.1 * typical)
    ridge = Ridge(typical / 2, fit_intercept=False).fit(dense[job.train], job.y[job.train], job.weight[job.train])
    ours = fit_and_predict(linear, job, rarity_power=0.0, passes=50)[:, 0]
    np.testing.assert_allclose(ours, ridge.predict(dense[TEST]), atol=2e-3)


def test_language_model_matches_kneser_ney_by_the_book(job_of):
    texts, labels = ["abab", "abba c", "baa", "ccab", "cb cb", "bcc", "", "", "abc", "cab ba"], np.arange(10) // 3 % 2
    _, view = ngrams.learn(tokens.characters(texts), 10, ngrams.NgramShape(2, 2, 1))
    settings = language_model.Settings(discount=0.75, growth=0.0, concentration=1e-6)
    weights = language_model.fit(replace(job_of(view, labels, 2), valid=np.arange(0)), settings).weights

    def pairs(text):
        return list(zip(tokens.START + text, text + tokens.END, strict=True))

    def log_likelihood(text, own):
        seen = [pair for other in own for pair in pairs(other)]
        continued = [last for _, last in set(seen)] + [tokens.START] * len(own)

        def smoothed(symbol, followers, lower):
            kept = max(followers.count(symbol) - 0.75, 0)
            return (kept + 0.75 * len(set(followers)) * lower) / len(followers) if followers else lower

        def single(symbol):
            return smoothed(symbol, continued, language_model.UNKNOWN_PROBABILITY)

        steps = [smoothed(b, [y for x, y in seen if x == a], single(b)) for a, b in pairs(text)]
        return np.log([single(tokens.START), *steps]).sum()

    for row in (8, 9):
        first, second = language_model.predict(weights, view, np.array([row]))[0]
        gap = log_likelihood(texts[row], texts[:3]) - log_likelihood(texts[row], texts[3:6])
        expected = weights.sharpness * gap / np.sqrt(len(texts[row]) + 2)
        assert np.log(first / second) == pytest.approx(expected, abs=0.01)


def test_naive_bayes_is_not_fooled_by_its_own_counts(write, source_of, job_of):
    noise = np.random.default_rng(1).integers(3, size=500)
    job = job_of(characters.build(source_of({"text": write(500)[0]}, test=100)).view, noise, 3)
    assert fit_and_predict(naive_bayes, job).max(1).mean() < 0.55


def test_self_training_learns_words_that_only_test_rows_have(write, source_of, job_of):
    texts, labels = write(500)
    names = ["Ahab", "Bingley", "Copperfield"]
    texts[400:] = [f"{text} {names[label]}" for text, label in zip(texts[400:], labels[400:], strict=True)]
    texts[-3:] = names
    source = source_of({"text": texts}, test=100)
    built = words.build(source)
    weights = naive_bayes.fit(job_of(built.view, labels, 3), naive_bayes.Settings()).weights
    predictions = naive_bayes.predict(weights, built.view, TEST)
    assert predictions[-3:].argmax(1).tolist() == [0, 1, 2]
    alone = words.transform(built.state, Rows(source.rows.main[400]))
    np.testing.assert_allclose(naive_bayes.predict(weights, alone, np.arange(1)), predictions[:1], atol=1e-6)


def test_bag_stops_early_at_its_best_round(write, source_of, job_of):
    from medalist.modalities.text.models import bag

    texts, labels = write(500)
    labels[:400:4] = np.random.default_rng(0).integers(3, size=100)
    job = job_of(content_words.build(source_of({"text": texts})).view, labels, 3)
    fit = bag.fit(job, bag.Settings(epochs=40))
    assert len(fit.curve) == fit.chosen["rounds"] + bag.Settings().patience < 20
    assert (bag.predict(fit.weights, job.view, TEST).argmax(1) == labels[TEST]).mean() > 0.85
