"""Smooth distortions of the square from -1 to 1, for images and strokes alike.

A warp is a (TERMS, 2) matrix: a place's new x and y are sums of `terms` of its old ones.
"""

import numpy as np

TERMS = 9
X_TERM, Y_TERM, CONSTANT = range(3)

# The spread of each distortion at strength 1.
TURN, ZOOM, STRETCH, SHEAR, SHIFT, BEND = 0.12, 0.07, 0.07, 0.1, 0.06, 0.025
CROP = 0.25

# Turn and zoom of the views that a prediction averages, most useful first.
TEST_VIEWS = ((0.0, 1.0), (0.08, 0.95), (-0.08, 0.95), (0.0, 1.06))


def terms(places: np.ndarray) -> np.ndarray:
    """(places, 2) to (places, TERMS)."""
    x, y = places.T
    return np.stack(
        [
            x,
            y,
            np.ones_like(x),
            x * y,
            np.cos(3 * x),
            np.cos(3 * y),
            *np.sin(4 * places.T),
            np.sin(3 * x) * np.sin(3 * y),
        ],
        1,
    )


def random_warps(random: np.random.Generator, count: int, strength: float, mirror: bool) -> np.ndarray:
    spreads = np.array([TURN, ZOOM, STRETCH, SHEAR])[:, None]
    turn, zoom, stretch, shear = random.normal(size=(4, count)) * spreads * strength
    warps = _turned(turn, np.exp(zoom))
    warps[:, X_TERM] *= np.exp(stretch)[:, None]
    warps[:, Y_TERM] *= np.exp(-stretch)[:, None]
    warps[:, Y_TERM, 0] += shear
    warps[:, CONSTANT] = random.normal(0, SHIFT * strength, (count, 2))
    warps[:, CONSTANT + 1 :] = random.normal(0, BEND * strength, (count, TERMS - CONSTANT - 1, 2))
    if mirror:
        warps[random.random(count) < 0.5, :, 0] *= -1
    return warps


def cropped(warps: np.ndarray, random: np.random.Generator, strength: float) -> np.ndarray:
    """Each shows only a part of its picture, as if the photographer had stood closer."""
    kept = 1 - random.uniform(0, min(CROP * strength, 0.5), len(warps)).astype(np.float32)
    warps = warps * kept[:, None, None]
    warps[:, CONSTANT] += (1 - kept[:, None]) * random.uniform(-1, 1, (len(warps), 2))
    return warps


def fixed_warps(count: int, mirror: bool, strength: float = 1.0) -> np.ndarray:
    """Up to `count` views of a test picture. The first leaves it as it is, and with `mirror` the second mirrors it."""
    turn, zoom = np.array(TEST_VIEWS if strength else TEST_VIEWS[:1]).T
    warps = _turned(turn * strength, zoom**strength)
    if mirror:
        warps = warps.repeat(2, 0)
        warps[1::2, :, 0] *= -1
    return warps[:count]


def _turned(turn: np.ndarray, zoom: np.ndarray) -> np.ndarray:
    warps = np.zeros((len(turn), TERMS, 2), np.float32)
    cosine, sine = zoom * np.cos(turn), zoom * np.sin(turn)
    warps[:, X_TERM], warps[:, Y_TERM] = np.stack([cosine, sine], 1), np.stack([-sine, cosine], 1)
    return warps
