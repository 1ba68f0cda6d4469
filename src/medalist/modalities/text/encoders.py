"""Which pretrained encoder reads the text, and whether it earns its time."""

from typing import NamedTuple

import polars as pl

from medalist.features.plain_text import joined, share_matching
from medalist.modalities.text.views.style import is_english
from medalist.training.pretrained.choice import Encoder
from medalist.training.pretrained.speed import encoding_power
from medalist.training.recipe import Situation

FAMILIES = {"frozen-encoder", "frozen-kernel", "tuned-encoder"}
TOKENS_A_SECOND = 7500
"""What the smallest encoder reads on one core. Training on a token costs `TRAINING_COST` times as much."""
TRAINING_COST = 2.2
BYTES_A_TOKEN, USUAL_TOKENS = 4.2, 128
AMPLE_EPOCHS = 10
"""A larger encoder is chosen where there is time for these: a few folds of a few epochs."""


class Rung(NamedTuple):
    encoder: Encoder
    cost: float


def _rung(name: str, megabytes: int, licence: str, cost: float) -> Rung:
    return Rung(Encoder(name, "text", megabytes, licence), cost)


ENGLISH = (
    _rung("sentence-transformers/all-MiniLM-L6-v2", 91, "Apache-2.0", 1),
    _rung("sentence-transformers/all-MiniLM-L12-v2", 133, "Apache-2.0", 2),
    _rung("sentence-transformers/all-mpnet-base-v2", 438, "Apache-2.0", 8),
)
MULTILINGUAL = (_rung("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 471, "Apache-2.0", 2),)


class Prospect(NamedTuple):
    """An encoder, and its costs as parts of the whole budget."""

    name: str
    reading: float
    """Of every row once."""
    epoch: float
    asked: bool


def prospect(situation: Situation) -> Prospect | None:
    """None if there is to be no encoder."""
    columns, sample = situation.schema.names("text"), situation.sample
    asked = situation.pretrained.insists_on("text") or not FAMILIES.isdisjoint(situation.named)
    if sample is None or not (asked or _is_language(sample, columns)):
        return None
    cells = sample.select(pl.sum_horizontal(pl.col(columns).str.len_bytes())).to_series().to_numpy()
    tokens = (cells / BYTES_A_TOKEN + 1 + len(columns)).clip(max=USUAL_TOKENS).mean()
    row = tokens / TOKENS_A_SECOND / max(encoding_power(situation), 1e-9)
    reading = row * (situation.train_count + situation.test_count)
    epoch = row * situation.train_count * (1 - 1 / max(situation.fold_count, 2)) * TRAINING_COST
    ladder = ENGLISH if is_english(sample, columns) else MULTILINGUAL
    for encoder, cost in reversed(ladder):
        is_within_budget = cost * AMPLE_EPOCHS * epoch <= 1 or encoder is ladder[0].encoder
        if is_within_budget and (name := situation.pretrained.choose("text", encoder.name)):
            return Prospect(name, cost * reading, cost * epoch, asked)
    return None


def _is_language(sample: pl.DataFrame, columns: list[str]) -> bool:
    """Words with spaces between them, or a script that has none; not addresses, codes or sequences of bases."""
    shares = [share_matching(joined(columns), pattern).mean() for pattern in (r"\p{L}", r" |[^\x00-\x{0dff}]")]
    letters, gaps = sample.select(share.alias(str(at)) for at, share in enumerate(shares)).row(0)
    return bool(letters > 0.5 and gaps > 0.04)
