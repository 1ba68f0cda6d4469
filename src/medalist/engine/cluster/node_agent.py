"""The actor on each node: it keeps a copy of what units read, and the same worker processes as a local run."""

import contextlib
import shutil
import tempfile
import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import ray
from msgspec import structs

from medalist.engine.cluster.transfer import (
    PackedFolder,
    Saved,
    outputs,
    pack,
    pack_checkpoints,
    unpack,
    unpack_checkpoints,
)
from medalist.engine.execution.orders import Order, Reply, Train
from medalist.engine.execution.processes import Processes

Supplies = dict[str, "ray.ObjectRef[PackedFolder]"]
"""References to parcels in the object store, by their paths within the run folder."""


class Delivery(NamedTuple):
    reply: Reply
    parcels: list[PackedFolder]
    """One for each of the order's outputs."""
    log: bytes


class NodeAgent:
    def __init__(self, cpus: int, release: str) -> None:
        if (own := version("medalist")) != release:
            raise RuntimeError(f"it has medalist {own}, not {release}")
        self._home = tempfile.TemporaryDirectory(prefix="medalist-node-", ignore_cleanup_errors=True)
        self._processes, self._lock = Processes(cpus), threading.Lock()
        self._log = Path(self._home.name, "workers.log")
        self._log.touch()
        self._unread_log = self._log.open("rb")

    def carry_out(self, order: Order, supplies: Supplies, patience: float, gpu: str | None, saved: Saved) -> Delivery:
        received = time.perf_counter()
        if isinstance(order, Train):
            order = self.stock(order, supplies).delayed(time.perf_counter() - received)
            unpack_checkpoints(saved, order)
        return self.collect(order, self._processes.carry_out(order, patience, gpu, self._log))

    def checkpoints(self, order: Train, held: list[str]) -> Saved | None:
        """Of a unit that is running. None if it replaced one just now."""
        with contextlib.suppress(FileNotFoundError):
            return pack_checkpoints(structs.replace(order, folder=self._home.name), held)
        return None

    def stock(self, order: Train, supplies: Supplies) -> Train:
        """Fetch what this node lacks, and point the order at this node's copy."""
        with self._lock:
            for name, reference in supplies.items():
                if not (path := Path(self._home.name, name)).exists():
                    unpack(ray.get(reference), path)
        for path in outputs(order := structs.replace(order, folder=self._home.name)):
            shutil.rmtree(path, ignore_errors=True)
        return order

    def collect(self, order: Order, reply: Reply) -> Delivery:
        parcels = []
        if isinstance(order, Train) and not reply.error:
            weights, result = outputs(order)
            parcels = [pack(weights), pack(result)]
            # Later units may read a result, but never weights.
            shutil.rmtree(weights, ignore_errors=True)
        return Delivery(reply, parcels, self._unread_log.read())

    def close(self) -> None:
        self._processes.close()
        self._unread_log.close()
        self._home.cleanup()
