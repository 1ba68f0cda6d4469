"""A second-level model: a weighted sum of the models' log-probabilities, or numbers, whose weights vary by row.

The first plain feature (a text's log length) moves each model's own weight; all of them move the confidence of the
whole. A ridge pulls toward the plain mean of the models, so with little data the stacker stays close to that.
"""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from medalist.metrics.task import head_slices, softmax
from medalist.storage import row_chunks
from medalist.training.log_linear import fit_log_linear

LEAST_PROBABILITY = 1e-7
CLASS_PENALTY = 20.0
NUMBER_PENALTY = 10.0
# With more classes, a row is fitted on its likeliest ones and a sample of the rest, and classes get no bias.
MOST_CLASSES = 24
MOST_FITTED_CELLS = 16_000_000

Solver = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
"""From row weights and a starting point to coefficients."""


class Stacker(Struct, frozen=True):
    class_counts: tuple[int, ...]
    centre: np.ndarray
    spread: np.ndarray
    limits: np.ndarray
    """(2, plain features): the range seen in training, beyond which a feature moves the weights no further."""
    coefficients: list[np.ndarray]
    """For each head, as `_terms` orders them; for a number, its centre and scale follow."""

    def apply(self, predictions: np.ndarray, plain: np.ndarray) -> np.ndarray:
        """From (models, rows, total width) and (rows, plain features) to (rows, total width)."""
        stacked = np.empty(predictions.shape[1:], np.float32)
        gates = self.gates(plain)
        for columns, coefficients in zip(head_slices(self.class_counts), self.coefficients, strict=True):
            head = predictions[..., columns]
            for rows in row_chunks(len(stacked), len(head) * head.shape[2]):
                stacked[rows, columns] = _combine(coefficients, _evidence(head[:, rows]), gates[:, rows])
        return stacked

    def gates(self, plain: np.ndarray) -> np.ndarray:
        """(plain features, rows), standardised."""
        return np.nan_to_num((plain.clip(*self.limits) - self.centre) / self.spread).T.astype(np.float32, order="C")


def fit_stacker(
    predictions: np.ndarray,
    plain: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    class_counts: tuple[int, ...],
    parts: np.ndarray,
) -> tuple[Stacker, np.ndarray]:
    """The stacker fitted on all rows, and each row's prediction by a stacker that never saw its part."""
    known = np.nan_to_num(plain.astype(float))
    centre = np.average(known, axis=0, weights=weight) if plain.size else np.empty(0)
    limits = np.array([np.quantile(feature, [0.002, 0.998]) for feature in known.T]).reshape(-1, 2).T
    stacker = Stacker(class_counts, centre, known.std(0) + 1e-6, limits, [])
    gates, nested = stacker.gates(plain), np.empty(predictions.shape[1:], np.float32)
    for head, columns in enumerate(head_slices(class_counts)):
        evidence = _evidence(predictions[..., columns])
        cells = 2 * len(evidence) * min(evidence.shape[1], MOST_CLASSES) * len(class_counts)
        fitted = _fitted_rows(weight * ~np.isnan(targets[:, head]), max(MOST_FITTED_CELLS // cells, 2000))
        make_solver = _class_solver if evidence.shape[1] > 1 else _number_solver
        solve = make_solver(evidence.take(fitted, -1), gates[:, fitted], targets[fitted, head])
        # Uneven weights carry less information than their sum suggests, so the ridge is left relatively stronger.
        fitted_weight = weight[fitted] * weight[fitted].sum() / np.square(weight[fitted]).sum()
        stacker.coefficients.append(solve(fitted_weight, None))
        for part in np.unique(parts):
            without_part = solve(fitted_weight * (parts[fitted] != part), stacker.coefficients[-1])
            rows = np.flatnonzero(parts == part)
            nested[rows, columns] = _combine(without_part, evidence.take(rows, -1), gates[:, rows])
    return stacker, nested


def _fitted_rows(weight: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weight > 0))[:most])


