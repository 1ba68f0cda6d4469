"""The evenly spaced steps on which series lie, and what test asks of them."""

import re
from typing import Literal

import numpy as np
from msgspec import Struct

from medalist.errors import InputError

DAY = 86_400e6
"""In microseconds, as all dates are here."""
YEAR = 365.25 * DAY
_LENGTHS = {"w": 7 * DAY, "d": DAY, "h": DAY / 24, "m": DAY / 1440, "s": 1e6}
_EXACT_SHARE = 0.9
_MONTHS: dict[str, float] = {"y": 12, "q": 3, "mo": 1}


class Grid(Struct, frozen=True):
    unit: Literal["month", "microsecond", "count"]
    size: float
    """Of a step, in that unit."""
    start: float = 0
    """Where step 0 lies, in that unit."""

    def positions(self, times: np.ndarray) -> np.ndarray:
        """Times in the grid's unit; NaN where blank."""
        if self.unit != "month":
            return times
        months = np.nan_to_num(times).astype("datetime64[us]").astype("datetime64[M]")
        return np.where(np.isnan(times), np.nan, months.astype(np.float64))

    def steps(self, times: np.ndarray) -> np.ndarray:
        # A time belongs to the step that it falls in, or that it only just precedes.
        return np.floor((self.positions(times) - self.start) / self.size + 0.25)

    def days(self, steps: np.ndarray) -> np.ndarray:
        """The date of each step, on a grid of dates."""
        positions = (self.start + steps * self.size).astype(np.int64)
        return positions.astype("datetime64[M]" if self.unit == "month" else "datetime64[us]").astype("datetime64[D]")

    def steps_in(self, microseconds: float) -> float:
        """0 where time is a plain number."""
        return {"month": microseconds * 12 / YEAR, "microsecond": microseconds, "count": 0}[self.unit] / self.size

    @property
    def year(self) -> int:
        """The steps back to the same time of the year before, and to the same weekday where steps have one."""
        return round(self.steps_in(364 * DAY if self.steps_in(7 * DAY) >= 1 else YEAR))

    def __str__(self) -> str:
        sizes = {"month": _MONTHS, "microsecond": _LENGTHS}.get(self.unit, {})
        whole = (f"{self.size / size:g}{name}" for name, size in sizes.items() if self.size % size == 0)
        return next(whole, f"{self.size:g}" if self.unit == "count" else f"{self.size / 1e6:g}s")


class Forecast(Struct, frozen=True):
    grid: Grid
    horizon: int
    """The steps that test spans."""
    gap: int
    """The steps between train's last and test's first."""
    one_origin: bool
    """Otherwise each series ends at a time of its own."""
    known: tuple[str, ...]
    """The columns, beside the time and the keys, that test fills."""
    reasons: dict[str, str]
    """By option."""


def told_grid(frequency: str, dated: bool) -> Grid:
    match = re.fullmatch(r"(\d*\.?\d+)? ?([a-z]*)", frequency.strip().lower())
    count, name = (float(match[1] or 1), match[2]) if match else (0, "")
    if count and dated and name in _MONTHS and count.is_integer():
        return Grid("month", count * _MONTHS[name])
    if count and dated and name in _LENGTHS:
        return Grid("microsecond", count * _LENGTHS[name])
    if count and not dated and not name:
        return Grid("count", count)
    remedy = "such as 30s, 15m, 1h, 1d, 1w, 1mo, 1q or 1y" if dated else "as a number, since the time is one"
    raise InputError(f"--frequency: cannot read {frequency!r}. Give the length of a step, {remedy}.")


def usual_grid(intervals: np.ndarray, dated: bool) -> Grid:
    """From the times between a series' rows. The commonest is the step, since missing rows only add longer ones."""
    lengths, counts = np.unique(intervals.round(9), return_counts=True)
    step = float(lengths[counts.argmax()])
    if counts.max() < _EXACT_SHARE * len(near := intervals[abs(intervals / np.median(intervals) - 1) < 0.25]):
        # Stamps that jitter, half months and rounded fractions of a year keep in step only on average.
        step = float(near.mean())
        whole = (size * round(step / size) for size in _LENGTHS.values() if dated)
        step = next((each for each in whole if abs(each - step) < 0.005 * step), step)
    months = round(step * 12 / YEAR)
    in_weeks = step % (7 * DAY) == 0 and counts.max() > _EXACT_SHARE * counts.sum()
    if dated and months and abs(step - months * YEAR / 12) < 3 * DAY and not in_weeks:
        return Grid("month", months)
    return Grid("microsecond" if dated else "count", step)
