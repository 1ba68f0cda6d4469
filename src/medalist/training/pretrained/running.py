"""Runs a frozen encoder over many rows, and sums its vectors up for the table."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from msgspec import Struct

from medalist.storage import row_chunks

SUMMARISED_ROWS = 2000
POWER_STEPS = 3


def encoded[Batch, Result](
    encode: Callable[[Batch], Result], batches: Sequence[Batch], threads: int
) -> Iterator[Result]:
    """A batch on each thread, which beats all threads on one batch and overlaps the reading of files."""

    def alone(batch: Batch) -> Result:
        with torch.inference_mode():
            return encode(batch)

    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads) as pool:
            # A new thread would not reuse the memory that this one has freed.
            yield from pool.map(alone, batches, buffersize=2 * threads) if threads > 1 else map(alone, batches)
    finally:
        torch.set_num_threads(usual)


class Summary(Struct, frozen=True):
    """The first principal components of standardised vectors."""

    centre: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, count: int) -> Summary:
        sample = vectors[:: 1 + len(vectors) // SUMMARISED_ROWS].astype(np.float32)
        centre, spread = sample.mean(0), sample.std(0) + 1e-6
        sample = (sample - centre) / spread
        basis = np.random.default_rng(0).standard_normal((sample.shape[1], 2 * count), np.float32)
        for _ in range(POWER_STEPS):
            basis = np.linalg.qr(sample.T @ (sample @ basis)).Q
        turn = np.linalg.svd(sample @ basis, full_matrices=False).Vh[: min(count, len(sample) - 1)]
        return cls(centre, basis @ turn.T / spread[:, None])

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        chunks = row_chunks(*vectors.shape)
        return np.vstack([(vectors[chunk] - self.centre) @ self.axes for chunk in chunks], dtype=np.float32)
