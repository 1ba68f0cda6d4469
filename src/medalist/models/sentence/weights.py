"""What the sentence model stores. It reads without torch, so that the report can show the attention."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from medalist import storage
from medalist.models.bounds import Count, Fraction, Positive
from medalist.models.fitting import Piece


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    width: Count = 200
    """Of the embeddings, and of the LSTM's two directions together. It shrinks until enough epochs fit the time."""
    heads: Count = 10
    noise: float = 0.1
    """The deviation of the Gaussian noise on the LSTM's outputs."""
    dropout: Fraction = 0.2
    epochs: Positive = 4
    batch_size: Count = 32
    learning_rate: Positive = 8e-3
    """At a width of 32. Wider networks learn more slowly."""
    weight_decay: float = 0.05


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


class Weights(Struct, frozen=True, eq=False):
    settings: Settings
    vocabulary_size: int
    field_count: int
    class_counts: tuple[int, ...]
    tensors: dict[str, np.ndarray]
    attention: Attention


def read_attention(folders: list[Path]) -> Attention:
    """From the weights of a sentence recipe's folds: the mean share of each field, largest first, and all examples."""
    models = [model for folder in folders for model in storage.load(folder, list[list[Piece[Weights]]])]
    found = [piece.weights.attention for model in models for piece in model if piece.weights]
    shares = {name: float(np.mean([one.by_field[name] for one in found])) for each in found for name in each.by_field}
    by_field = dict(sorted(shares.items(), key=lambda item: -item[1]))
    return Attention(by_field, [example for one in found for example in one.examples])
