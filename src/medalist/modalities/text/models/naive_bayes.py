"""Naive Bayes that learns how far to trust each kind of n-gram.

An n-gram's evidence for a class is the log of its smoothed count there. Plain naive Bayes adds all evidence up, and
so counts overlapping n-grams many times. Here n-grams are grouped by length and frequency, and each group has its own
weight for each of a few smoothings. The weights are fitted on the training rows, each left out of the counts in turn.
"""

from hashlib import blake2b

import numpy as np
from msgspec import Struct

from medalist.modalities.text.models import kernels, tables
from medalist.modalities.text.views.ngrams import Ngrams
from medalist.training.bounds import Positive
from medalist.training.job import Fit, Job
from medalist.training.log_linear import fit_log_linear
from medalist.training.readout import as_classes, log_prior, read_out

BAND_EDGES = (2, 3, 6, 16, 64, 512)
"""The numbers of texts at which an n-gram passes into the next band of frequency."""
MOST_FITTED_CELLS = 12_000_000
MOST_FITTED_ENTRIES = 12_000_000


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    smoothings: tuple[Positive, ...] = (0.1, 2.0)
    length_power: float = 0.25
    """Evidence is divided by this power of the text's length."""
    penalty: Positive = 5.0
    self_training: bool = True
    """Also count the test rows, under the labels that a first fit gives them with `confidence` or more."""
    confidence: float = 0.8


class Weights(Struct, frozen=True):
    counts: np.ndarray
    """(classes, n-grams in use): the texts that hold each."""
    coefficients: np.ndarray
    """(groups, smoothings)"""
    bias: np.ndarray
    settings: Settings
    bin_means: np.ndarray | None
    guessed: np.ndarray
    """The sorted fingerprints of the test rows that were counted under a guessed label."""
    guesses: np.ndarray


def fit(job: Job[Ngrams], settings: Settings) -> Fit[Weights]:
    view = job.view
    rows, labels, bin_means = as_classes(job)
    classes = job.classes or int(labels.max()) + 1
    lines = tables.in_use(view, tables.most_lines(classes))
    prior, none = log_prior(labels, job.weight[rows], classes), np.empty(0, np.int64)

    def count(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return tables.class_counts(view.offsets, view.listed, rows, labels, classes, lines[-1] + 1).take(lines, 1)

    def weigh(counts: np.ndarray, guessed: np.ndarray, guesses: np.ndarray) -> Weights:
        trust = _fit_trust(job, settings, lines, counts, rows, labels, prior)
        stored = counts.astype(np.min_scalar_type(int(counts.max())))
        return Weights(stored, trust, prior, settings, bin_means, guessed, guesses)

    counts = count(rows, labels)
    weights = weigh(counts, none, none)
    test = np.setdiff1d(np.arange(*view.unlabelled), job.train)
    # A refit does as its folds did, since the stacker learned from them.
    again = job.chosen["fits"] > 1.4 if job.chosen else job.clock.elapsed() < 0.4 * job.clock.seconds
    if not (settings.self_training and len(test) and again):
        return Fit(weights, chosen={"fits": 1})
    probabilities = read_out(_scores(weights, view, test), None)
    sure = np.flatnonzero(probabilities.max(1) > settings.confidence)
    guessed, firsts = np.unique(_fingerprints(view, test[sure]), return_index=True)
    guesses = probabilities[sure[firsts]].argmax(1)
    return Fit(weigh(counts + count(test[sure[firsts]], guesses), guessed, guesses), chosen={"fits": 2})


def predict(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    return read_out(_scores(weights, view, rows), weights.bin_means)


def _fingerprints(view: Ngrams, rows: np.ndarray) -> np.ndarray:
    digests = (blake2b(view.endings[view.starts[row] : view.starts[row + 1]].tobytes(), digest_size=8) for row in rows)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), np.int64)


def _groups(view: Ngrams, lines: np.ndarray, totals: np.ndarray) -> np.ndarray:
    bands = np.searchsorted(BAND_EDGES, np.arange(BAND_EDGES[-1] + 1), "right").astype(np.uint8)
    order = view.order[lines].clip(1)
    return (order - 1) * np.uint8(len(BAND_EDGES) + 1) + bands[totals.astype(np.int32).clip(0, BAND_EDGES[-1])]


