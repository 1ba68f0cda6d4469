"""The one way in which a feature sees targets: through the training rows of its fold, and never its own row's.

Target encodings, the screening of columns and other models' predictions are all made from a `FoldTargets`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from medalist.features.target_means import TargetMeans, learn_target_means, target_signals


@dataclass(frozen=True)
class FoldTargets:
    """It holds nothing of the validation rows, so what is made from it cannot leak them."""

    rows: np.ndarray
    """Of the view. The other arrays have an entry for each."""
    values: np.ndarray
    weight: np.ndarray
    parts: np.ndarray
    """A training row's own feature is made without the rows of its part, which holds its group or stretch of time."""
    class_counts: tuple[int, ...]

    @cached_property
    def signals(self) -> np.ndarray:
        return target_signals(self.values, self.class_counts)

    def means(self, codes: np.ndarray, levels: ArrayLike, smoothing: float) -> tuple[TargetMeans, np.ndarray]:
        """The mean target of each level of some keys, for other rows; and that of each of `rows` without its part."""
        return learn_target_means(codes, np.asarray(levels).tolist(), self.signals, self.weight, self.parts, smoothing)

    def splits(self, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Up to `count` times, the rows that a model may learn from, and the others, whose feature it then makes."""
        split = self.parts % count
        if len(np.unique(split)) < 2:
            split = np.arange(len(split)) % count
        return ((self.rows[split != part], self.rows[split == part]) for part in np.unique(split))
