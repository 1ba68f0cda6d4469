"""Sums over (times, series) arrays."""

import numpy as np


def ratio(above: np.ndarray, below: np.ndarray, otherwise: float | np.ndarray = 0) -> np.ndarray:
    usable = below > 1e-30
    return np.where(usable, above / np.where(usable, below, 1), otherwise)


def sums_by(values: np.ndarray, codes: np.ndarray, count: int = 0) -> np.ndarray:
    """For each code, the sum of the rows of `values` that have it."""
    if values.ndim == 1:
        return np.bincount(codes, values, count)
    sums = np.zeros((max(count, codes.max() + 1), *values.shape[1:]), np.float32)
    for code, rows in members(codes):
        sums[code] = values[rows].sum(0)
    return sums


def members(codes: np.ndarray) -> list[tuple[int, np.ndarray]]:
    order = np.argsort(codes, kind="stable")
    return [(int(codes[rows[0]]), rows) for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)]


def running_sums(values: np.ndarray, stride: int = 1) -> np.ndarray:
    """Row `time + stride` is the sum of `values` at `time` and at every `stride` before it. The first rows are 0."""
    cycles = -(-len(values) // stride) + 1
    sums = np.zeros((cycles * stride, values.shape[1]), np.float32)
    sums[stride : stride + len(values)] = values
    folded = sums.reshape(cycles, -1)
    if folded.shape[1] < cycles:
        np.cumsum(folded, 0, out=folded)
    else:
        # NumPy would go down each column in turn, which is several times slower on wide arrays.
        for cycle in range(1, cycles):
            folded[cycle] += folded[cycle - 1]
    return sums


def centred_sums(values: np.ndarray, width: int) -> np.ndarray:
    """Over `width` times around each; near an end, over the first or last `width`."""
    sums, width = running_sums(values), min(width, len(values))
    return (sums[width:] - sums[:-width])[(np.arange(len(values)) - width // 2).clip(0, len(values) - width)]


def carried_forward(values: np.ndarray, stride: int = 1) -> np.ndarray:
    """Each NaN takes the last value at a multiple of `stride` before it, if there is one."""
    values = values.copy()
    for time in range(stride, len(values), stride):
        block = values[time : time + stride]
        np.copyto(block, values[time - stride :][: len(block)], where=np.isnan(block))
    return values


def latest_like(times: np.ndarray, origins: np.ndarray, period: int) -> np.ndarray:
    """The last time, up to the origin, that lies a whole number of periods before each of `times`."""
    return times - np.maximum(-((origins - times) // period), 1) * period


def at(values: np.ndarray, times: np.ndarray, series: np.ndarray) -> np.ndarray:
    """NaN outside the history."""
    inside = (times >= 0) & (times < len(values))
    return np.where(inside, values[times.clip(0, len(values) - 1), series], np.float32(np.nan))
