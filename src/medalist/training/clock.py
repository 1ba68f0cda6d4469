"""The only source of time for a model, so that a run can be replayed."""

import time
from collections.abc import Callable, Iterable


class Clock:
    """Seconds since a unit of work began. It keeps every reading; given those again, it repeats them."""

    def __init__(
        self, seconds: float, replay: Iterable[float] | None = None, now: Callable[[], float] = time.perf_counter
    ) -> None:
        self.seconds = seconds
        self.readings: list[float] = []
        self._replay = None if replay is None else iter(replay)
        self._now, self._start = now, now()

    def elapsed(self) -> float:
        self.readings.append(self.glance() if self._replay is None else next(self._replay))
        return self.readings[-1]

    def glance(self) -> float:
        """Unrecorded, so no model may decide by it."""
        return self._now() - self._start

    def repeat(self, readings: Iterable[float]) -> None:
        self._replay = iter(readings)

    def go_on_from(self, elapsed: float) -> None:
        self._replay, self._start = None, self._now() - elapsed

    def left(self) -> float:
        return self.seconds - self.elapsed()

    def part(self, fraction: float) -> Clock:
        """A clock, starting now, for `fraction` of the time that is left."""
        return Clock(max(self.left(), 0) * fraction, now=self.elapsed)
