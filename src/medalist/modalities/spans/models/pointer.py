"""A pretrained text encoder under a layer that points at the first and last piece of a span.

It reads the row's context and then the text, a window at a time. Its first piece stands for "not in this window".
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from medalist.modalities.spans.view import View
from medalist.training.devices import on_cpu
from medalist.training.pretrained.loading import load_model, load_tokeniser

WINDOW_PIECES, OVERLAP_PIECES, CONTEXT_PIECES = 256, 48, 64
LENGTH_STEP = 4
"""A CPU compiles and keeps a kernel for each shape that it meets, so batches are padded to few lengths."""
IMPOSSIBLE = -1e4


class Window(NamedTuple):
    pieces: list[int]
    types: list[int]
    first: int
    """The place of the text's first piece."""
    bounds: np.ndarray
    """(the text's pieces, 2): where each begins and ends in it."""

    def places(self, bounds: np.ndarray) -> np.ndarray:
        """For (tokens, 2) `bounds`, the pieces that hold their first and last characters; 0 outside the window."""
        if not len(self.bounds):
            return np.zeros(bounds.shape, np.int64)
        characters = bounds - [0, 1]
        places = self.bounds[:, 1].searchsorted(characters, "right")
        return np.where((characters >= self.bounds[0, 0]) & (places < len(self.bounds)), self.first + places, 0)


class Pointer(nn.Module):
    def __init__(self, name: str, layers: int) -> None:
        """It keeps the encoder's lowest `layers`."""
        super().__init__()
        # On a CPU, fused attention is five times slower to train in bfloat16.
        self.encoder = load_model(name, num_hidden_layers=layers, attn_implementation="eager" if on_cpu() else None)
        self._tokeniser = load_tokeniser(name)
        # The table of pieces is most of a small encoder's size, and little is gained by moving it.
        self.encoder.get_input_embeddings().requires_grad_(False)
        self.answer = nn.Linear(self.encoder.config.hidden_size, 2)
        self._has_types = getattr(self.encoder.config, "type_vocab_size", 1) > 1
        self._length = min(WINDOW_PIECES, getattr(self.encoder.config, "max_position_embeddings", 1 << 20) - 2)
        if on_cpu():
            # Drawing its noise takes a CPU longer than the few epochs can repay.
            for module in self.encoder.modules():
                if isinstance(module, nn.Dropout):
                    module.p = 0

    def windows(self, view: View, rows: np.ndarray) -> list[list[Window]]:
        contexts = [view.contexts[row] for row in rows]
        most = min(CONTEXT_PIECES, self._length // 4)
        cut = self._tokeniser(contexts, add_special_tokens=False, truncation=True, max_length=most).encodings
        encoded = self._tokeniser(
            [context[: own.offsets[-1][1]] if len(own) else "" for context, own in zip(contexts, cut, strict=True)],
            [view.texts[row] for row in rows],
            truncation="only_second",
            max_length=self._length,
            stride=min(OVERLAP_PIECES, self._length // 4),
            return_overflowing_tokens=True,
        )
        windows: list[list[Window]] = [[] for _ in rows]
        for at, own in zip(encoded["overflow_to_sample_mapping"], encoded.encodings, strict=True):
            places = [place for place, part in enumerate(own.sequence_ids) if part == 1]
            bounds = np.array(own.offsets).reshape(-1, 2)[places]
            windows[at].append(Window(own.ids, own.type_ids, min(places, default=0), bounds))
        return windows

    def tensors(self, windows: list[Window]) -> tuple[Tensor, ...]:
        """The pieces, their types, which are not padding, and which may be pointed at."""
        longest = max(len(window.pieces) for window in windows)
        arrays = np.zeros((4, len(windows), min(longest + -longest % LENGTH_STEP, self._length)), np.int64)
        arrays[0] = self._tokeniser.pad_token_id
        for at, (pieces, types, first, bounds) in enumerate(windows):
            arrays[:3, at, : len(pieces)] = pieces, types, [1] * len(pieces)
            arrays[3, at, first : first + len(bounds)] = arrays[3, at, 0] = 1
        return tuple(torch.from_numpy(arrays))

    def logits(self, pieces: Tensor, types: Tensor, seen: Tensor, allowed: Tensor) -> Tensor:
        """(windows, pieces, 2)."""
        states = self.encoder(pieces, attention_mask=seen, **{"token_type_ids": types} if self._has_types else {})
        return self.answer(states.last_hidden_state).float().masked_fill(allowed[..., None] == 0, IMPOSSIBLE)

    def forward(self, truth: Tensor, *tensors: Tensor) -> Tensor:
        """Each row's loss."""
        return functional.cross_entropy(self.logits(*tensors), truth, reduction="none").mean(1)
