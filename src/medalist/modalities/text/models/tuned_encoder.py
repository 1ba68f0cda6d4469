"""A pretrained encoder, fine-tuned on as much of each text as the clock allows. It reads a pair of texts together."""

import math
from dataclasses import replace

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn

from medalist.metrics.task import total_width
from medalist.modalities.text.views.encoder import FIRST, MOST_TOKENS, PADDING, SECOND, TextEncoder, mean_over
from medalist.modalities.text.views.raw_text import View
from medalist.training import torch_loop
from medalist.training.bounds import Count, Positive
from medalist.training.devices import best_device, on_cpu, precision
from medalist.training.job import Fit, Job
from medalist.training.pace import Pace, measure_pace
from medalist.training.pretrained import tuning
from medalist.training.pretrained.running import encoded

TOKEN_LIMITS = (32, 48, 64, 96, 128, 192, 256, 384, MOST_TOKENS)
WISHED_EPOCHS, LEAST_KEPT_EPOCHS = 1.5, 0.55
"""Texts are cut until there is time for the first, or for that share of what the shortest cut would allow."""
HURRIED_FROZEN_SHARE, RUSHED_FROZEN_SHARE = 0.34, 0.5
"""Of the layers, where the time is short of the settings' epochs, and of one."""
SAMPLED_ROWS = 1000
TIMED_ON_A_CPU, TIMED_ELSEWHERE = (16, 32), (32, 256)
"""Rows and tokens. A GPU takes as long for a small batch as for a full one."""
BATCH_TOKENS, FEWEST_STEPS = 1000, 150
PREDICTED_TOKENS = {"cpu": 1500}
ACCELERATED_TOKENS = 16_000
HEAD_RATE, LIKENESS_RATE = 2e-3, 3e-2


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """What is None is worked out from the data and the time."""

    pretrained: str = ""
    """A model's name or folder."""
    epochs: Positive = 3
    learning_rate: Positive | None = None
    """Divided by the encoder's width: wider encoders need gentler steps."""
    batch_size: Count | None = None
    most_tokens: Count | None = None


class Weights(Struct, frozen=True):
    model: str
    tensors: dict[str, np.ndarray]
    class_counts: tuple[int, ...]
    most_tokens: int = 128
    paired: bool = False


class Tuned(nn.Module):
    def __init__(self, model: str, outputs: int, paired: bool) -> None:
        super().__init__()
        self.encoder, self.paired = TextEncoder(model), paired
        # The table of tokens is most of a small encoder's size, and little is gained by moving it.
        self.encoder.model.get_input_embeddings().requires_grad_(False)
        self.answer = nn.Linear(self.encoder.width * (3 if paired else 1), outputs)
        nn.init.zeros_(self.answer.weight)
        if paired:
            self.likeness = nn.Linear(1, outputs, bias=False)
            nn.init.zeros_(self.likeness.weight)

    def forward(self, ids: Tensor, parts: Tensor) -> Tensor:
        states = self.encoder(ids, parts)
        with precision(half_precision=False):
            if not self.paired:
                return self.answer(mean_over(states, parts != PADDING))
            # A sentence encoder already knows how alike two texts are, and the cosine hands that on from the start.
            left, right = mean_over(states, parts == FIRST), mean_over(states, parts == SECOND)
            cosine = nn.functional.cosine_similarity(left, right)[:, None]
            compared = torch.cat([(left + right) / 2, (left - right).abs(), left * right], 1)
            return self.answer(compared) + self.likeness(4 * (cosine - 0.6))


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    network = Tuned(settings.pretrained, total_width(job.class_counts), job.view.paired)
    tuning.drop_dropout_on_a_cpu(network)
    most_tokens, epochs = _affordable(job, settings, network)
    if epochs < settings.epochs:
        tuning.freeze_below(network.encoder.model, HURRIED_FROZEN_SHARE if epochs > 1 else RUSHED_FROZEN_SHARE)
    rows = np.union1d(job.train, job.valid)
    tokens = network.encoder.tokenise(job.view.texts(rows), most_tokens, network.paired)
    lengths = np.zeros(len(job.targets), np.int64)
    lengths[rows] = tokens.lengths
    size = settings.batch_size or int(
        np.clip(min(BATCH_TOKENS / lengths[rows].mean(), len(rows) / FEWEST_STEPS), 16, 64)
    )
    depth = max(len(tuning.layers_of(network.encoder.model)), 6)
    rate = (settings.learning_rate or 0.2 * math.sqrt(size / 32 / depth)) / network.encoder.width
    schedule = torch_loop.Schedule(
        size,
        rate,
        settings.epochs,
        weight_decay=0.01,
        half_precision=True,
        rate_scales={"answer": HEAD_RATE / rate, "likeness": LIKENESS_RATE / rate},
        prediction_cost=0.58,
        lengths=lengths,
        most_gradient=1.0,
    )
    # A learning curve would cost a good part of the training.
    job = replace(job, score=job.score if epochs > 3 * settings.epochs else None)
    curve = torch_loop.train(network, lambda batch: tokens.batch(rows.searchsorted(batch)), job, schedule)
    weights = Weights(settings.pretrained, tuning.export_tuned(network), job.class_counts, most_tokens, network.paired)
    return Fit(weights, curve=curve)


def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    network = Tuned(weights.model, total_width(weights.class_counts), weights.paired)
    tuning.import_tuned(network, weights.tensors)
    tokens = network.encoder.tokenise(view.texts(rows), weights.most_tokens, weights.paired)
    batches = tokens.batches(PREDICTED_TOKENS.get(best_device().type, ACCELERATED_TOKENS))
    network.to(best_device()).eval()

    def inferred(places: np.ndarray) -> np.ndarray:
        return torch_loop.infer(network, tokens.batch, places, weights.class_counts, True, len(places))

    return np.vstack(list(encoded(inferred, batches, torch.get_num_threads())))[np.concatenate(batches).argsort()]


def _affordable(job: Job[View], settings: Settings, network: Tuned) -> tuple[int, float]:
    """How many tokens of a text to read, and the epochs that the time then allows."""
    texts = job.view.texts(job.train[:: 1 + len(job.train) // SAMPLED_ROWS])
    lengths = network.encoder.tokenise(texts, MOST_TOKENS, network.paired).lengths
    rows, tokens = TIMED_ON_A_CPU if on_cpu() else TIMED_ELSEWHERE
    timed = network.encoder.tokenise(texts[:rows], tokens, network.paired)
    count = len(timed.lengths)
    pace = measure_pace(replace(job, train=np.arange(count)), network, timed.batch, count)

    def epochs(limit: int) -> float:
        stretch = lengths.clip(max=limit).mean() / timed.lengths.max()
        return Pace(pace.training * stretch, pace.predicting * stretch).rows_to_train(job) / len(job.train)

    enough = min(WISHED_EPOCHS, settings.epochs, LEAST_KEPT_EPOCHS * epochs(TOKEN_LIMITS[0]))
    limit = settings.most_tokens or max(
        (each for each in TOKEN_LIMITS if epochs(each) >= enough > 0), default=TOKEN_LIMITS[0]
    )
    return limit, epochs(limit)
