"""The view itself."""

import numpy as np
from msgspec import Struct

UNKNOWN = 0


class Sentences(Struct, frozen=True):
    tokens: np.ndarray
    """int32: every row's, end to end, as places in `vocabulary`."""
    fields: np.ndarray
    """int16: for each token, its place in `field_names`."""
    starts: np.ndarray
    """Where each row begins in `tokens`, and then their length."""
    vocabulary: list[str]
    field_names: list[str]
    vectors: np.ndarray
    """(vocabulary, dimensions), from word2vec. Only the view that `build` gives has them."""

    def span(self, row: int) -> slice:
        return slice(self.starts[row], self.starts[row + 1])
