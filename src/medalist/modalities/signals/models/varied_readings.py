"""Readings as (rows, channels, steps), changed at random as another person or another day would change them."""

import numpy as np

from medalist.modalities.signals.motion import with_derived
from medalist.modalities.signals.view import View

PACE, GAIN, TURN = 0.13, 0.2, 0.25
"""The turn is in radians: a sensor is worn at a slightly other angle each time."""


def may_vary(view: View, class_counts: tuple[int, ...]) -> bool:
    """A number may well be a speed or a size, and each column of a curve has a meaning of its own."""
    return all(class_counts) and view.kind not in {"curve", "sound"}


def varied_readings(
    view: View, rows: np.ndarray, strength: float, steps: int, random: np.random.Generator
) -> np.ndarray:
    """A stretch of each, in `steps` steps."""
    signals = view.steps[rows, : view.measured if view.triples else None]
    count, last = len(rows), signals.shape[2] - 1
    span = (steps - 1) * np.exp(PACE * strength * random.uniform(-1, 1, (count, 1, 1)))
    places = span * np.linspace(0, 1, steps) + (last - span).clip(0) * random.random((count, 1, 1))
    places = last - np.abs(last - places)
    before = places.astype(np.int64).clip(0, last - 1)
    left, right = (np.take_along_axis(signals, before + step, 2) for step in (0, 1))
    signals = left + (right - left) * (places - before).astype(np.float32)
    mean = signals.mean(2, keepdims=True)
    signals = mean + (signals - mean) * np.exp(GAIN * strength * random.standard_normal((count, 1, 1), np.float32))
    # The Cayley transform of a skew matrix is a rotation.
    skew = random.standard_normal((count, 3, 3)) * TURN * strength / 8**0.5
    turn = np.linalg.solve(np.eye(3) - (skew - skew.mT), np.eye(3) + (skew - skew.mT)).astype(np.float32)
    for triple in view.triples:
        signals[:, triple] = turn @ signals[:, triple]
    return with_derived(signals, view.triples)
