"""Ending work early, at a signal or a deadline, by an exception that lets every `finally` run."""

import ctypes
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

_ENDING_SIGNALS = [number for number in signal.Signals if number.name in {"SIGTERM", "SIGHUP"}]


class OutOfTime(BaseException):
    """Like KeyboardInterrupt, it must pass through any library's `except Exception`."""


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl-C, unless the caller handles or ignores them, as `nohup` does."""
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in _ENDING_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]

    def interrupt(*_: object) -> None:
        # A closing terminal signals more than once, which must not cut the clearing up short.
        for number in taken:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def until(deadline: float) -> Iterator[None]:
    """Raise `OutOfTime` in the block at its first Python step past `deadline`, which is on the monotonic clock."""
    thread, lock, inside = ctypes.c_ulong(threading.get_ident()), threading.Lock(), True

    def expire() -> None:
        with lock:
            if inside:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(OutOfTime))

    alarm = threading.Timer(min(deadline - time.monotonic(), threading.TIMEOUT_MAX), expire)
    alarm.daemon = True
    try:
        alarm.start()
        yield
    finally:
        with lock:
            inside = False
        alarm.cancel()


def in_background[T](call: Callable[[], T]) -> Future[T]:
    """In a thread that can be abandoned: unlike an executor's, it does not keep the process from ending."""
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return future
