"""Signals of any length, brought to the one number of steps that the convolutions and the network read."""

import math

import numpy as np
from msgspec import Struct

from medalist.modalities.signals.mel import as_power

FEWEST_STEPS, MOST_STEPS = 16, 512
FEWEST_SHRUNK_STEPS = 64
MOST_CELLS = 1 << 28
"""Of all rows together. Past it, steps are merged further."""
MOST_BANDS, MOST_BAND_CHANNELS = 12, 96
_MOST_STRETCH = 3
"""A few long signals may make the frame this many times the median one."""


class Frame(Struct, frozen=True):
    steps: int
    stride: int
    """How many readings one step stands for."""
    bands: int
    """Merging readings would lose their quick changes, so each channel gains the power of this many bands."""

    def width(self, channels: int) -> int:
        return channels * (1 + self.bands)


def choose_frame(lengths: list[int], channels: int, rows: int, with_bands: bool, most_steps: int | None) -> Frame:
    length = math.ceil(min(np.quantile(lengths, 0.95), _MOST_STRETCH * np.median(lengths)))
    most_bands = min(MOST_BANDS, max(MOST_BAND_CHANNELS // channels, 1)) * with_bands
    room = MOST_CELLS // (rows * channels)
    room = room if length <= min(room, MOST_STEPS) else room // (1 + most_bands)
    stride = math.ceil(length / (most_steps or min(max(room, FEWEST_SHRUNK_STEPS), MOST_STEPS)))
    return Frame(max(math.ceil(length / stride), FEWEST_STEPS), stride, min(stride // 2, most_bands))


def framed(signals: np.ndarray, frame: Frame, is_sound: bool) -> np.ndarray:
    """Of (rows, channels, any steps). Short sound is followed by silence, and other signals by their mirror image."""
    lacking = max(frame.steps * frame.stride - signals.shape[2], -signals.shape[2] % frame.stride)
    signals = np.pad(signals, ((0, 0), (0, 0), (0, lacking)), "constant" if is_sound else "symmetric")
    blocks = signals.reshape(*signals.shape[:2], -1, frame.stride)
    merged = np.log10(as_power(blocks).mean(3)) if is_sound and frame.stride > 1 else blocks.mean(3)
    if frame.bands:
        merged = np.concatenate([merged, *_band_levels(blocks, frame.bands)], 1)
    if merged.shape[2] == frame.steps:
        return merged
    return np.stack([_busiest(signal, frame.steps, is_sound) for signal in merged])


def _band_levels(blocks: np.ndarray, count: int) -> list[np.ndarray]:
    power = np.abs(np.fft.rfft(blocks)[..., 1:] / blocks.shape[3]) ** 2
    # The bands widen with frequency, and each has at least one bin.
    starts = np.maximum(np.geomspace(1, power.shape[3], count + 1)[:-1].astype(int) - 1, np.arange(count))
    bands = np.add.reduceat(power, starts, 3)
    floor = 1e-4 * bands.mean((2, 3), keepdims=True) + 1e-30
    return list(np.moveaxis(np.log(bands + floor), 3, 0))


def _busiest(signal: np.ndarray, steps: int, is_sound: bool) -> np.ndarray:
    changes = signal if is_sound else (signal - signal.mean(1, keepdims=True)) / (signal.std(1, keepdims=True) + 1e-20)
    running = np.append(0, np.square(changes).sum(0).cumsum())
    first = int((running[steps:] - running[:-steps]).argmax())
    return signal[:, first : first + steps]
