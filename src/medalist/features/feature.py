"""One column of the dense table."""

from typing import NamedTuple

import numpy as np


class Feature(NamedTuple):
    name: str
    sources: tuple[str, ...]
    """The user's own columns, or side tables, that it derives from."""
    values: np.ndarray
    """float32, NaN where missing."""
