"""Ratios, products, sums and differences of pairs of numbers, which trees can only approach step by step."""

from itertools import combinations

import numpy as np
from msgspec import Struct

RATIO, PRODUCT, SUM = range(3)
LARGEST = 1e30


class Formulas(Struct, frozen=True):
    pairs: np.ndarray
    """(formulas, 2): columns of the numbers."""
    operations: np.ndarray
    factors: np.ndarray
    """Multiplies the second of each pair."""

    def apply(self, numbers: np.ndarray) -> np.ndarray:
        values = numbers[:, self.pairs[:, 0]]
        with np.errstate(all="ignore"):
            right = numbers[:, self.pairs[:, 1]] * self.factors
            for operation, function in enumerate((np.divide, np.multiply, np.add)):
                function(values, right, out=values, where=self.operations == operation)
        values[np.abs(values, out=right) > LARGEST] = np.nan
        return values

    def take(self, chosen: np.ndarray) -> Formulas:
        return Formulas(self.pairs[chosen], self.operations[chosen], self.factors[chosen])


def every_formula(numbers: np.ndarray, columns: list[int]) -> Formulas:
    """Five for each pair of `columns`, which must vary: the last two add and subtract in units of their spreads."""
    spread = {at: np.nanstd(numbers[:, at], dtype=float) for at in columns}
    pairs, steps = list(combinations(columns, 2)), []
    for left, right in pairs:
        even = min(spread[left] / spread[right], LARGEST)
        steps += [(RATIO, 1.0), (PRODUCT, 1.0), (SUM, -1.0), (SUM, even), (SUM, -even)]
    operations, factors = zip(*steps, strict=True)
    return Formulas(np.repeat(pairs, len(steps) // len(pairs), 0), np.array(operations), np.array(factors, np.float32))
