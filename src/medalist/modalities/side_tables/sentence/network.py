"""A bidirectional LSTM under structured self-attention (Lin et al., 2017)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from medalist.modalities.side_tables.sentence.weights import Settings


class Network(nn.Module):
    def __init__(self, settings: Settings, vocabulary_size: int, field_count: int, outputs: int) -> None:
        super().__init__()
        self.settings, width, half = settings, settings.width, max(settings.width // 2, 1)
        self.token_vectors = nn.Parameter(0.1 * torch.randn(vocabulary_size, width))
        self.field_vectors = nn.Parameter(0.3 * torch.randn(field_count, width))
        # Two plain LSTMs, since a bidirectional one needs packed sequences, which are several times slower on a CPU.
        self.onward, self.backward = (nn.LSTM(width, half, batch_first=True) for _ in range(2))
        self.attend = nn.Sequential(nn.Linear(2 * half, half), nn.Tanh(), nn.Linear(half, settings.heads, bias=False))
        self.hidden = nn.Linear(settings.heads * 2 * half, width)
        self.last = nn.Linear(width, outputs)

    def forward(self, tokens: Tensor, fields: Tensor, lengths: Tensor) -> Tensor:
        states, attention = self.read(tokens, fields, lengths)
        pooled = functional.dropout((attention @ states).flatten(1), self.settings.dropout, self.training)
        return self.last(functional.silu(self.hidden(pooled)))

    def read(self, tokens: Tensor, fields: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """(rows, places, width) states, and (rows, heads, places) attention. Padding affects neither."""
        places = torch.arange(tokens.shape[1], device=tokens.device)
        padding = places >= lengths[:, None]
        mirror = torch.where(padding, places, lengths[:, None] - 1 - places)
        vectors = functional.embedding(tokens, self.token_vectors) + functional.embedding(fields, self.field_vectors)
        if self.training:
            vectors = vectors * (torch.rand_like(vectors[..., :1]) > self.settings.dropout / 2)
        behind = _reordered(self.backward(_reordered(vectors, mirror))[0], mirror)
        states = torch.cat([self.onward(vectors)[0], behind], 2)
        if self.training:
            states = states + self.settings.noise * torch.randn_like(states)
        return states, self.attend(states).masked_fill(padding[..., None], -torch.inf).transpose(1, 2).softmax(2)


def _reordered(vectors: Tensor, order: Tensor) -> Tensor:
    flat = order + order.shape[1] * torch.arange(len(order), device=order.device)[:, None]
    return vectors.flatten(0, 1).index_select(0, flat.flatten()).view_as(vectors)
