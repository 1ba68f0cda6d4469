"""Naive Bayes that learns how far to trust each kind of n-gram.

An n-gram's evidence for a class is the log of its smoothed count there. Plain naive Bayes adds all evidence up, and
so counts overlapping n-grams many times. Here n-grams are grouped by length and frequency, and each group has its own
weight for each of a few smoothings. The weights are fitted on the training rows, each left out of the counts in turn.
"""

import zlib

import numpy as np
from msgspec import Struct

from medalist.features.text.ngrams import Ngrams
from medalist.models.job import Fit, Job
from medalist.models.text import kernels, tables
from medalist.models.text.log_linear import fit_log_linear
from medalist.models.text.readout import as_classes, log_prior, read_out

BAND_EDGES = (2, 3, 6, 16, 64, 512)
"""The numbers of texts at which an n-gram passes into the next band of frequency."""
MOST_FITTED_CELLS = 12_000_000
MOST_FITTED_ENTRIES = 12_000_000


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    smoothings: tuple[float, ...] = (0.1, 2.0)
    length_power: float = 0.25
    """Evidence is divided by this power of the text's length."""
    penalty: float = 5.0
    self_training: int = 1
    """Rounds of labelling the test rows and counting them too."""
    confidence: float = 0.8


class Weights(Struct, frozen=True):
    counts: np.ndarray
    """(classes, n-grams), uint16: the texts that hold each."""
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
    size = tables.table_size(view, classes)
    counts = tables.class_counts(view.offsets, view.listed, rows, labels, classes, size)
    none = np.empty(0, np.int64)
    weights = Weights(
        _stored(counts), *_fit_trust(job, settings, counts, rows, labels), settings, bin_means, none, none
    )
    test = np.setdiff1d(np.arange(*view.unlabelled), job.train)
    for _ in range(settings.self_training if len(test) else 0):
        probabilities = read_out(_scores(weights, view, test), None)
        sure = probabilities.max(1) > settings.confidence
        guessed, firsts = np.unique(_fingerprints(view, test[sure]), return_index=True)
        guesses = probabilities[sure][firsts].argmax(1)
        more = counts + tables.class_counts(view.offsets, view.listed, test[sure][firsts], guesses, classes, size)
        trust = _fit_trust(job, settings, more, rows, labels)
        weights = Weights(_stored(more), *trust, settings, bin_means, guessed, guesses)
    return Fit(weights)


def predict(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    return read_out(_scores(weights, view, rows), weights.bin_means)


def _stored(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.uint16 if counts.max() < 1 << 16 else np.uint32)


def _fingerprints(view: Ngrams, rows: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(view.endings[view.starts[row] : view.starts[row + 1]]) for row in rows], np.int64)


def _groups(view: Ngrams, totals: np.ndarray) -> np.ndarray:
    bands = np.searchsorted(BAND_EDGES, np.arange(BAND_EDGES[-1] + 1), "right").astype(np.uint8)
    order = view.order[: len(totals)].clip(1, view.longest_listed)
    return (order - 1) * np.uint8(len(BAND_EDGES) + 1) + bands[totals.astype(np.int32).clip(0, BAND_EDGES[-1])]


def _evidence(counts: np.ndarray, smoothing: float, left_out: int = 0) -> np.ndarray:
    """Each class's counts are first scaled to the same total."""
    masses = counts.sum(1, keepdims=True) + 1
    return np.log1p(np.maximum(counts - left_out, 0) * (masses.mean() / masses / smoothing))


def _shrinkage(view: Ngrams, rows: np.ndarray, settings: Settings) -> np.ndarray:
    return ((view.starts[rows + 1] - view.starts[rows]) ** -settings.length_power).astype(np.float32)


def _fit_trust(
    job: Job[Ngrams], settings: Settings, counts: np.ndarray, rows: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of the groups, and the classes' biases."""
    view, classes = job.view, len(counts)
    prior = log_prior(labels, job.weight[rows], classes)
    group_count = view.longest_listed * (len(BAND_EDGES) + 1)
    term_count = group_count * len(settings.smoothings)
    mean_entries = np.diff(view.offsets)[rows].mean() + 1
    most = int(min(MOST_FITTED_CELLS / (term_count * classes), MOST_FITTED_ENTRIES / mean_entries))
    sample = np.sort(np.random.default_rng(job.seed).permutation(len(rows))[:most])
    rows, labels = rows[sample], labels[sample]
    groups, entries = _groups(view, counts.sum(0) - 1), tables.entries(view.offsets, view.listed, rows)
    terms = np.empty((group_count, len(settings.smoothings), classes, len(rows)), np.float32)
    for at, smoothing in enumerate(settings.smoothings):
        table = tables.in_lanes(np.concatenate([_evidence(counts, smoothing, out) for out in (0, 1)]).T)
        sums = np.zeros((len(rows), group_count, table.shape[1]), np.float32)
        kernels.gather(*entries, table, groups, sums)
        sums[np.arange(len(rows)), :, labels] = sums[np.arange(len(rows)), :, classes + labels]
        terms[:, at] = sums[..., :classes].transpose(1, 2, 0)
    terms = terms.reshape(term_count, classes, -1)
    terms -= terms.mean(1, keepdims=True)
    terms *= _shrinkage(view, rows, settings)
    zero, penalty = np.zeros(term_count), np.full(term_count, settings.penalty)
    coefficients = fit_log_linear(terms, labels, job.weight[rows], zero, penalty, offset=prior[:, None])
    return coefficients.reshape(group_count, -1).astype(np.float32), prior


def _scores(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    """A test row that was counted under a guessed label is left out of the counts, as the training rows were."""
    counts, (classes, _) = weights.counts.astype(np.float32), weights.counts.shape
    places = np.zeros(len(rows), np.int64)
    counted = np.zeros(len(rows), bool)
    if len(weights.guessed):
        fingerprints = _fingerprints(view, rows)
        places = np.searchsorted(weights.guessed, fingerprints).clip(max=len(weights.guessed) - 1)
        counted = weights.guessed[places] == fingerprints

    def sums(chosen: np.ndarray, in_total: int, in_class: int) -> np.ndarray:
        trust = weights.coefficients.T.take(_groups(view, counts.sum(0) - in_total), axis=1)
        table = sum(t * _evidence(counts, s, in_class) for t, s in zip(trust, weights.settings.smoothings, strict=True))
        return tables.row_sums(view.offsets, view.listed, rows[chosen], table.T)

    scores = np.empty((len(rows), classes), np.float32)
    if not counted.all():
        scores[~counted] = sums(~counted, 0, 0)
    if counted.any():
        own = weights.guesses[places[counted], None] == np.arange(classes)
        scores[counted] = np.where(own, sums(counted, 1, 1), sums(counted, 1, 0))
    return scores * _shrinkage(view, rows, weights.settings)[:, None] + weights.bias
