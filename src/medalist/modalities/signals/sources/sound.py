"""Sound files, as one channel at their own rate."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import soundfile

from medalist.modalities.signals import limits

_BLOCK_FRAMES = 1 << 18
_UNREADABLE = (soundfile.SoundFileError, OSError, ValueError)


class Sound(NamedTuple):
    wave: np.ndarray
    rate: int


def read_sound(path: str | None) -> Sound | None:
    """None if the file is missing, damaged or empty."""
    blocks: list[np.ndarray] = []
    with suppress(*_UNREADABLE), soundfile.SoundFile(path or "") as file:
        # A header may promise more than a file holds, so its length is only a bound.
        while len(blocks) * _BLOCK_FRAMES < limits.SECONDS * file.samplerate:
            if not len(block := file.read(_BLOCK_FRAMES, "float32", always_2d=True)):
                break
            blocks.append(block.mean(1))
        wave = np.concatenate(blocks)[: limits.SECONDS * file.samplerate]
        if np.isfinite(wave).all():
            return Sound(wave - wave.mean(), file.samplerate)
    return None


def headers(paths: Sequence[str | None]) -> np.ndarray:
    """The rate and the seconds of each file that can be opened."""
    found = []
    for path in filter(None, paths):
        with suppress(*_UNREADABLE), soundfile.SoundFile(path) as file:
            found.append((file.samplerate, file.frames / file.samplerate))
    return np.array(found).reshape(-1, 2)


def refusal(paths: list[str]) -> str | None:
    if not len(found := headers(paths)):
        return "none of those tried could be decoded"
    if (seconds := np.median(found[:, 1])) > limits.SECONDS:
        return f"about {seconds:,.0f} seconds each is past the limit of {limits.SECONDS}: cut them into shorter clips"
    return None


def loudest(sound: Sound, rate: int, samples: int) -> np.ndarray:
    """At most `samples` at `rate` around the loudest point, which is scaled to 1."""
    length = samples * sound.rate // rate + 1
    first = min(max(int(np.abs(sound.wave).argmax()) - length // 2, 0), max(len(sound.wave) - length, 0))
    wave = _resampled(Sound(sound.wave[first : first + length], sound.rate), rate)[:samples]
    return wave / (np.abs(wave).max() + 1e-20)


def _resampled(sound: Sound, rate: int) -> np.ndarray:
    if sound.rate == rate:
        return sound.wave
    # Padded to whole tenths of a second, whose transforms are quick at any usual rate.
    tenths = -(-len(sound.wave) * 10 // sound.rate)
    old, new = tenths * sound.rate // 10, tenths * rate // 10
    wave = np.fft.irfft(np.fft.rfft(sound.wave, old), new) * (new / old)
    return wave[: max(len(sound.wave) * rate // sound.rate, 1)]
