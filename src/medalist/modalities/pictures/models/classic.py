"""What the two textbook networks share: raw pixels, no augmentation, Adam."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec import Struct
from torch import Tensor, nn

from medalist.metrics.task import total_width
from medalist.modalities.pictures.picture_view import PictureView
from medalist.training.bounds import Count, Fraction, Positive
from medalist.training.job import Fit, Job
from medalist.training.torch_loop import Schedule, export_tensors, import_tensors, infer, start, train


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    dropout: Fraction = 0.2
    batch_size: Count = 128
    epochs: Positive = 40
    learning_rate: Positive = 0.001


class Weights(Struct, frozen=True):
    channels: int
    class_counts: tuple[int, ...]
    tensors: dict[str, np.ndarray]


@dataclass(frozen=True)
class Classic:
    inputs: Callable[[PictureView, np.ndarray], Tensor]
    network: Callable[[int, int, float], nn.Module]
    """From the size of the inputs' second axis, the number of outputs and the dropout."""

    def fit(self, job: Job[PictureView], settings: Settings) -> Fit[Weights]:
        start(job)
        channels = self.inputs(job.view, job.train[:1]).shape[1]
        network = self.network(channels, total_width(job.class_counts), settings.dropout)
        schedule = Schedule(
            settings.batch_size, settings.learning_rate, settings.epochs, half_precision=True, prediction_cost=0.6
        )
        curve = train(network, lambda rows: (self.inputs(job.view, rows),), job, schedule)
        return Fit(Weights(channels, job.class_counts, export_tensors(network)), curve=curve)

    def predict(self, weights: Weights, view: PictureView, rows: np.ndarray) -> np.ndarray:
        network = self.network(weights.channels, total_width(weights.class_counts), 0.0)
        import_tensors(network, weights.tensors)
        return infer(network, lambda batch: (self.inputs(view, batch),), rows, weights.class_counts, True, 128)