def _evidence(predictions: np.ndarray) -> np.ndarray:
    """(models, width, rows): one head's log-probabilities, or its numbers."""
    values = predictions.transpose(0, 2, 1).astype(np.float32, order="C")
    return values if values.shape[1] == 1 else np.log(np.maximum(values, LEAST_PROBABILITY, out=values), out=values)


def _terms(evidence: np.ndarray, gates: np.ndarray, biased: bool) -> np.ndarray:
    """(terms, width, rows). The first is the models' mean."""
    mean = evidence.mean(0, keepdims=True)
    gaps = evidence - mean
    terms = [mean, mean * gates[:, None], gaps, *(gaps * gate for gate in gates[:1])]
    if biased:
        width, rows = evidence.shape[1:]
        biases = np.broadcast_to(np.eye(width, dtype=np.float32)[..., None], (width, width, rows))
        terms += [biases, *(biases * gate for gate in gates[:1])]
    return np.concatenate(terms)


def _combine(coefficients: np.ndarray, evidence: np.ndarray, gates: np.ndarray) -> np.ndarray:
    if evidence.shape[1] == 1:
        centre, scale = coefficients[-2:]
        return centre + scale * np.tensordot(coefficients[:-2], _terms((evidence - centre) / scale, gates, True), 1).T
    terms = _terms(evidence, gates, biased=evidence.shape[1] <= MOST_CLASSES)
    return softmax(np.tensordot(coefficients.astype(np.float32), terms, 1).T)


def _class_solver(evidence: np.ndarray, gates: np.ndarray, targets: np.ndarray) -> Solver:
    labels, biased = targets.astype(np.int64), evidence.shape[1] <= MOST_CLASSES
    offset = np.zeros((1, 1), np.float32)
    if not biased:
        evidence, labels, offset = _sample_classes(evidence, labels)
    terms = _terms(evidence, gates, biased)
    prior, penalty = np.eye(len(terms))[0], np.full(len(terms), CLASS_PENALTY)
    return lambda weight, start: fit_log_linear(terms, labels, weight, prior, penalty, start, offset)


def _sample_classes(evidence: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sampled softmax: the likeliest classes, and a few of the rest whose offset makes them stand for all."""
    (width, row_count), likeliest = evidence.shape[1:], MOST_CLASSES // 2
    mean = evidence.mean(0).T
    priority = np.random.default_rng(0).random((row_count, width), np.float32)
    priority[np.arange(row_count), labels] = -1
    np.put_along_axis(priority, np.argpartition(-mean, likeliest)[:, :likeliest], -2, axis=1)
    classes = np.argpartition(priority, (likeliest, MOST_CLASSES))[:, :MOST_CLASSES].T
    offset = np.zeros((MOST_CLASSES, 1), np.float32)
    offset[likeliest:] = np.log((width - likeliest) / (MOST_CLASSES - likeliest))
    return np.take_along_axis(evidence, classes[None], axis=1), (classes == labels).argmax(0), offset


def _number_solver(evidence: np.ndarray, gates: np.ndarray, targets: np.ndarray) -> Solver:
    centre, scale = float(targets.mean()), float(targets.std()) or 1.0
    # Fitting on standardised numbers makes the ridge mean the same in any unit.
    terms = _terms((evidence.astype(float) - centre) / scale, gates, biased=True)[:, 0]
    errors = (targets - centre) / scale - terms[0]
    ridge = np.eye(len(terms)) * NUMBER_PENALTY * (np.mean(errors**2) + 1e-9)

    def solve(weight: np.ndarray, _start: np.ndarray | None) -> np.ndarray:
        weighted = terms * weight
        coefficients = np.linalg.solve(weighted @ terms.T + ridge, weighted @ errors) + np.eye(len(terms))[0]
        return np.append(coefficients, [centre, scale])

    return solve
