"""The classic baseline: word embeddings, averaged over a padded sequence, then one small dense layer."""

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn

from medalist.metrics.task import total_width
from medalist.modalities.text.views.ngrams import Ngrams
from medalist.training import torch_loop
from medalist.training.bounds import Count, Fraction, Positive
from medalist.training.job import CurvePoint, Fit, Job, choose_stage, row_losses
from medalist.training.torch_checkpoints import Memory, Stage


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    words: Count = 20_000
    tokens: Count = 500
    embedding: Count = 16
    units: Count = 24
    dropout: Fraction = 0.1
    batch_size: Count = 128
    learning_rate: Positive = 0.3
    """High, because the average divides every embedding by `tokens`."""
    head_rate: float = 0.003
    """The dense layers' rate, as a multiple of the embeddings'."""
    weight_decay: float = 0.003
    epochs: Count = 12
    patience: int = 3


class Weights(Struct, frozen=True):
    tensors: dict[str, np.ndarray]
    settings: Settings
    class_counts: tuple[int, ...]


class Bag(nn.Module):
    def __init__(self, word_count: int, settings: Settings, width: int) -> None:
        super().__init__()
        self.tokens = settings.tokens
        self.words = nn.EmbeddingBag(word_count, settings.embedding, mode="sum")
        nn.init.uniform_(self.words.weight, -0.05, 0.05)
        self.head = nn.Sequential(
            nn.Linear(settings.embedding, settings.units),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(settings.units, width),
        )

    def forward(self, words: Tensor, offsets: Tensor) -> Tensor:
        # Padding adds zeros to the average, so it need not be there.
        return self.head(self.words(words, offsets) / self.tokens)


def fit(job: Job[Ngrams], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    network, batch = _prepare(job.view, settings, job.class_counts)
    per_epoch = max(len(job.train) // settings.batch_size, 1)
    # An epoch of a few steps learns too little to be judged.
    per_round = max(per_epoch, 50)
    memory = Memory()
    rounds = memory.stages

    def record() -> None:
        tensors = {name: array.copy() for name, array in torch_loop.export_tensors(network).items()}
        predictions, weight = (
            torch_loop.infer(network, batch, job.valid, job.class_counts),
            job.weight[job.valid] + 1e-9,
        )
        loss = float(np.average(row_losses(job, job.valid, predictions), weights=weight)) if len(job.valid) else 0.0
        rounds.append(Stage(memory.steps, tensors, predictions, loss))
        network.train()

    def stop(steps: int) -> bool:
        if steps % per_round:
            return False
        record()
        if not len(job.valid):
            return len(rounds) >= job.chosen.get("rounds", settings.epochs / 2)
        return len(rounds) - int(np.argmin([each.loss for each in rounds])) > settings.patience

    epochs = settings.epochs * per_round / per_epoch
    schedule = torch_loop.Schedule(
        settings.batch_size,
        settings.learning_rate,
        epochs,
        settings.weight_decay,
        0.01,
        rate_scales={"head": settings.head_rate},
    )
    torch_loop.train(network, batch, job, schedule, stop=stop, memory=memory)
    curve = [CurvePoint(each.step, None, each.loss) for each in rounds if len(job.valid)]
    record()
    best, held_out = (
        choose_stage(job, [each.predictions for each in rounds]) if len(job.valid) else (len(rounds) - 1, None)
    )
    return Fit(Weights(rounds[best].tensors, settings, job.class_counts), held_out, {"rounds": best + 1}, curve)


def predict(weights: Weights, view: Ngrams, rows: np.ndarray) -> np.ndarray:
    network, batch = _prepare(view, weights.settings, weights.class_counts)
    torch_loop.import_tensors(network, weights.tensors)
    return torch_loop.infer(network, batch, rows, weights.class_counts)


def _prepare(view: Ngrams, settings: Settings, class_counts: tuple[int, ...]) -> tuple[Bag, torch_loop.Batcher]:
    word_count = min(settings.words, len(view.order))

    def batch(rows: np.ndarray) -> tuple[Tensor, ...]:
        offsets, words = view.sequences(rows, settings.tokens)
        return torch.from_numpy(np.where(words < word_count, words, 0)).long(), torch.from_numpy(offsets[:-1])

    return Bag(word_count, settings, total_width(class_counts)), batch
