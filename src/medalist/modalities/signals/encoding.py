"""The `sound-embeddings` view: each clip through a frozen pretrained encoder, as much of it as the clock allows."""

import math
import time

import numpy as np
import torch
from msgspec import Struct, convert
from torch import Tensor
from torch.nn import functional

from medalist.competition.schema import Rows
from medalist.features.view import Built, Embedding, Source
from medalist.modalities.signals import SOUND_ENCODER
from medalist.modalities.signals.sources.origins import origins
from medalist.modalities.signals.sources.sound import headers, loudest, read_sound
from medalist.storage import spilled_array
from medalist.training.devices import best_device, precision, within_memory
from medalist.training.pretrained.loading import UnusableEncoder, load_model
from medalist.training.pretrained.running import Summary, encoded

RATE = 16_000
FEWEST_SECONDS, MOST_SECONDS = 0.5, 30
MARGIN = 1.2
"""On the usual length of a clip, as an encoder hears the end of a sound best with some silence after it."""
BATCH_SECONDS = 24
SAMPLED_ROWS, TIMED_ROWS, MOST_TIMED_SECONDS = 64, 16, 3
COMPONENTS = 24
"""That the table reads."""
DEPTHS = (0.5, 0.75, 1.0)
"""The layers that are read. Middle ones know more of the voice and the room, and late ones of the words."""
WINDOW, HOP, RANGE = 400, 160, 8
"""Of Whisper's spectrograms, the last in bels."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pretrained: str = SOUND_ENCODER.name


class State(Struct, frozen=True):
    column: str
    model: str
    samples: int
    """How much of each clip is heard, around its loudest point."""
    summary: Summary


View = Embedding


def build(source: Source) -> Built[State, View]:
    deadline = time.perf_counter() + source.seconds
    column = origins(source.schema)[source.position].name
    model = source.stored.model if source.stored else convert(source.settings, Settings).pretrained
    encoder, paths = _Encoder(model), source.rows.main[column].to_list()
    sample = paths[: source.train_count : 1 + source.train_count // SAMPLED_ROWS]
    stored = source.stored
    samples = stored.samples if stored else _affordable(encoder, sample, len(paths), deadline, source.threads)
    vectors, broken = encoder.embed(paths, samples, source.threads)
    state = stored or State(column, model, samples, Summary.of(vectors[: source.known_count], COMPONENTS))
    return Built(state, Embedding(vectors, state.summary.apply(vectors)), broken)


def transform(state: State, rows: Rows) -> View:
    vectors, _ = _Encoder(state.model).embed(rows.main[state.column].to_list(), state.samples, torch.get_num_threads())
    return Embedding(vectors, state.summary.apply(vectors))


def _affordable(encoder: _Encoder, sample: list[str | None], count: int, deadline: float, threads: int) -> int:
    lengths = headers(sample)[:, 1]
    usual = MARGIN * np.quantile(lengths, 0.95) if len(lengths) else 0
    seconds = float(np.clip(usual, FEWEST_SECONDS, MOST_SECONDS))
    if deadline < math.inf:
        timed = min(seconds, MOST_TIMED_SECONDS)
        for _ in range(2):  # The first pass pays for set-up.
            began = time.perf_counter()
            encoder.embed(sample[:TIMED_ROWS], int(timed * RATE), threads)
        pace = (time.perf_counter() - began) / (len(sample[:TIMED_ROWS]) * timed)
        seconds = max(min(seconds, (deadline - time.perf_counter()) / (pace * count)), FEWEST_SECONDS)
    return int(seconds * RATE) // (2 * HOP) * 2 * HOP


class _Encoder:
    """Whisper's, or one that reads the wave as wav2vec2, HuBERT and WavLM do."""

    def __init__(self, name: str) -> None:
        model = load_model(name)
        config, self._is_whisper = model.config, model.config.model_type == "whisper"
        if not self._is_whisper and not hasattr(config, "conv_stride"):
            raise UnusableEncoder(f"{name} is neither a Whisper nor a wav2vec2 model")
        self._model = (model.encoder if self._is_whisper else model).to(best_device())
        self._width = config.hidden_size * (len(DEPTHS) + 1)
        if self._is_whisper:
            from transformers.audio_utils import mel_filter_bank

            filters = mel_filter_bank(1 + WINDOW // 2, config.num_mel_bins, 0, RATE / 2, RATE, "slaney", "slaney")
            self._filters = torch.tensor(filters.T, dtype=torch.float32, device=best_device())

    def embed(self, paths: list[str | None], samples: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The vectors, and which files could not be read."""
        vectors, broken = spilled_array(len(paths), self._width), np.ones(len(paths), np.bool_)
        size = max(min(BATCH_SECONDS * RATE // samples, len(paths) // threads), 1)

        def embed_batch(first: int) -> None:
            sounds = enumerate(map(read_sound, paths[first : first + size]), first)
            if waves := {row: loudest(sound, RATE, samples) for row, sound in sounds if sound}:
                rows = np.array(list(waves))
                parts = within_memory(lambda some: self._pooled([waves[row] for row in some], samples), rows)
                vectors[rows], broken[rows] = np.vstack(parts), False

        list(encoded(embed_batch, range(0, len(paths), size), threads))
        return vectors, broken

    def _pooled(self, waves: list[np.ndarray], samples: int) -> np.ndarray:
        """The mean over each clip's own length in several layers, and the most in the last."""
        device = best_device()
        batch = torch.tensor(np.stack([np.pad(wave, (0, samples - len(wave))) for wave in waves]), device=device)
        layers = self._whisper_layers(batch) if self._is_whisper else self._wave_layers(batch)
        read = [layers[math.ceil(depth * len(layers)) - 1].float() for depth in DEPTHS]
        read = [functional.layer_norm(hidden, hidden.shape[2:]) for hidden in read]
        lengths = torch.tensor([len(wave) / samples for wave in waves], device=device)[:, None, None]
        inside = torch.arange(read[0].shape[1], device=device)[:, None] < lengths * read[0].shape[1]
        means = [(hidden * inside).sum(1) / inside.sum(1) for hidden in read]
        return torch.cat([*means, read[-1].masked_fill(~inside, -math.inf).amax(1)], 1).cpu().numpy()

    def _wave_layers(self, waves: Tensor) -> list[Tensor]:
        with precision(True):
            outputs = self._model(functional.layer_norm(waves, waves.shape[1:]), output_hidden_states=True)
        return list(outputs.hidden_states[1:])

    def _whisper_layers(self, waves: Tensor) -> list[Tensor]:
        """Its own `forward` pads every clip to 30 seconds, which would be nearly all of the work."""
        window, model, layers = torch.hann_window(WINDOW, device=waves.device), self._model, []
        power = torch.stft(waves, WINDOW, HOP, window=window, return_complex=True)[..., :-1].abs().square()
        bels = (self._filters @ power).clamp(min=1e-10).log10()
        bands = torch.maximum(bels, bels.amax((1, 2), keepdim=True) - RANGE) / 4 + 1
        with precision(True):
            hidden = functional.gelu(model.conv2(functional.gelu(model.conv1(bands)))).mT
            hidden = hidden + model.embed_positions.weight[: hidden.shape[1]]
            for layer in model.layers:
                layers.append(hidden := layer(hidden, None))
        return layers
