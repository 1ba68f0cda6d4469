"""What models and the report read of a column of signals."""

from typing import TYPE_CHECKING

import numpy as np

from medalist.features.table import FeatureTable

if TYPE_CHECKING:
    from markupsafe import Markup


class View(FeatureTable, frozen=True, kw_only=True):
    """As a table, it holds each signal's summary. One pass over the files makes that and the rest."""

    steps: np.ndarray
    """float32 (rows, channels, steps). The channels of sound are its mel bands."""
    stride: int
    """How many readings were merged into each step."""
    kind: str
    measured: int
    """How many leading channels are the user's own."""
    triples: list[tuple[int, int, int]]
    """The channels that are vectors, where turning them would leave all others as they are."""
    excerpts: np.ndarray
    """For the report's players: int8 (training rows, samples), companded."""
    excerpt_rate: int

    @property
    def is_sound(self) -> bool:
        return self.kind == "sound"

    @property
    def columns(self) -> np.ndarray:
        """For the table to read, as it does an `Embedding`'s."""
        return self.numbers

    def markup(self, row: int) -> Markup:
        from medalist.modalities.signals import showing

        if not self.is_sound:
            return showing.curves(self.steps[row, : self.measured])
        return showing.spectrogram(self.steps[row]) + showing.player(self.excerpts[row], self.excerpt_rate)

    def mapped(self, rows: np.ndarray) -> tuple[str, np.ndarray]:
        # Ranks, as the summary's numbers are in many units.
        return "summaries of the signals", np.nan_to_num(self.numbers[rows]).argsort(0).argsort(0)
