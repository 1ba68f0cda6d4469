"""A pretrained encoder, fine-tuned under a linear head."""

import numpy as np
from msgspec import Struct
from torch import Tensor, nn

from medalist.metrics.task import total_width
from medalist.modalities.text.views.encoder import BATCH_ROWS, Encoder, choose_model
from medalist.modalities.text.views.raw_text import View
from medalist.training import torch_loop
from medalist.training.bounds import Positive
from medalist.training.job import Fit, Job


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pretrained: str = ""
    """A model's name or folder; empty for the default one."""
    epochs: Positive = 3
    learning_rate: Positive = 0.035
    """Divided by the encoder's width: wider encoders need gentler steps."""


class Weights(Struct, frozen=True):
    model: str
    tensors: dict[str, np.ndarray]
    """Those that were trained, as float16. The rest come from `model` again."""
    class_counts: tuple[int, ...]


class Tuned(nn.Module):
    def __init__(self, model: str, width: int) -> None:
        super().__init__()
        self.encoder = Encoder(model)
        # The table of tokens is most of a small encoder's size, and little is gained by moving it.
        self.encoder.model.get_input_embeddings().requires_grad_(False)
        self.answer = nn.Linear(self.encoder.width, width)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.answer(self.encoder(tokens, mask))

    def batcher(self, view: View) -> torch_loop.Batcher:
        return lambda rows: self.encoder.tokenise(view.texts(rows))


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    model = choose_model(settings.pretrained, job.view.english)
    network = Tuned(model, total_width(job.class_counts))
    rate = settings.learning_rate / network.encoder.width
    schedule = torch_loop.Schedule(16, rate, settings.epochs, 0.01, half_precision=True, rate_scales={"answer": 30.0})
    curve = torch_loop.train(network, network.batcher(job.view), job, schedule)
    trained = {name for name, parameter in network.named_parameters() if parameter.requires_grad}
    tensors = {name: array for name, array in torch_loop.export_tensors(network).items() if name in trained}
    halved = {name: array.astype(np.float16) for name, array in tensors.items()}
    return Fit(Weights(model, halved, job.class_counts), curve=curve)


def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    network = Tuned(weights.model, total_width(weights.class_counts))
    torch_loop.import_tensors(network, torch_loop.export_tensors(network) | weights.tensors)
    by_length = np.argsort(view.starts[rows + 1] - view.starts[rows], kind="stable")
    # Full precision, so that a row's answer does not depend on the padding that its batch gives it.
    predictions = torch_loop.infer(
        network, network.batcher(view), rows[by_length], weights.class_counts, batch_size=BATCH_ROWS
    )
    return predictions[by_length.argsort()]
