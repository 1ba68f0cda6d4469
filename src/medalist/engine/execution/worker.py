"""A worker process: reads orders from standard input and replies on standard output, a line of JSON each."""

import ctypes
import gc
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Iterable

import msgspec
import psutil
from msgspec import structs

from medalist.engine.execution.orders import Order, Reply, Train
from medalist.engine.execution.units import carry_out
from medalist.errors import InputError
from medalist.training.batch_limit import batch_limit

LONG_ORDER_SECONDS = 3
MOST_IDLE_BYTES = 450_000_000


def serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    # Libraries print; that must not reach the channel of replies.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # On Windows, a thread that waits on standard input itself blocks the import of SciPy in another.
    requests = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, lines), daemon=True).start()
    orders = msgspec.json.Decoder(Order)
    while True:
        order, received = orders.decode(lines.get()), time.perf_counter()
        try:
            carry_out_within_memory(order, received)
            reply = Reply()
        except InputError as error:
            reply = Reply(str(error), bad_input=True)
        except Exception as error:
            traceback.print_exc()
            reply = Reply(f"{type(error).__name__}: {error}")
        if time.perf_counter() - received > LONG_ORDER_SECONDS or _is_bloated(order):
            _return_freed_memory()
        replies.write(msgspec.json.encode(structs.replace(reply, bloated=_is_bloated(order))) + b"\n")


def _is_bloated(order: Order) -> bool:
    """CatBoost's allocator keeps its peak for good. A torch process is too slow to start again."""
    if not isinstance(order, Train) or order.runtime == "torch":
        return False
    memory = psutil.Process().memory_info()
    return memory.rss - getattr(memory, "shared", memory.rss) > MOST_IDLE_BYTES


def _return_freed_memory() -> None:
    """glibc keeps hundreds of megabytes after a large unit, which an idle worker has no use for."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def carry_out_within_memory(order: Order, received: float) -> None:
    """A unit whose training fills its GPU starts again with half the batch."""
    batch_limit.lift()
    while True:
        try:
            return carry_out(order, received)
        except RuntimeError as error:
            torch = sys.modules.get("torch")
            if not (torch and isinstance(error, torch.OutOfMemoryError) and batch_limit.halve()):
                raise
            print(f"{order.recipe.name}: out of GPU memory; trying {batch_limit.most_rows} rows", file=sys.stderr)
        finally:
            # The next try needs the device's memory, and so may a data-parallel unit while this worker is idle.
            if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
                gc.collect()
                torch.cuda.empty_cache()


def _listen(requests: Iterable[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    """The input closes when the scheduler ends, however it ends, so no worker outlives it."""
    for line in requests:
        lines.put(line)
    os._exit(0)


if __name__ == "__main__":
    serve()
