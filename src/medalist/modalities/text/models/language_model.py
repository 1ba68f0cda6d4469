"""An interpolated Kneser-Ney language model for each class; a text goes to the classes that find it likeliest."""

import numpy as np
from msgspec import Struct
from numba import types

from medalist.modalities.text.models import tables
from medalist.modalities.text.models.kernels import kernel
from medalist.modalities.text.views.ngrams import Ngrams
from medalist.training.bounds import Count, Positive, Share
from medalist.training.job import Fit, Job
from medalist.training.readout import as_classes, choose_sharpness, log_prior, read_out

USUAL_SHARPNESS = 2.0
UNKNOWN_PROBABILITY = 1e-4
# The columns of the array in which one class's model is worked out.
COUNT, SPREAD, FOLLOWED, TOTAL, HANDED_DOWN, PROBABILITY, BACKED_OFF, SHARE = range(8)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    order: Count = 9
    """At most the view's longest n-gram."""
    discount: Share = 0.9
    """What is taken from a count of 1 and handed to the next shorter n-gram."""
    growth: Share = 0.5
    """The discount grows as this power of the count."""
    concentration: Positive = 1.0
    """A further count that every context hands down."""


class Weights(Struct, frozen=True):
    table: np.ndarray
    """(kept n-grams, classes), float16: what a position adds to the log-likelihood, by the n-gram that ends there."""
    order: int
    log_prior: np.ndarray
    sharpness: float
    bin_means: np.ndarray | None


def fit(job: Job[Ngrams], settings: Settings) -> Fit[Weights]:
    view = job.view
    rows, labels, bin_means = as_classes(job)
    classes = job.classes or int(labels.max()) + 1
    kept = np.flatnonzero(view.order <= settings.order)[: tables.most_lines(classes)]
    lines = _lines(view, kept)
    shorter, context = lines[view.shorter[kept]], lines[view.context[kept]]
    opens = _opens(view, kept, lines, settings.order)
    discounts = (settings.discount * np.arange(256) ** settings.growth).astype(np.float32)
    discounts[0] = 0
    table = np.empty((classes, len(kept)), np.float32)
    for label in range(classes):
        own = rows[labels == label]
        ended = tables.class_counts(view.starts, view.endings, own, np.zeros_like(own), 1, len(lines))[0]
        ended = np.bincount(lines, ended, len(kept)).astype(np.float32)
        table[label] = _log_likelihoods(ended, shorter, context, opens, discounts, settings.concentration)
    table -= table.mean(0)
    prior, stored = log_prior(labels, job.weight[rows], classes), np.ascontiguousarray(table.T, np.float16)
    scores = _scores(stored, lines, view, job.valid)
    sharpness, held_out = choose_sharpness(job, lambda s: read_out(scores * s + prior, bin_means), USUAL_SHARPNESS)
    return Fit(Weights(stored, settings.order, prior, sharpness, bin_means), held_out, {"sharpness": sharpness})


def predict(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    lines = _lines(view, np.flatnonzero(view.order <= weights.order)[: len(weights.table)])
    return read_out(
        _scores(weights.table, lines, view, rows) * weights.sharpness + weights.log_prior, weights.bin_means
    )


def _lines(view: Ngrams, kept: np.ndarray) -> np.ndarray:
    """For every n-gram, the place in `kept` of its longest suffix there."""
    lines = np.full(len(view.order), -1, np.int32)
    lines[kept] = np.arange(len(kept))
    missing = np.flatnonzero(lines < 0)
    while len(missing):
        lines[missing] = lines[view.shorter[missing]]
        missing = missing[lines[missing] < 0]
    return lines


def _opens(view: Ngrams, kept: np.ndarray, lines: np.ndarray, order: int) -> np.ndarray:
    """Whether each kept n-gram serves as a context: it is neither of the full order, nor the end of a text."""
    opens = view.order[kept] < min(order, view.order.max())
    closing = view.endings[view.starts[1:] - 1]
    while closing.any():
        opens[lines[closing]] = False
        closing = view.shorter[closing]
    opens[0] = True
    return opens


def _scores(table: np.ndarray, lines: np.ndarray, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    starts, endings = view.sequences(rows)
    sums = tables.row_sums(starts, lines[endings], np.arange(len(rows)), table)
    return sums / np.sqrt(np.diff(starts)[:, None], dtype=np.float32)


def _log_likelihoods(
    ended: np.ndarray,
    shorter: np.ndarray,
    context: np.ndarray,
    opens: np.ndarray,
    discounts: np.ndarray,
    concentration: float,
) -> np.ndarray:
    """One class's column of the table, from how many of its positions have each n-gram as their longest.

    A position whose contexts are longer than its own n-gram's backs off through them. That cost splits into a term
    for the n-gram before and one for this one, so it too can be charged to single n-grams.
    """
    work = np.zeros((len(ended), 8), np.float32)
    work[:, COUNT] = work[:, SPREAD] = ended
    _smooth(work, shorter, context, opens, discounts, concentration)
    arrived = work[context, BACKED_OFF]
    arrived[0] = 1
    return np.log(work[:, PROBABILITY] * work[:, BACKED_OFF] / arrived + 1e-30)


@kernel(
    types.float32[:, ::1], types.int32[::1], types.int32[::1], types.boolean[::1], types.float32[::1], types.float64
)
def _smooth(
    work: np.ndarray,
    shorter: np.ndarray,
    context: np.ndarray,
    opens: np.ndarray,
    discounts: np.ndarray,
    concentration: float,
) -> None:
    for line in range(len(work) - 1, 0, -1):
        if work[line, COUNT] > 0:
            # Kneser-Ney counts the different symbols that come before an n-gram, not its occurrences.
            work[shorter[line], COUNT] += work[line, COUNT]
            work[shorter[line], SPREAD] += 1
            work[context[line], FOLLOWED] += work[line, COUNT]
            work[context[line], TOTAL] += work[line, SPREAD]
            work[context[line], HANDED_DOWN] += discounts[min(int(work[line, SPREAD]), len(discounts) - 1)]
    for line in range(len(work)):
        # Followers too rare to have an id count as seen once each.
        rare = max(work[line, COUNT] - work[line, FOLLOWED], 0)
        work[line, TOTAL] += rare + concentration
        handed = work[line, HANDED_DOWN] + rare * discounts[1] + concentration
        work[line, SHARE] = handed / work[line, TOTAL] if opens[line] else 1
        if line == 0:
            work[0, PROBABILITY], work[0, BACKED_OFF] = UNKNOWN_PROBABILITY, work[0, SHARE]
            continue
        own = work[line, SPREAD] - discounts[min(int(work[line, SPREAD]), len(discounts) - 1)]
        inherited = work[context[line], SHARE] * work[shorter[line], PROBABILITY]
        work[line, PROBABILITY] = own / work[context[line], TOTAL] + inherited
        work[line, BACKED_OFF] = work[line, SHARE] * work[shorter[line], BACKED_OFF]
