"""Lets a long unit go on where it was stopped.

A unit is set-up and training loops, in turn. One that resumes runs again from its start on the clock's recorded
readings, so its set-up decides as it did, and each loop takes the state that it saved. After the last, time runs again.
"""

import os
import time
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from medalist import storage
from medalist.errors import DamagedError, InputError
from medalist.training.bounds import Positive
from medalist.training.clock import Clock

USUAL_SECONDS, SETTING = 30.0, "MEDALIST_CHECKPOINT_SECONDS"
MOST_SAVING_SHARE = 0.05
"""Of the time. A state that is slow to save is saved less often."""


class Mark(Struct, frozen=True):
    identity: str
    """Of all that the unit is a function of."""
    allowed_seconds: float
    readings: np.ndarray
    """The clock's, from the end of the last saved loop to the start of this one."""
    elapsed: float
    finished: bool


class _Checkpoint[StateT](Struct, frozen=True):
    mark: Mark
    state: StateT


class _MarkAlone(Struct, frozen=True):
    mark: Mark


class Resumed[StateT](NamedTuple):
    state: StateT
    finished: bool
    """The loop had ended, and has only to call `end`."""
    skipped_seconds: float
    """The clock has leapt on by this, as less time is left than the unit had."""


def checkpoint_seconds() -> float:
    try:
        return msgspec.convert(os.environ.get(SETTING, USUAL_SECONDS), Positive, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{SETTING}: {error}. Give a number of seconds, or unset it.") from error


def saved_in(folder: Path) -> list[Path]:
    """Each is named by its loop and a rising number, and never changes."""
    return sorted(folder.glob("[0-9]*-[0-9]*"))


def latest_marks(folder: Path) -> dict[int, tuple[Path, Mark]]:
    """By the loop's number. None at all if one is damaged, since each rests on those before it."""
    paths = {int(path.name.partition("-")[0]): path for path in saved_in(folder)}
    try:
        found = {loop: (paths[loop], storage.load(paths[loop], _MarkAlone).mark) for loop in sorted(paths)}
    except DamagedError:
        return {}
    return found if all(mark.finished for _, mark in list(found.values())[:-1]) else {}


class Checkpoints:
    """A loop calls `begin`, then `offer` after each step, then `end`. With no folder, nothing is ever saved."""

    def __init__(
        self, clock: Clock | None = None, folder: Path | None = None, identity: str = "", seconds: float = USUAL_SECONDS
    ) -> None:
        """Where there is something to resume, `clock` becomes the earlier one, ending no later than it does now."""
        self._clock, self._folder, self._identity = clock or Clock(0), folder, identity
        self.seconds = seconds if folder else np.inf
        """Between saves. A unit that ends sooner saves nothing."""
        self._began, self._available = time.monotonic(), self._clock.seconds
        self._due, self._loop, self._since, self._entered = self._began + self.seconds, -1, 0, 0
        found = latest_marks(folder) if folder else {}
        self._waiting = found if all(mark.identity == identity for _, mark in found.values()) else {}
        self.resumed = self._has_saved = bool(self._waiting)
        self._is_stored = False
        if self.resumed:
            self._repeat_set_up()
        else:
            self.clear()

    def begin[StateT](self, kind: type[StateT]) -> Resumed[StateT] | None:
        self._loop, self._entered, self._is_stored = self._loop + 1, len(self._clock.readings), False
        if self._loop not in self._waiting:
            return None
        path, mark = self._waiting.pop(self._loop)
        state = storage.load(path, _Checkpoint[kind]).state  # type: ignore[valid-type]
        self._is_stored, elapsed = mark.finished, mark.elapsed
        if self._waiting:
            self._clock.repeat(repeat(elapsed))
        else:
            left = self._available - (time.monotonic() - self._began)
            self._clock.go_on_from(elapsed := max(elapsed, self._clock.seconds - left))
        return Resumed(state, mark.finished, elapsed - mark.elapsed)

    def offer(self, state: Callable[[], object]) -> None:
        if time.monotonic() > self._due:
            self._save(state, finished=False)

    def end(self, state: Callable[[], object]) -> None:
        if not self._is_stored and (self._waiting or not (self._has_saved or time.monotonic() > self._due)):
            return
        if not self._is_stored:
            self._save(state, finished=True)
        self._since = len(self._clock.readings)
        if self._waiting:
            self._repeat_set_up()

    def clear(self) -> None:
        if self._folder:
            storage.discard(self._folder)

    def _repeat_set_up(self) -> None:
        _, mark = next(iter(self._waiting.values()))
        self._clock.seconds = mark.allowed_seconds
        self._clock.repeat(mark.readings.tolist())

    def _save(self, state: Callable[[], object], finished: bool) -> None:
        if self._waiting or not self._folder:
            return
        began, clock, older = time.monotonic(), self._clock, sorted(self._folder.glob(f"{self._loop}-*"))
        serial = int(older[-1].name.partition("-")[2]) + 1 if older else 0
        mark = Mark(
            self._identity,
            clock.seconds,
            np.array(clock.readings[self._since : self._entered]),
            clock.glance(),
            finished,
        )
        storage.save(self._folder / f"{self._loop}-{serial:06}", _Checkpoint(mark, state()))
        for path in older:
            storage.discard(path)
        self._has_saved, ended = True, time.monotonic()
        self._due = ended + max(self.seconds, (ended - began) / MOST_SAVING_SHARE)
