"""Worker processes on this machine, kept alive between orders."""

import contextlib
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from medalist.engine.orders import Order, Reply
from medalist.errors import InputError, MedalistError
from medalist.models.family import Runtime

ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Outcome(NamedTuple):
    order: Order
    reply: Reply


@dataclass(eq=False)
class _Worker:
    process: "subprocess.Popen[bytes]"
    runtime: Runtime
    families: set[str] = field(default_factory=set)
    order: Order | None = None
    patience_ends: float = float("inf")


class LocalWorkers:
    """At most `cpus` cores are busy, though idle processes of each runtime may wait beside them."""

    def __init__(self, cpus: int) -> None:
        self.cpus = cpus
        self.log: Path | None = None
        """Where later workers' own output goes."""
        self._workers: list[_Worker] = []
        self._events: queue.SimpleQueue[tuple[_Worker, Reply] | None] = queue.SimpleQueue()

    @property
    def running(self) -> list[Order]:
        return [worker.order for worker in self._workers if worker.order]

    @property
    def free_cores(self) -> int:
        return self.cpus - sum(order.cores for order in self.running)

    def submit(self, order: Order, patience: float = float("inf")) -> None:
        """An order that outlasts `patience` seconds is taken to hang, and fails."""
        idle = [worker for worker in self._workers if not worker.order and worker.runtime == order.runtime]
        worker = (
            max(idle, key=lambda worker: order.recipe.family in worker.families) if idle else self._spawn(order.runtime)
        )
        worker.order, worker.patience_ends = order, time.monotonic() + patience
        worker.families.add(order.recipe.family)
        assert worker.process.stdin
        # A worker that has died says so through its output.
        with contextlib.suppress(OSError):
            worker.process.stdin.write(msgspec.json.encode(order) + b"\n")
            worker.process.stdin.flush()

    def wait(self, seconds: float) -> Outcome | None:
        """The next finished order, or None after `seconds` or a `wake`."""
        for worker in self._workers:
            if worker.order and time.monotonic() > worker.patience_ends:
                self._stop(worker)
                return Outcome(worker.order, Reply("it ran far past its time and was stopped"))
        try:
            event = self._events.get(timeout=max(seconds, 0))
        except queue.Empty:
            return None
        if event is None or event[0] not in self._workers:
            return None
        worker, reply = event
        order, worker.order = worker.order, None
        if worker.process.poll() is not None:
            self._stop(worker)
        return Outcome(order, reply) if order else None

    def run_all(self, orders: Iterable[Order], side_by_side: bool = True) -> None:
        """Carry out orders that have no deadline, and raise at the first failure."""
        waiting = list(orders)
        try:
            while waiting or self.running:
                if waiting and (not self.running or (side_by_side and waiting[0].cores <= self.free_cores)):
                    self.submit(waiting.pop(0))
                elif (outcome := self.wait(1)) and (reply := outcome.reply).error:
                    if reply.bad_input:
                        raise InputError(reply.error)
                    raise MedalistError(f"{outcome.order.recipe.name} failed: {reply.error}")
        except BaseException:
            self.close()
            raise

    def wake(self) -> None:
        """Safe from any thread."""
        self._events.put(None)

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        for worker in list(self._workers):
            self._stop(worker)

    def _spawn(self, runtime: Runtime) -> _Worker:
        environment = os.environ | dict.fromkeys(ONE_THREAD, "1") | {"POLARS_MAX_THREADS": str(self.cpus)}
        # Workers import what this process can, the user's own estimators included.
        environment["PYTHONPATH"] = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
        with (self.log or Path(os.devnull)).open("ab") as log:
            # A session of its own keeps Ctrl-C for the scheduler.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "medalist.engine.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._workers.append(worker := _Worker(process, runtime))
        threading.Thread(target=self._listen, args=(worker,), daemon=True).start()
        return worker

    def _listen(self, worker: _Worker) -> None:
        assert worker.process.stdout
        with worker.process.stdout as replies:
            for line in replies:
                self._events.put((worker, msgspec.json.decode(line, type=Reply)))
        status = worker.process.wait()
        self._events.put((worker, Reply(f"its process ended with status {status}, perhaps out of memory")))

    def _stop(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        worker.process.kill()
        worker.process.wait()
        assert worker.process.stdin
        with contextlib.suppress(OSError):
            worker.process.stdin.close()
