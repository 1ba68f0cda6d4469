"""Work on runs of rows in threads. The kernels and Pillow's decoders release the GIL."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

CHUNK_ROWS = 1024


def map_chunks[T](work: Callable[[slice], T], count: int, threads: int, size: int = CHUNK_ROWS) -> list[T]:
    """`work` on consecutive slices of `count` rows; on one empty slice if there are none."""
    chunks = [slice(first, first + size) for first in range(0, max(count, 1), size)]
    if threads == 1 or len(chunks) == 1:
        return [work(chunk) for chunk in chunks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, chunks))
