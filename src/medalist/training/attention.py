"""Where a model looks in a row. It reads without the model's libraries, so that the report can show it."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from medalist import storage
from medalist.training.fitting import Piece


class Example(Struct, frozen=True):
    row: int
    """Among the training rows."""
    tokens: list[str]
    fields: list[str]
    attention: list[float]
    """For each token, the mean over heads; they add up to 1."""


class Attention(Struct, frozen=True):
    """Measured on rows that the model validated on."""

    by_field: dict[str, float]
    examples: list[Example]


class _Attending(Struct):
    attention: Attention


def read_attention(folders: list[Path]) -> Attention:
    """From the weights of a recipe's folds: the mean share of each field, largest first, and all examples."""
    models = [model for folder in folders for model in storage.load(folder, list[list[Piece[_Attending]]])]
    found = [piece.weights.attention for model in models for piece in model if piece.weights]
    shares = {name: float(np.mean([one.by_field[name] for one in found])) for each in found for name in each.by_field}
    by_field = dict(sorted(shares.items(), key=lambda item: -item[1]))
    return Attention(by_field, [example for one in found for example in one.examples])
