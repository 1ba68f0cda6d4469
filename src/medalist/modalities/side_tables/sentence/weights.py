"""What the sentence model stores."""

import numpy as np
from msgspec import Struct

from medalist.training.attention import Attention
from medalist.training.bounds import Count, Fraction, Positive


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


class Weights(Struct, frozen=True, eq=False):
    settings: Settings
    vocabulary_size: int
    field_count: int
    class_counts: tuple[int, ...]
    tensors: dict[str, np.ndarray]
    attention: Attention
