"""Signals of one length, as (rows, channels, steps), summed up in named numbers for the table's models."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from medalist.modalities.signals.mel import as_power, cepstra

Summary = dict[str, np.ndarray]

BANDS, LONGEST_CYCLE = 10, 100
QUANTILES = {"least": 0, "low": 0.1, "median": 0.5, "high": 0.9, "most": 1}
PARTS = 4
MOST_PAIRED_CHANNELS, LEAD_STEPS = 16, 2
FEWEST_STEPS = 8
CEPSTRA = 13
_TINY = 1e-12


def summarise_channels(signals: np.ndarray, names: Sequence[str]) -> Summary:
    summary = {"steps": np.full(len(signals), signals.shape[2])}
    signals = _long_enough(signals)
    centred = signals - signals.mean(2, keepdims=True)
    scaled = centred / (centred.std(2, keepdims=True) + _TINY)
    measures = _levels(signals, scaled) | _spectrum(scaled) | _repetition(scaled)
    summary |= {f"{name}: {what}": each[:, at] for what, each in measures.items() for at, name in enumerate(names)}
    paired = scaled[:, :MOST_PAIRED_CHANNELS]
    correlations = paired @ paired.mT / signals.shape[2]
    lagged = paired[..., :-LEAD_STEPS] @ paired[..., LEAD_STEPS:].mT / signals.shape[2]
    for one, other in combinations(range(paired.shape[1]), 2):
        summary[f"{names[one]} with {names[other]}"] = correlations[:, one, other]
        summary[f"{names[one]} ahead of {names[other]}"] = lagged[:, one, other] - lagged[:, other, one]
    return summary


def summarise_sound(spectrograms: np.ndarray) -> Summary:
    spectrograms = _long_enough(spectrograms)
    power = as_power(spectrograms)
    shares = power / power.sum(1, keepdims=True)
    courses = {
        "loudness": np.log10(power.mean(1)),
        "brightness": np.arange(power.shape[1], dtype=np.float32) @ shares,
        "noisiness": -(shares * np.log(shares)).sum(1),
    }
    summary = summarise_channels(np.stack(list(courses.values()), 1), list(courses))
    shapes = cepstra(spectrograms, CEPSTRA)
    weight = spectrograms.mean(1, keepdims=True) ** 2 + _TINY
    blocks = {
        "band": spectrograms.mean(2),
        "peak of band": spectrograms.max(2),
        "spread of cepstrum": shapes.std(2),
        "change of cepstrum": np.abs(np.diff(shapes)).mean(2),
    }
    parts = zip(np.array_split(shapes * weight, PARTS, 2), np.array_split(weight, PARTS, 2), strict=True)
    blocks |= {f"part {at + 1} of cepstrum": part.sum(2) / mass.sum(2) for at, (part, mass) in enumerate(parts)}
    return summary | {f"{what} {at + 1}": each for what, block in blocks.items() for at, each in enumerate(block.T)}


def _long_enough(signals: np.ndarray) -> np.ndarray:
    return signals if signals.shape[2] >= FEWEST_STEPS else signals.repeat(FEWEST_STEPS, 2)


def _levels(signals: np.ndarray, scaled: np.ndarray) -> Summary:
    ordered, changes = np.sort(signals), np.diff(scaled)
    squares, roughness = scaled * scaled, changes.std(2) + _TINY
    return {
        "mean": signals.mean(2),
        "log spread": np.log(signals.std(2) + _TINY),
        **{name: ordered[..., round(share * (signals.shape[2] - 1))] for name, share in QUANTILES.items()},
        "skew": (squares * scaled).mean(2),
        "log kurtosis": np.log((squares * squares).mean(2) + _TINY),
        "log change": np.log(np.abs(np.diff(signals)).mean(2) + _TINY),
        "log roughness": np.log(roughness),
        "skew of change": (changes * changes * changes).mean(2) / (roughness**3 + _TINY),
        "crossings": np.diff(scaled > 0).mean(2),
        "trend": scaled @ np.linspace(-1, 1, signals.shape[2], dtype=np.float32) / signals.shape[2],
    }


def _spectrum(scaled: np.ndarray) -> Summary:
    steps = scaled.shape[2]
    power = np.abs(np.fft.rfft(scaled * np.hanning(steps).astype(np.float32))[..., 1:]) ** 2
    shares = power / (power.sum(2, keepdims=True) + _TINY)
    frequencies = np.log(np.arange(1, power.shape[2] + 1, dtype=np.float32) / steps)
    # Edges are fixed in cycles a step, so that signals of other lengths compare.
    edges = np.searchsorted(frequencies, np.linspace(np.log(1 / LONGEST_CYCLE), np.log(0.5), BANDS + 1)[1:])
    bands = np.diff(np.cumsum(shares, 2)[..., edges.clip(max=len(frequencies) - 1)], prepend=0)
    return {
        "strongest frequency": frequencies[shares.argmax(2)],
        "mean frequency": shares @ frequencies,
        "spectral entropy": -(shares * np.log(shares + _TINY)).sum(2),
        **{f"band {at + 1}": np.log(bands[..., at].clip(0) + 1e-4) for at in range(BANDS)},
    }


def _repetition(scaled: np.ndarray) -> Summary:
    """The highest autocorrelation after it first turns negative, and its lag."""
    steps = scaled.shape[2]
    padded = 1 << (steps + steps // 2).bit_length()
    likeness = np.fft.irfft(np.abs(np.fft.rfft(scaled, padded)) ** 2)[..., : steps // 2] / steps
    later = np.where(np.maximum.accumulate(likeness < 0, 2), likeness, -1)
    return {"repetition": later.max(2), "period": later.argmax(2)}
