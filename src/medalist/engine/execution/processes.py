"""Worker processes on this machine, kept alive between orders."""

import contextlib
import math
import os
import subprocess
import sys
import threading
from pathlib import Path

import msgspec

from medalist.engine.execution.orders import ENCODING, Order, Reply, Train

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
LONG_SECONDS = 60
"""Once such a unit takes the last core, idle processes give their memory back. They are quick to start again."""
HUNG = Reply("it ran far past its time and was stopped")
STOPPED = Reply("the workers were stopped")


def worker_environment(gpu: str | None) -> dict[str, str]:
    # Workers import what this process can, the user's own estimators included.
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
    return os.environ | ONE_THREAD | {"CUDA_VISIBLE_DEVICES": gpu or "", "PYTHONPATH": path}


class Processes:
    """Safe from any thread. A process keeps to one runtime and one GPU for life."""

    def __init__(self, cpus: int) -> None:
        self._cpus, self._lock, self._closed = cpus, threading.Lock(), False
        self._idle: list[_Process] = []
        self._busy: list[_Process] = []

    def carry_out(self, order: Order, patience: float, gpu: str | None, log: Path | None) -> Reply:
        """`log` takes the output of a new process, if one is needed."""
        with self._lock:
            if self._closed:
                return STOPPED
            suited = [each for each in self._idle if each.kind == (order.runtime, gpu) and each.alive]
            if suited:
                self._idle.remove(process := max(suited, key=lambda each: each.readiness(order)))
            else:
                process = _Process((order.runtime, gpu), self._cpus, log)
            self._busy.append(process)
            if isinstance(order, Train) and order.seconds > LONG_SECONDS and len(self._busy) >= self._cpus:
                self._release_idle()
        reply = process.ask(order, patience)
        with self._lock:
            self._busy.remove(process)
            if process.alive and not (self._closed or reply.bloated):
                self._idle.append(process)
                return reply
        process.release()
        return reply

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._idle + self._busy:
                process.kill()
            self._release_idle()

    def _release_idle(self) -> None:
        while self._idle:
            self._idle.pop().release()


class _Process:
    def __init__(self, kind: tuple[str, str | None], cpus: int, log: Path | None) -> None:
        self.kind, self._killed = kind, False
        self._libraries: set[str] = set()
        environment = worker_environment(kind[1]) | {"POLARS_MAX_THREADS": str(cpus)}
        with (log or Path(os.devnull)).open("ab") as output:
            # A session of its own keeps Ctrl-C for the scheduler.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "medalist.engine.execution.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=environment,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    def readiness(self, order: Order) -> tuple[bool, bool]:
        return order.libraries in self._libraries, ENCODING in self._libraries

    def ask(self, order: Order, patience: float) -> Reply:
        assert self._process.stdin and self._process.stdout
        self._libraries.add(order.libraries)
        alarm = threading.Timer(patience, self.kill)
        alarm.daemon = True
        if patience < math.inf:
            alarm.start()
        # A worker that has died says so through its output.
        with contextlib.suppress(OSError):
            self._process.stdin.write(msgspec.json.encode(order) + b"\n")
            self._process.stdin.flush()
        line = self._process.stdout.readline()
        alarm.cancel()
        if line.endswith(b"\n"):
            return msgspec.json.decode(line, type=Reply)
        status = self._process.wait()
        return HUNG if self._killed else Reply(f"its process ended with status {status}, perhaps out of memory")

    def kill(self) -> None:
        self._killed = True
        self._process.kill()

    def release(self) -> None:
        with contextlib.suppress(OSError), self._process:
            self.kill()
