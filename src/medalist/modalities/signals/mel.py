"""Log-mel spectrograms. Frames and bands are fixed in seconds and hertz, so files of any rate need no resampling."""

import math
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from medalist.modalities.signals.sources.sound import Sound

FRAMES_A_SECOND = 100
WINDOW_SECONDS = 0.025
LOWEST_HERTZ, HIGHEST_HERTZ = 40, 16_000
RANGE = 6.0
"""In bels below the loudest point. Anything fainter is silence."""
SILENT_ENDS = 4.5
"""Frames at either end that are this many bels below the loudest are cut off."""
_FAINTEST = -20
"""In bels. A clip of pure silence has this level, and is not raised to full loudness as others are."""
_BLOCK_FRAMES = 2000


def band_count(top: float) -> int:
    return 40 if top <= 4000 else 64


def spectrogram(sound: Sound, top: float) -> tuple[np.ndarray, float]:
    """(bands up to `top` hertz, frames), from 0 for silence to `RANGE`; and the level of the loudest point."""
    from scipy import fft  # Several times as quick as NumPy's on many short rows, but the report never needs it.

    size = max(round(WINDOW_SECONDS * sound.rate), 8)
    padded, window = 1 << (size - 1).bit_length(), (np.hanning(size) / size).astype(np.float32)
    frames = sliding_window_view(np.pad(sound.wave, (size // 2, size)), size)
    starts = np.arange(0, len(sound.wave), sound.rate / FRAMES_A_SECOND).astype(np.int64)
    blocks = []
    for first in range(0, len(starts), _BLOCK_FRAMES):
        spectrum = fft.rfft(frames[starts[first : first + _BLOCK_FRAMES]] * window, padded)
        blocks.append((spectrum.real**2 + spectrum.imag**2) @ _filters(sound.rate, padded, top))
    bels = np.log10(np.vstack(blocks).T + 10.0**_FAINTEST)
    level = float(bels.max())
    heard = np.flatnonzero(bels.max(0) > level - SILENT_ENDS)
    return (bels[:, heard[0] : heard[-1] + 1] - max(level, _FAINTEST + RANGE) + RANGE).clip(0), level


def as_power(bels: np.ndarray) -> np.ndarray:
    return np.exp(bels * math.log(10))


def cepstra(spectrograms: np.ndarray, count: int) -> np.ndarray:
    """The broad shape of each frame's spectrum: (clips, bands, frames) as (clips, `count`, frames)."""
    bands = spectrograms.shape[1]
    cosines = np.cos(np.pi * np.arange(count)[:, None] * (np.arange(bands) + 0.5) / bands) / bands
    return cosines.astype(np.float32) @ spectrograms


@cache
def _filters(rate: int, size: int, top: float) -> np.ndarray:
    """(bins, bands), each a weighted mean. Bands above what the rate can hold stay empty."""
    edges = np.linspace(_mels(min(LOWEST_HERTZ, top / 50)), _mels(top), band_count(top) + 2)
    distances = np.abs(_mels(np.fft.rfftfreq(size, 1 / rate))[:, None] - edges[1:-1]) / (edges[1] - edges[0])
    triangles = (1 - distances).clip(0)
    return (triangles / triangles.sum(0).clip(1e-6)).astype(np.float32)


def _mels(hertz: float | np.ndarray) -> np.ndarray:
    return np.log1p(np.asarray(hertz) / 700)
