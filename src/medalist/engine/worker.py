"""A worker process: reads orders from standard input and replies on standard output, a line of JSON each."""

import os
import queue
import sys
import threading
import time
import traceback

import msgspec

from medalist.engine.orders import Order, Reply
from medalist.engine.units import carry_out
from medalist.errors import InputError


def serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    # Libraries print; that must not reach the channel of replies.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()
    orders = msgspec.json.Decoder(Order)
    while True:
        order = orders.decode(lines.get())
        try:
            carry_out(order, time.monotonic())
            reply = Reply()
        except InputError as error:
            reply = Reply(str(error), bad_input=True)
        except Exception as error:
            traceback.print_exc()
            reply = Reply(f"{type(error).__name__}: {error}")
        replies.write(msgspec.json.encode(reply) + b"\n")


def _listen(lines: "queue.SimpleQueue[bytes]") -> None:
    """The input closes when the scheduler ends, however it ends, so no worker outlives it."""
    for line in os.fdopen(sys.stdin.fileno(), "rb", closefd=False):
        lines.put(line)
    os._exit(0)


if __name__ == "__main__":
    serve()
