"""A pretrained text encoder, tuned to point at the first and last piece of the span.

It reads the row's context and then the text, a window at a time. Its first piece stands for "not in this window".
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn
from torch.nn import functional

from medalist.features.ragged import offsets_of
from medalist.metrics.task import softmax
from medalist.modalities.spans.models.sampling import worthwhile
from medalist.modalities.spans.view import View
from medalist.training import torch_loop
from medalist.training.bounds import Count, Positive
from medalist.training.job import Fit, Job
from medalist.training.pretrained.loading import load_model, load_tokeniser

WINDOW_PIECES, OVERLAP_PIECES, CONTEXT_PIECES = 256, 48, 64
CHARACTERS_A_WINDOW = 800
OTHER_WINDOW_SHARE = 0.3
"""Of the times that it trains on a long text, it is given any window, which seldom holds the answer."""
PREDICTED_WINDOWS, PREDICTION_COST = 48, 0.3
IMPOSSIBLE = -1e4


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pretrained: str = ""
    """A model's name or folder."""
    epochs: Positive = 4
    learning_rate: Positive = 0.08
    """Divided by the encoder's width: wider encoders need gentler steps."""
    batch_size: Count = 32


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
    def __init__(self, name: str) -> None:
        super().__init__()
        self.encoder, self._tokeniser = load_model(name, attn_implementation="eager"), load_tokeniser(name)
        # The table of pieces is most of a small encoder's size, and little is gained by moving it.
        self.encoder.get_input_embeddings().requires_grad_(False)
        self.answer = nn.Linear(self.encoder.config.hidden_size, 2)
        self._has_types = getattr(self.encoder.config, "type_vocab_size", 1) > 1
        self._length = min(WINDOW_PIECES, getattr(self.encoder.config, "max_position_embeddings", 1 << 20) - 2)
        if torch_loop.best_device().type == "cpu":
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
        arrays = np.zeros((4, len(windows), max(len(window.pieces) for window in windows)), np.int64)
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


class Weights(Struct, frozen=True, dict=True):
    pretrained: str
    tensors: dict[str, np.ndarray]
    """Those that were trained, as float16. The rest come from `pretrained` again."""

    @cached_property
    def network(self) -> Pointer:
        network = Pointer(self.pretrained)
        network.load_state_dict({name: torch.tensor(array) for name, array in self.tensors.items()}, strict=False)
        return network.to(torch_loop.best_device()).eval()


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    assert job.regions
    view, network, random = job.view, Pointer(settings.pretrained), np.random.default_rng(job.seed)
    spans = np.zeros((len(view.counts), 2), np.int64)
    spans[job.train] = view.true_tokens(job.train, job.regions)
    bounds = view.bounds[view.offsets[:-1, None] + spans, [0, 1]]
    job = replace(job, train=job.train[worthwhile(view, job.train, spans[job.train], job.seed)])

    def batch(rows: np.ndarray) -> tuple[Tensor, ...]:
        windows, truths = [], []
        for row, own in zip(rows, network.windows(view, rows), strict=True):
            places = np.vstack([window.places(bounds[row : row + 1]) for window in own]) * spans[row].any()
            merits = random.random(len(own)) + (places > 0).sum(1) * (random.random() > OTHER_WINDOW_SHARE)
            windows.append(own[merits.argmax()])
            truths.append(places[merits.argmax()])
        return torch.from_numpy(np.array(truths)), *network.tensors(windows)

    windows_a_row = np.ceil(view.frame["text"].str.len_chars().to_numpy().clip(1) / CHARACTERS_A_WINDOW).mean()
    schedule = torch_loop.Schedule(
        max(round(settings.batch_size / min(windows_a_row, 4)), 1),
        settings.learning_rate / network.encoder.config.hidden_size,
        settings.epochs,
        weight_decay=0.01,
        half_precision=True,
        rate_scales={"answer": 10.0},
        prediction_cost=PREDICTION_COST * windows_a_row,
        lengths=view.counts,
        own_loss=True,
    )
    torch_loop.train(network, batch, job, schedule)
    trained = {
        name: each.detach().half().cpu().numpy() for name, each in network.named_parameters() if each.requires_grad
    }
    return Fit(Weights(settings.pretrained, trained))


@torch.no_grad()
def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    network, offsets = weights.network, offsets_of(view.counts[rows])
    odds = np.full((offsets[-1], 2), IMPOSSIBLE, np.float32)
    for some in np.split(np.argsort(view.counts[rows], kind="stable"), range(0, len(rows), PREDICTED_WINDOWS)[1:]):
        windows = [(at, each) for at, own in zip(some, network.windows(view, rows[some]), strict=True) for each in own]
        for first in range(0, len(windows), PREDICTED_WINDOWS):
            owners, batch = zip(*windows[first : first + PREDICTED_WINDOWS], strict=True)
            with torch_loop.precision(half_precision=True):
                logits = network.logits(*(each.to(torch_loop.best_device()) for each in network.tensors(list(batch))))
            # Windows compare by how far each prefers a piece to "not here".
            for at, window, own in zip(owners, batch, (logits - logits[:, :1]).cpu().numpy(), strict=True):
                places = window.places(view.bounds[view.offsets[rows[at]] : view.offsets[rows[at] + 1]])
                known = odds[offsets[at] : offsets[at + 1]]
                np.maximum(known, np.where(places > 0, own[places, [0, 1]], IMPOSSIBLE), out=known)
    odds[offsets[:-1]] = 0
    return np.vstack([softmax(own.T).T for own in np.split(odds, offsets[1:-1])]).ravel()
