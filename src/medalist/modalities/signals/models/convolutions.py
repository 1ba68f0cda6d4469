"""A ridge on how often random convolutions pass a threshold, after MiniRocket (Dempster et al., 2021)."""

import numpy as np
from msgspec import Struct

from medalist.modalities.signals.mel import cepstra
from medalist.modalities.signals.models.ridge import MOST_ROWS, Ridge, fit_ridge
from medalist.modalities.signals.view import View
from medalist.training.bounds import Count
from medalist.training.job import Fit, Job

TAPS, RISING_TAPS = 9, 3
LEVEL_SHARE = 0.3
BANKS, THRESHOLDS = 8, 3
MOST_BANK_CHANNELS, MOST_KERNEL_CHANNELS = 16, 9
FEWEST_KERNELS, FEWEST_ROWS = 16, 500
SAMPLED_ROWS = 64
CHUNK_CELLS = 200_000
"""Of one bank's outputs, so that they stay in the processor's cache."""
TIME_SHARE = 0.6
"""Of the clock, for the convolutions. The ridge takes the rest."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    features: Count = 3600
    """The most that are made; fewer if time is short."""


class Bank(Struct, frozen=True):
    """Kernels that share a dilation."""

    dilation: int
    channels: np.ndarray
    kernels: np.ndarray
    """(taps x channels, kernels)."""
    thresholds: np.ndarray
    """(thresholds, kernels)."""


class Weights(Struct, frozen=True):
    centre: np.ndarray
    banks: list[Bank]
    ridge: Ridge


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    random = np.random.default_rng(job.seed)
    shuffled = random.permutation(job.train)[:MOST_ROWS]
    sample = _inputs(job.view, shuffled[:SAMPLED_ROWS])
    centre, most = sample.mean((0, 1)), max(settings.features // (BANKS * THRESHOLDS), 1)
    banks = _draw_banks(sample - centre, most, random)
    began = job.clock.elapsed()
    _features(job.view, shuffled[:SAMPLED_ROWS], centre, banks)
    affordable = TIME_SHARE * job.clock.left() * len(sample) / (job.clock.elapsed() - began + 1e-9)
    # Fewer kernels cost less accuracy than fewer rows do, down to a point.
    kernels = int(np.clip(most * affordable / (len(shuffled) + job.rows_to_predict), min(FEWEST_KERNELS, most), most))
    rows = np.sort(shuffled[: max(int(affordable * most / kernels) - job.rows_to_predict, FEWEST_ROWS)])
    banks = banks if kernels == most else _draw_banks(sample - centre, kernels, random)
    fitted = fit_ridge(job, rows, *(_features(job.view, each, centre, banks) for each in (rows, job.valid)))
    return Fit(Weights(centre, banks, fitted.weights), fitted.held_out, fitted.chosen)


def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    chunks = np.array_split(rows, 1 + len(rows) // FEWEST_ROWS)
    return np.vstack([weights.ridge.predict(_features(view, each, weights.centre, weights.banks)) for each in chunks])


def _inputs(view: View, rows: np.ndarray) -> np.ndarray:
    """(rows, steps, channels)."""
    return (cepstra(view.steps[rows], MOST_BANK_CHANNELS) if view.is_sound else view.steps[rows]).mT


def _draw_banks(sample: np.ndarray, count: int, random: np.random.Generator) -> list[Bank]:
    _, steps, width = sample.shape
    spread, banks = sample.std((0, 1)), []
    for dilation in np.geomspace(1, max((steps - 1) // (TAPS - 1), 1), BANKS).round().astype(int).tolist():
        channels = np.sort(random.permutation(width)[:MOST_BANK_CHANNELS])
        # Each reads a few channels. Most sum to zero and so see only change; the others see the level too.
        taps = np.where(random.random((TAPS, 1, count)).argsort(0) < RISING_TAPS, TAPS / RISING_TAPS - 1, -1)
        taps = taps + (random.random(count) < LEVEL_SHARE)
        used = 2 ** random.uniform(0, np.log2(min(len(channels), MOST_KERNEL_CHANNELS) + 1), count) // 1
        reads = random.random((len(channels), count)).argsort(0) < used
        kernels = (taps * reads / np.where(spread > 0, spread, np.inf)[channels, None]).reshape(-1, count)
        outputs = _convolved(sample, dilation, channels, kernels.astype(np.float32)).reshape(-1, count)
        # Just above an output, so that rounding cannot move a flat stretch across a threshold.
        drawn = outputs[random.integers(len(outputs), size=(THRESHOLDS, count)), np.arange(count)]
        banks.append(Bank(dilation, channels, kernels.astype(np.float32), drawn + 1e-4 * outputs.std(0)))
    return banks


def _convolved(signals: np.ndarray, dilation: int, channels: np.ndarray, kernels: np.ndarray) -> np.ndarray:
    steps = signals.shape[1]
    places = np.arange(steps)[:, None] + dilation * (np.arange(TAPS) - TAPS // 2)
    mirrored = (steps - 1) - np.abs((steps - 1) - np.abs(places))
    windows = signals.take(channels, 2).take(mirrored, 1)
    return (windows.reshape(-1, len(kernels)) @ kernels).reshape(len(signals), steps, -1)


def _features(view: View, rows: np.ndarray, centre: np.ndarray, banks: list[Bank]) -> np.ndarray:
    features = np.empty((len(rows), len(banks), *banks[0].thresholds.shape), np.float32)
    size = max(CHUNK_CELLS // (view.steps.shape[2] * max(banks[0].kernels.shape)), 1)
    for first in range(0, len(rows), size):
        signals = _inputs(view, rows[first : first + size]) - centre
        for at, bank in enumerate(banks):
            passed = _convolved(signals, bank.dilation, bank.channels, bank.kernels)[:, :, None] > bank.thresholds
            features[first : first + size, at] = passed.view(np.uint8).sum(1, dtype=np.uint16)
    return features.reshape(len(rows), len(banks) * banks[0].thresholds.size)
