"""How alike the texts of one row are."""

from itertools import combinations

import numpy as np
from scipy import sparse

from medalist.features.feature import Feature

UNITS = ("words", "characters", "character pairs", "character triples")


def similarities(present: dict[str, sparse.csr_array], rarity: np.ndarray, unit: str) -> list[Feature]:
    """For every two columns, what they share of `unit`, rare n-grams counting most. NaN where one is missing."""
    masses = {column: matrix @ rarity**2 for column, matrix in present.items()}
    features = []
    for left, right in combinations(present, 2):
        shared = present[left].multiply(present[right]) @ rarity**2
        smaller, larger = np.sort([masses[left], masses[right]], axis=0)
        smaller[smaller == 0] = np.nan
        figures = {"cosine": shared / np.sqrt(smaller * larger)}
        if unit in UNITS[:2]:
            figures |= {"containment": shared / smaller, "unshared": smaller + larger - 2 * shared}
        for name, values in figures.items():
            features.append(Feature(f"{left} ~ {right}: {name} of {unit}", (left, right), values.astype(np.float32)))
    return features
