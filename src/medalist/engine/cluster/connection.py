"""Joins an existing Ray cluster, or says quickly why it cannot."""

import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from urllib.parse import urlsplit

from medalist.errors import InputError
from medalist.interrupts import in_background

KNOCKING_SECONDS = 3.0
JOINING_SECONDS = 30.0
LEAVING_SECONDS = 0.3


@contextmanager
def connected(address: str, deadline: float) -> Iterator[None]:
    """A caller that has already joined a cluster keeps its connection."""
    if not find_spec("ray"):
        raise InputError("--cluster needs Ray. Here and on every node, run in medalist's folder: pip install '.[ray]'")
    if address != "auto":
        _knock(address, min(KNOCKING_SECONDS, max(deadline - time.monotonic(), 0.1)))
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    if ray.is_initialized():
        yield
        return
    try:
        joining = _abandonable(
            lambda: ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.CRITICAL),
            min(JOINING_SECONDS, deadline - time.monotonic()),
        )
        if not joining.done() or joining.exception():
            raise InputError(
                f"--cluster: could not join {address} ({joining.exception() if joining.done() else 'timed out'}). "
                "Run medalist on one of its nodes, or make this machine one: ray start --address ADDRESS --num-cpus 0."
            )
        # Ray prints its news of lost nodes where only results belong.
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _abandonable(ray.shutdown, LEAVING_SECONDS)


def _knock(address: str, seconds: float) -> None:
    """Ray itself retries a dead address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port) or parts.path:
            raise ValueError(address)
        socket.create_connection((parts.hostname, parts.port), seconds).close()
    except ValueError as error:
        raise InputError(f"--cluster: {address!r} is not an address. Give the head's HOST:PORT, or auto.") from error
    except OSError as error:
        raise InputError(
            f"--cluster: nothing answers at {address} ({error}). Give the address that `ray start --head` printed."
        ) from error


def _abandonable(call: Callable[[], object], seconds: float) -> Future[object]:
    """Ray's own waits know nothing of the deadline. Off the main thread it also leaves the signal handlers alone."""
    future = in_background(call)
    wait([future], max(seconds, 0))
    return future
