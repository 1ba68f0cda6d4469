"""A softmax over classes that share one set of coefficients, fitted by Newton's method.

Arrays put rows last, as in (terms, classes, rows), because NumPy is slow along a short last axis.
"""

import numpy as np

from medalist.metrics.task import softmax

MOST_STEPS = 30
TOLERANCE = 2e-5
# A sample gives curvature enough; the gradient, which decides where the steps end, uses every row.
CURVATURE_CELLS = 1_500_000


def fit_log_linear(
    terms: np.ndarray,
    labels: np.ndarray,
    weight: np.ndarray,
    prior: np.ndarray,
    penalty: np.ndarray,
    start: np.ndarray | None = None,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Minimise the summed log loss of softmax(coefficients . terms + offset), with a ridge toward `prior`."""
    truth = labels, np.arange(len(labels))
    flat, weight = terms.reshape(len(terms), -1), weight.astype(np.float32)
    stride = 1 + min(terms.size // CURVATURE_CELLS, len(labels) // 4000)
    sample = np.ascontiguousarray(terms[..., ::stride])

    def evaluate(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (coefficients.astype(np.float32) @ flat).reshape(terms.shape[1:]) + offset
        highest = scores.max(0)
        # The floor keeps probabilities clear of subnormal numbers, on which arithmetic crawls.
        probabilities = softmax(np.maximum(scores, highest - 30).T).T
        losses = highest - scores[truth] - np.log(probabilities.max(0))
        return (weight * losses).sum(dtype=float) + penalty @ (coefficients - prior) ** 2 / 2, probabilities

    coefficients = prior if start is None else start
    loss, probabilities = evaluate(coefficients)
    for _ in range(MOST_STEPS):
        curvature = _curvature(sample, probabilities[:, ::stride], weight[::stride] * stride) + np.diag(penalty)
        probabilities[truth] -= 1
        gradient = flat @ (probabilities * weight).ravel() + penalty * (coefficients - prior)
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < TOLERANCE * (weight.sum() + 1):
            return coefficients - step
        for size in 0.3 ** np.arange(10):
            new_loss, probabilities = evaluate(coefficients - size * step)
            if new_loss < loss:
                coefficients, loss = coefficients - size * step, new_loss
                break
        else:
            break
    return coefficients


def _curvature(terms: np.ndarray, probabilities: np.ndarray, weight: np.ndarray) -> np.ndarray:
    spread = terms - np.einsum("tcr,cr->tr", terms, probabilities)[:, None]
    spread *= np.sqrt(probabilities * weight)
    flat = spread.reshape(len(terms), -1)
    products = (flat @ flat.T).astype(float)
    # Rounding in float32 must not leave it indefinite.
    return products + 1e-6 * np.diag(products.diagonal())