def _evidence(counts: np.ndarray, smoothing: float, left_out: int = 0) -> np.ndarray:
    """Each class's counts are first scaled to the same total."""
    masses = counts.sum(1, keepdims=True) + 1
    return np.log1p(np.maximum(counts - left_out, 0) * (masses.mean() / masses / smoothing))


def _shrinkage(view: Ngrams, rows: np.ndarray, settings: Settings) -> np.ndarray:
    return ((view.starts[rows + 1] - view.starts[rows]) ** -settings.length_power).astype(np.float32)


def _fit_trust(
    job: Job[Ngrams],
    settings: Settings,
    lines: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    prior: np.ndarray,
) -> np.ndarray:
    """The coefficients of the groups, from a sample of the rows. A row's own class is counted without it."""
    view, classes = job.view, len(counts)
    group_count = view.longest_listed * (len(BAND_EDGES) + 1)
    term_count = group_count * len(settings.smoothings)
    mean_entries = np.diff(view.offsets)[rows].mean() + 1
    most = int(min(MOST_FITTED_CELLS / (term_count * classes), MOST_FITTED_ENTRIES / mean_entries))
    sample = np.sort(np.random.default_rng(job.seed).permutation(len(rows))[:most])
    rows, labels = rows[sample], labels[sample]
    groups, entries = np.zeros(lines[-1] + 1, np.uint8), tables.entries(view.offsets, view.listed, rows)
    groups[lines] = _groups(view, lines, counts.sum(0) - 1)
    grouped = np.empty((group_count, len(settings.smoothings), classes, len(rows)), np.float32)
    for at, smoothing in enumerate(settings.smoothings):
        table = tables.spread(lines, np.concatenate([_evidence(counts, smoothing, out) for out in (0, 1)]).T)
        sums = np.zeros((len(rows), group_count, table.shape[1]), np.float32)
        kernels.gather(*entries, table, groups, sums)
        sums[np.arange(len(rows)), :, labels] = sums[np.arange(len(rows)), :, classes + labels]
        grouped[:, at] = sums[..., :classes].transpose(1, 2, 0)
    terms = grouped.reshape(term_count, classes, -1)
    terms -= terms.mean(1, keepdims=True)
    terms *= _shrinkage(view, rows, settings)
    zero, penalty = np.zeros(term_count), np.full(term_count, settings.penalty)
    coefficients = fit_log_linear(terms, labels, job.weight[rows], zero, penalty, offset=prior[:, None])
    return coefficients.reshape(group_count, -1).astype(np.float32)


def _scores(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    """A test row that was counted under a guessed label is left out of the counts, as the training rows were."""
    counts, classes = weights.counts.astype(np.float32), len(weights.counts)
    lines = tables.in_use(view, len(view.order))[: counts.shape[1]]
    places = np.zeros(len(rows), np.int64)
    counted = np.zeros(len(rows), bool)
    if len(weights.guessed):
        fingerprints = _fingerprints(view, rows)
        places = np.searchsorted(weights.guessed, fingerprints).clip(max=len(weights.guessed) - 1)
        counted = weights.guessed[places] == fingerprints

    def sums(chosen: np.ndarray, in_total: int, in_class: int) -> np.ndarray:
        trust = weights.coefficients.T.take(_groups(view, lines, counts.sum(0) - in_total), axis=1)
        table = np.zeros_like(counts)
        for factors, smoothing in zip(trust, weights.settings.smoothings, strict=True):
            table += factors * _evidence(counts, smoothing, in_class)
        return tables.listed_sums(view, rows[chosen], lines, table.T)

    scores = np.empty((len(rows), classes), np.float32)
    if not counted.all():
        scores[~counted] = sums(~counted, 0, 0)
    if counted.any():
        own = weights.guesses[places[counted], None] == np.arange(classes)
        scores[counted] = np.where(own, sums(counted, 1, 1), sums(counted, 1, 0))
    return scores * _shrinkage(view, rows, weights.settings)[:, None] + weights.bias
