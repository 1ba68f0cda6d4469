"""Seasonal effects, shared by all series, by each group and by none, as far as each repeats from turn to turn."""

import numpy as np

from medalist.modalities.series.arrays import centred_sums, ratio, sums_by
from medalist.modalities.series.cycles import Cycle, calendar, cycles, periods
from medalist.modalities.series.panel import Panel

MOST_CELLS_PASSED_TWICE = 3_000_000
RECENT_TURNS = 8


class Seasons:
    """Takes the seasons out of a panel. A series' level over some times is then its `amounts` over its `exposure`.

    Keeping the two apart lets a day on which a shop sells next to nothing say next to nothing about its level.
    """

    def __init__(self, panel: Panel, multiplies: bool, grows: bool = True) -> None:
        """Unless it `grows`, the level is that of each calendar year, and no growth is left in the seasons."""
        self.multiplies, self._panel, self._periods = multiplies and panel.positive, panel, periods(panel)
        self.amounts, self.exposure = np.nan_to_num(panel.values), panel.seen.astype(np.float32)
        if self.multiplies:
            np.maximum(self.amounts, 0, out=self.amounts)
        found = cycles(panel, self._periods, np.arange(len(panel.values)))
        self._effects = [np.full((each.length, self.amounts.shape[1]), self.multiplies, np.float32) for each in found]
        longest, year = max(self._periods), panel.view.forecast.grid.year
        widths = {False: longest * -(-12 // longest), True: year}
        for _ in range(1 + (panel.history.values.size <= MOST_CELLS_PASSED_TWICE)):
            for yearly in sorted({cycle.yearly for cycle in found}):
                level = self._local_level(widths[yearly]) if grows or not yearly else self._yearly_level()
                for cycle, effects in zip(found, self._effects, strict=True):
                    if cycle.yearly == yearly:
                        self._take_out(cycle, effects, level)
        for cycle, effects, period in zip(found, self._effects, self._periods if longest > 1 else (), strict=False):
            # Seasons drift, so the last turns may correct what the whole history says.
            if (first := len(self.amounts) - RECENT_TURNS * period) > len(self.amounts) / 2:
                self._take_out(cycle, effects, self._local_level(widths[False], first), first)

    def put_back(self, levels: np.ndarray, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        for cycle, effects in zip(cycles(self._panel, self._periods, times), self._effects, strict=True):
            effect = effects[cycle.phases, series]
            levels = levels * effect if self.multiplies else levels + effect
        return levels

    def _local_level(self, width: int, first: int = 0) -> np.ndarray:
        """A line, so that a trend is not taken for a season at the ends, and the moving mean of what that leaves."""
        amounts, exposure = self.amounts[first:], self.exposure[first:]
        times = np.linspace(-1, 1, len(amounts), dtype=np.float32)
        weight = exposure.sum(0)
        mean, middle = ratio(amounts.sum(0), weight), ratio(times @ exposure, weight)
        spread = times**2 @ exposure - weight * middle**2
        slope = ratio(times @ amounts - weight * middle * mean, spread + 1e-3)
        level = times[:, None] * slope + (mean - middle * slope)
        level += centred_sums(amounts - level * exposure, width) / (centred_sums(exposure, width) + 1e-3)
        return np.maximum(level, 0, out=level) if self.multiplies else level

    def _yearly_level(self) -> np.ndarray:
        years = calendar(self._panel, np.arange(len(self.amounts)))[2]
        years -= years[0]
        return ratio(sums_by(self.amounts, years), sums_by(self.exposure, years))[years]

    def _take_out(self, cycle: Cycle, effects: np.ndarray, level: np.ndarray, first: int = 0) -> None:
        amounts, exposure, phases = self.amounts[first:], self.exposure[first:], cycle.phases[first:]
        codes = phases + cycle.length * (cycle.turns[first:] % 2)
        totals, expected = (sums_by(each, codes, 2 * cycle.length).T for each in (amounts, level * exposure))
        weights = expected if self.multiplies else sums_by(exposure, codes, 2 * cycle.length).T
        excess, effect = totals - expected, np.zeros((cycle.length, len(totals)), np.float32)
        for groups in (np.zeros(len(totals), np.int64), *self._panel.view.groups.values(), None):
            if groups is None:
                step = _repeating_part(excess, weights)
            else:
                step = _repeating_part(sums_by(excess, groups), sums_by(weights, groups))[groups]
            effect += step.T
            excess -= np.tile(step, 2) * weights
        if self.multiplies:
            factor = np.maximum(1 + effect, 0)
            effects *= factor
            exposure *= factor[phases]
        else:
            effects += effect
            amounts -= effect[phases] * exposure


def _repeating_part(excess: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From (groups, phases of even turns then of odd ones): the mean excess, shrunk by how far the two disagree."""
    (even, odd), (even_weight, odd_weight) = np.hsplit(ratio(excess, weights), 2), np.hsplit(weights, 2)
    both = ratio(even_weight * odd_weight, even_weight + odd_weight).astype(np.float64)
    products = both * even * odd
    # Less a standard error, so that chance alone seldom makes a season.
    agreement = products.sum() - np.sqrt(np.square(products).sum())
    if agreement <= 0:
        return np.zeros_like(even)
    noise = (both * np.square(even - odd)).sum() / np.count_nonzero(both)
    return ratio(np.add(*np.hsplit(excess, 2)), even_weight + odd_weight + float(noise * both.sum() / agreement))
