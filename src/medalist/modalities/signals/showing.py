"""Signals for the report, as markup that needs no other file."""

import base64
import io

import numpy as np
from markupsafe import Markup

from medalist.modalities.pictures.thumbnail import thumbnail
from medalist.modalities.signals.mel import RANGE
from medalist.modalities.signals.sources.sound import Sound, loudest

EXCERPT_SECONDS = 4
MOST_CURVES = 6
_SIDE, _CANVAS = 96, 200
_SHADES = np.array([(10, 8, 40), (90, 20, 110), (200, 60, 80), (250, 150, 30), (255, 250, 190)])


def excerpt(sound: Sound, rate: int, samples: int) -> np.ndarray:
    """The stretch around the loudest point, in a byte a sample. The square root spares quiet passages the hiss."""
    wave = loudest(sound, rate, samples)
    return np.pad(np.sign(wave) * np.sqrt(np.abs(wave)) * 127, (0, samples - len(wave))).astype(np.int8)


def player(companded: np.ndarray, rate: int) -> Markup:
    import soundfile

    wave, content = np.trim_zeros(companded, "b") / 128, io.BytesIO()
    if not len(wave):
        return Markup()
    soundfile.write(content, wave * np.abs(wave), rate, format="MP3")
    encoded = base64.b64encode(content.getvalue()).decode()
    return Markup('<audio controls preload="none" src="data:audio/mpeg;base64,{}"></audio>').format(encoded)


def spectrogram(bands: np.ndarray) -> Markup:
    down, across = (np.arange(_SIDE) * size // _SIDE for size in bands.shape)
    levels, stops = bands[down[::-1]][:, across], np.linspace(0, RANGE, len(_SHADES))
    return thumbnail(np.stack([np.interp(levels, stops, shade) for shade in _SHADES.T], 2).astype(np.uint8))


def curves(channels: np.ndarray) -> Markup:
    """One above another, each at its own scale."""
    shown = channels[:MOST_CURVES, :: 1 + channels.shape[1] // _CANVAS]
    heights = (shown.max(1, keepdims=True) - shown) / (np.ptp(shown, axis=1, keepdims=True) + 1e-30)
    downs = (np.arange(len(shown))[:, None] + 0.1 + 0.8 * heights) * _CANVAS / len(shown)
    across = np.linspace(0, _CANVAS, shown.shape[1])
    path = "".join("M" + " ".join(f"{x:.0f} {y:.0f}" for x, y in zip(across, down, strict=True)) for down in downs)
    svg = '<svg class="picture" viewBox="0 0 {0} {0}"><path style="stroke-width: 2" d="{1}"/></svg>'
    return Markup(svg).format(_CANVAS, path)
