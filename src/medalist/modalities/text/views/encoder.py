"""A pretrained transformer, and texts as its tokens."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from medalist.features.ragged import offsets_of, spans
from medalist.modalities.text.views.cleaning import COLUMN_BREAK, CONTEXT_BREAK
from medalist.training.pretrained.loading import load_model, load_tokeniser, short_attention

MOST_TOKENS = 512
TOKENISED_ROWS = 2000
PADDING, OTHER, FIRST, SECOND = range(4)
"""What a token belongs to. FIRST and SECOND are the texts of a pair."""


class Tokens(NamedTuple):
    ids: np.ndarray
    parts: np.ndarray
    starts: np.ndarray
    padding_id: int

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def batch(self, places: np.ndarray) -> tuple[Tensor, Tensor]:
        """The ids and the parts of some texts, padded to about the longest."""
        lengths = self.starts[places + 1] - self.starts[places]
        filled, taken = np.arange(_padded(lengths).max()) < lengths[:, None], spans(self.starts[places], lengths)[1]
        ids, parts = np.full(filled.shape, self.padding_id), np.full(filled.shape, PADDING)
        ids[filled], parts[filled] = self.ids[taken], self.parts[taken]
        return torch.from_numpy(ids), torch.from_numpy(parts)

    def batches(self, most_tokens: int) -> list[np.ndarray]:
        """The places of all texts, with those of like length together."""
        padded = _padded(self.lengths)
        alike = [(np.flatnonzero(padded == length), max(most_tokens // length, 1)) for length in np.unique(padded)]
        return [places[first : first + size] for places, size in alike for first in range(0, len(places), size)]


def _padded(lengths: np.ndarray) -> np.ndarray:
    """Rounded up to four sizes for each doubling. oneDNN keeps megabytes for every shape of batch that it has seen."""
    steps = 2 ** np.maximum(np.log2(lengths.clip(1)).astype(int) - 2, 0)
    return -(-lengths // steps) * steps


class TextEncoder(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.tokeniser, model = load_tokeniser(name), load_model(name, attn_implementation=short_attention())
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.width: int = model.config.hidden_size
        # RoBERTa's positions begin at 2.
        positions = getattr(model.config, "max_position_embeddings", None) or MOST_TOKENS
        most = min(MOST_TOKENS, self.tokeniser.model_max_length, positions - 2 * (positions != 512))
        self.most_tokens = int(max(each for each in range(1, most + 1) if _padded(np.array(each)) == each))

    def forward(self, ids: Tensor, parts: Tensor) -> Tensor:
        """A vector for each token."""
        return self.model(input_ids=ids, attention_mask=(parts != PADDING).long()).last_hidden_state.float()

    def tokenise(self, texts: list[str], most_tokens: int, paired: bool = False) -> Tokens:
        """Of a pair, the longer text is cut first."""
        ids, parts = [], []
        for first in range(0, len(texts), TOKENISED_ROWS):
            chunk = texts[first : first + TOKENISED_ROWS]
            halves = [text.partition(COLUMN_BREAK)[::2] if paired else (text,) for text in chunk]
            found = self.tokeniser(
                *([self._separated(text) for text in side] for side in zip(*halves, strict=True)),
                truncation=True,
                max_length=min(most_tokens, self.most_tokens),
                return_offsets_mapping=paired,
            )
            for row, (text, *_) in enumerate(halves):
                ids.append(np.array(found["input_ids"][row], np.int32))
                parts.append(_parts(found, row, text) if paired else np.full(len(ids[-1]), OTHER, np.int8))
        starts = offsets_of(list(map(len, ids)))
        return Tokens(np.concatenate(ids), np.concatenate(parts), starts, self.tokeniser.pad_token_id)

    def _separated(self, text: str) -> str:
        """A context's mark gives way to one character, which leaves every place in the text as it was."""
        return text.replace(CONTEXT_BREAK, " ").replace(COLUMN_BREAK, f" {self.tokeniser.sep_token or '|'} ") or "."


def mean_over(states: Tensor, chosen: Tensor) -> Tensor:
    return (states * chosen[..., None]).sum(1) / chosen.sum(1, keepdim=True).clamp(min=1)


def _parts(found: Any, row: int, first_text: str) -> np.ndarray:
    context_end = first_text.find(CONTEXT_BREAK)
    tokens = zip(found.sequence_ids(row), found["offset_mapping"][row], strict=True)
    parts = [SECOND if side else FIRST if side == 0 and start >= context_end else OTHER for side, (start, _) in tokens]
    return np.array(parts, np.int8)
