"""Where the blend's out-of-fold predictions go wrong."""

from typing import NamedTuple

import numpy as np

from medalist.metrics.task import Head, head_slices, known_rows
from medalist.report.facts.targets import MOST_HEADS, target_axis
from medalist.report.figures import Axis, Bar, Histogram, Plot, Series, diagonal, histogram
from medalist.report.stored import StoredRun, sample
from medalist.report.wording import cell, percent

MOST_MATRIX_CLASSES = 20
MOST_LISTED = 12
SCATTERED_ROWS = 400
BINS = 10


class Confusion(NamedTuple):
    target: str
    classes: tuple[str, ...]
    counts: list[list[int]]
    """A row for each true class; empty where the classes are too many."""
    commonest: list[Bar]


class Residuals(NamedTuple):
    target: str
    scatter: Plot
    histogram: Histogram


class LabelErrors(NamedTuple):
    name: str
    rows: int
    missed: int
    wrongly_given: int


class Calibration(NamedTuple):
    target: str
    gap: float
    """The mean distance between a bin's probability and its frequency."""
    plot: Plot


def confusions(run: StoredRun) -> list[Confusion]:
    found = []
    for at, head in enumerate(() if run.task.is_multi_label else run.task.heads[:MOST_HEADS]):
        if size := len(head.classes):
            pairs = run.validated.evidence.targets[:, at] * size + run.validated.answers.choices[:, at]
            pairs = pairs[known_rows(pairs)].astype(np.int64)
            if size <= MOST_MATRIX_CLASSES:
                counts = np.bincount(pairs, minlength=size**2).reshape(size, size)
                found.append(Confusion(head.name, head.classes, counts.tolist(), []))
            else:
                found.append(Confusion(head.name, head.classes, [], _commonest(pairs, head.classes)))
    return found


def label_errors(run: StoredRun) -> list[LabelErrors]:
    """The labels with the most errors."""
    if not run.task.is_multi_label:
        return []
    truth, given = run.validated.evidence.targets > 0, run.validated.answers.choices > 0
    given &= run.validated.evidence.known.T
    counts = np.column_stack([truth.sum(0), (truth & ~given).sum(0), (given & ~truth).sum(0)])
    worst = np.argsort(-counts[:, 1:].sum(1), kind="stable")[:MOST_LISTED]
    return [LabelErrors(run.task.heads[at].name, *counts[at].tolist()) for at in worst]


def residuals(run: StoredRun) -> list[Residuals]:
    found = []
    for at, (head, columns) in enumerate(_shown_heads(run)):
        if head.classes or not (rows := run.validated.evidence.known[at]).any():
            continue
        truth, predicted = run.validated.evidence.learned[rows, at], run.validated.predictions[rows, columns.start]
        some = sample(len(truth), SCATTERED_ROWS)
        series = [
            diagonal(predicted[some].min(), predicted[some].max()),
            Series("rows", predicted[some], truth[some], "dots"),
            Series("mean of each tenth", *_binned(predicted, truth)[:2], "path", "c1"),
        ]
        scatter = Plot(target_axis(run, at, "predicted"), target_axis(run, at, "true"), series)
        axis = Axis("true − predicted" if run.problem.space.shifts[at] is None else "log(true) − log(predicted)")
        errors = truth - predicted
        found.append(Residuals(head.name, scatter, histogram(axis, errors.clip(*np.quantile(errors, [0.002, 0.998])))))
    return found


def calibrations(run: StoredRun) -> list[Calibration]:
    if not any(run.task.class_counts):
        return []
    truth, values = run.validated.evidence.targets, run.validated.answers.values
    known = ~np.isnan(truth)
    if run.task.is_multi_label:
        return [_calibration("all labels", "probability of a label", values[:, 1::2][known], truth[known])]
    found = []
    for at, (head, columns) in enumerate(_shown_heads(run)):
        if not (rows := known[:, at]).any():
            continue
        chances = values[rows, columns]
        if head.class_count == 2:
            title = f"probability of {cell(head.classes[1])}"
            found.append(_calibration(head.name, title, chances[:, 1], truth[rows, at]))
        elif head.class_count:
            right = chances.argmax(1) == truth[rows, at]
            found.append(_calibration(head.name, "probability of the likeliest class", chances.max(1), right))
    return found


def _shown_heads(run: StoredRun) -> list[tuple[Head, slice]]:
    """Each with its columns of the predictions."""
    return list(zip(run.task.heads, head_slices(run.task.class_counts), strict=True))[:MOST_HEADS]


def _commonest(pairs: np.ndarray, classes: tuple[str, ...]) -> list[Bar]:
    size = len(classes)
    support = np.bincount(pairs // size, minlength=size)
    wrong, counts = np.unique(pairs[pairs // size != pairs % size], return_counts=True)
    bars = []
    for at in np.argsort(-counts, kind="stable")[:MOST_LISTED]:
        truth, given = divmod(int(wrong[at]), size)
        label = f"{cell(classes[truth], 24)} → {cell(classes[given], 24)}"
        bars.append(Bar(label, counts[at], f"{counts[at]:,} · {percent(counts[at] / support[truth])}"))
    return bars


def _calibration(target: str, title: str, chances: np.ndarray, happened: np.ndarray) -> Calibration:
    said, seen, sizes = _binned(chances, happened, np.arange(1, BINS) / BINS)
    # A bin of a few rows would only add a zigzag.
    shown = sizes >= min(5, sizes.max())
    series = [diagonal(0, 1), Series("blend", said[shown], seen[shown], "path")]
    gap = float(np.average(np.abs(said - seen), weights=sizes))
    return Calibration(target, gap, Plot(Axis(title), Axis("how often it was true"), series))


def _binned(x: np.ndarray, y: np.ndarray, edges: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean x, mean y and size of each bin of x that has rows. By default the bins are equally full."""
    bins = np.searchsorted(np.quantile(x, np.arange(1, BINS) / BINS) if edges is None else edges, x)
    sizes = np.bincount(bins)
    used = sizes > 0
    return np.bincount(bins, x)[used] / sizes[used], np.bincount(bins, y)[used] / sizes[used], sizes[used]
