"""What the scheduler knows of its workers, and the workers on this machine."""

import math
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from medalist.engine.execution.gpus import find_gpus
from medalist.engine.execution.orders import Order, Reply
from medalist.engine.execution.processes import Processes
from medalist.errors import InputError, MedalistError
from medalist.planning.machines import Machine

STOPPING_SECONDS = 1.0


class Outcome(NamedTuple):
    order: Order
    reply: Reply


class Workers(ABC):
    """Carries out each order from a thread of its own, so that the scheduler never waits for one."""

    def __init__(self) -> None:
        self.log: Path | None = None
        """Where later workers' own output goes."""
        self._running: dict[threading.Thread, Order] = {}
        self._events: queue.SimpleQueue[tuple[threading.Thread, Reply | Exception] | None] = queue.SimpleQueue()

    @property
    @abstractmethod
    def machines(self) -> list[Machine]:
        """Those that take orders now."""

    @abstractmethod
    def carry_out(self, order: Order, patience: float) -> Reply:
        """Return once the order's results are in its folder. Safe from any thread."""

    @abstractmethod
    def _stop(self) -> None:
        """End all work, so that every `carry_out` returns."""

    @property
    def cpus(self) -> int:
        return sum(machine.cpus for machine in self.machines)

    @property
    def running(self) -> list[Order]:
        return list(self._running.values())

    def submit(self, order: Order, patience: float = math.inf) -> None:
        """An order that outlasts `patience` seconds is taken to hang, and fails."""

        def attend() -> None:
            try:
                self._events.put((thread, self.carry_out(order, patience)))
            except Exception as error:
                self._events.put((thread, error))

        (thread := threading.Thread(target=attend, daemon=True)).start()
        self._running[thread] = order

    def wait(self, seconds: float) -> Outcome | None:
        """The next finished order, or None after `seconds` or a `wake`."""
        try:
            event = self._events.get(timeout=max(seconds, 0))
        except queue.Empty:
            return None
        if event is None or event[0] not in self._running:
            return None
        order, reply = self._running.pop(event[0]), event[1]
        if isinstance(reply, Exception):
            raise reply
        return Outcome(order, reply)

    def run_all(self, orders: Iterable[Order]) -> None:
        """Carry out orders that have no deadline, and raise at the first failure."""
        waiting = list(orders)
        try:
            while waiting or self.running:
                # Side by side, the runtimes each need fewer processes.
                busy = Counter(order.runtime for order in self.running)
                order = min(waiting, key=lambda order: busy[order.runtime], default=None)
                if order and (not busy or sum(each.cores for each in [order, *self.running]) <= self.cpus):
                    waiting.remove(order)
                    self.submit(order)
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
        self._stop()
        given_up = time.monotonic() + STOPPING_SECONDS
        while self._running:
            self._running.popitem()[0].join(max(given_up - time.monotonic(), 0))


class LocalWorkers(Workers):
    """At most `cpus` cores are busy, and one order is on each GPU. They take orders again after `close`."""

    def __init__(self, cpus: int, memory: float = math.inf, gpus: list[str] | None = None) -> None:
        super().__init__()
        gpus = find_gpus() if gpus is None else gpus
        self._machine, self._processes = Machine(cpus, len(gpus), memory), Processes(cpus)
        # The GPU that was freed last has a process that is ready.
        self._free_gpus: queue.LifoQueue[str] = queue.LifoQueue()
        for gpu in reversed(gpus):
            self._free_gpus.put(gpu)

    @property
    def machines(self) -> list[Machine]:
        return [self._machine]

    def carry_out(self, order: Order, patience: float) -> Reply:
        processes, asked = self._processes, time.monotonic()
        if not order.uses_gpu or not self._machine.gpus:
            return processes.carry_out(order, patience, None, self.log)
        gpu = self._free_gpus.get()
        try:
            return processes.carry_out(order.delayed(time.monotonic() - asked), patience, gpu, self.log)
        finally:
            self._free_gpus.put(gpu)

    def _stop(self) -> None:
        self._processes.close()

    def close(self) -> None:
        super().close()
        self._processes = Processes(self._machine.cpus)
