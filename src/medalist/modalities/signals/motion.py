"""Channels that are the x, y and z of one sensor, and what they say however the sensor is turned."""

import re
from collections import defaultdict

import numpy as np

Triple = tuple[int, int, int]
_AXIS = re.compile(r"(?i)[wxyz]$|^[wxyz](?![a-z])|(?<![a-z])[wxyz](?![a-z])")
_MOST_TRIPLES = 8
_DERIVED = ("size", "along", "across")


def find_triples(channels: tuple[str, ...]) -> list[Triple]:
    """An accelerometer comes first, since its mean points down. With a w, the four are no vector."""
    sensors: dict[str, dict[str, int]] = defaultdict(dict)
    for position, name in enumerate(channels):
        if axis := _AXIS.search(name):
            sensors[name[: axis.start()] + name[axis.end() :]][axis[0].lower()] = position
    names = [name for name, axes in sensors.items() if set(axes) == set("xyz")]
    names.sort(key=lambda name: not re.search(r"(?i)acc|grav|^a$", name))
    return [(sensors[name]["x"], sensors[name]["y"], sensors[name]["z"]) for name in names[:_MOST_TRIPLES]]


def derived_names(channels: tuple[str, ...], triples: list[Triple]) -> list[str]:
    return [f"{', '.join(channels[axis] for axis in triple)} ({part})" for triple in triples for part in _DERIVED]


def with_derived(signals: np.ndarray, triples: list[Triple]) -> np.ndarray:
    """Adds each vector's size, and its parts along and across the first one's mean. Of (rows, channels, steps)."""
    if not triples:
        return signals
    down = signals[:, triples[0]].mean(2, keepdims=True)
    down /= np.linalg.norm(down, axis=1, keepdims=True) + 1e-20
    derived = []
    for triple in triples:
        vectors = signals[:, triple]
        along = (vectors * down).sum(1)
        derived += [np.linalg.norm(vectors, axis=1), along, np.linalg.norm(vectors - along[:, None] * down, axis=1)]
    return np.concatenate([signals, np.stack(derived, 1)], 1)
