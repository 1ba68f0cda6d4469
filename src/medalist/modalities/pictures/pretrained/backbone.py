"""A pretrained picture network: fine-tuned if the time allows a few epochs, else frozen under a linear head."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta, Struct
from torch import Tensor, nn

from medalist.metrics.task import total_width
from medalist.modalities.pictures.models import augmented
from medalist.modalities.pictures.models.augmented import AugmentedSettings
from medalist.modalities.pictures.models.layers import OutputLayer
from medalist.modalities.pictures.models.planes import jittered, warped_pictures
from medalist.modalities.pictures.models.warps import cropped, fixed_warps
from medalist.modalities.pictures.picture_view import LONGEST_SIDE, PictureView, Size
from medalist.modalities.pictures.pretrained.encoder import PictureEncoder
from medalist.training.bounds import Count, Positive
from medalist.training.devices import on_cpu
from medalist.training.job import Fit, Job
from medalist.training.pace import Pace
from medalist.training.pretrained import tuning
from medalist.training.pretrained.loading import UnusableEncoder
from medalist.training.torch_loop import Schedule, infer, start, train

SIDES = (64, 96, 128, 160, 192, 224, 288, 384)
FEWEST_TUNING_EPOCHS = 2
WISHED_EPOCHS = 5
CPU_FROZEN_SHARE = 0.6
"""Of a transformer's layers. Tuning only the upper ones nearly halves the cost of a step."""
HEAD_RATE = 0.01


class Settings(AugmentedSettings, frozen=True):
    model: str = ""
    """A repository on the Hugging Face hub, a timm name, or a folder."""
    side: Annotated[int, Meta(ge=32)] | None = None
    fine_tune: bool | None = None
    learning_rate: Positive | None = None
    batch_size: Count | None = 32
    epochs: Positive = 30


class Weights(Struct, frozen=True):
    side: int
    class_counts: tuple[int, ...]
    test_warps: np.ndarray
    tensors: dict[str, np.ndarray]
    model: str = ""
    size: Size | None = None
    architecture: str = ""
    """Format 2 names a timm network in place of `model`, and holds all its tensors."""


class Network(PictureEncoder):
    def __init__(self, name: str, outputs: int, dropout: float = 0.0, timm_network: Any = None) -> None:
        super().__init__(name, timm_network)
        with torch.no_grad():
            features = self.eval().features(torch.zeros(1, 3, *self.size_for((1, 1), 0))).shape[1]
        self.head = OutputLayer(features, outputs, dropout)

    def features(self, pictures: Tensor) -> Tensor:
        [last] = self.blocks(pictures, depths=(1,))
        return nn.functional.layer_norm(last, last.shape[1:])

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.features(pictures))


class _Features(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: Tensor) -> Tensor:
        return self.network.features(pictures)


def fit(job: Job[PictureView], settings: Settings) -> Fit[Weights]:
    start(job)
    network = Network(settings.model, total_width(job.class_counts), augmented.dropout(job, settings))
    has_batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
    if on_cpu() and not has_batch_norm:
        tuning.freeze_below(network.encoder, CPU_FROZEN_SHARE)
    size, pace = _affordable_size(job, settings, network)
    inputs = _inputs(job.view, size)
    long_enough = pace.rows_to_train(job) > FEWEST_TUNING_EPOCHS * len(job.train)
    if long_enough if settings.fine_tune is None else settings.fine_tune:
        # Networks without batch norm, such as transformers, forget what they knew at a higher rate.
        rate = settings.learning_rate or (1e-3 if has_batch_norm else 3e-5)
        schedule = Schedule(0, HEAD_RATE, 0, 0.01, rate_scales={"encoder.": rate / HEAD_RATE}, most_gradient=1.0)
        lazy = job.view.reads_files(max(size))
        test_warps, curve = augmented.train_augmented(
            job, settings, network, partial(_inputs, size=size), pace, schedule, lazy
        )
    else:
        network.encoder.requires_grad_(False)
        _train_head(job, network, inputs, pace)
        test_warps, curve = fixed_warps(1, mirror=False), []
    tensors = tuning.export_tuned(network)
    return Fit(Weights(max(size), job.class_counts, test_warps, tensors, settings.model, size), curve=curve)


def predict(weights: Weights, view: PictureView, rows: np.ndarray) -> np.ndarray:
    stored = _untrained(weights.architecture) if weights.architecture else None
    network = Network(weights.model, total_width(weights.class_counts), timm_network=stored)
    tuning.import_tuned(network, weights.tensors)
    inputs = _inputs(view, weights.size or (weights.side, weights.side))
    return augmented.predict_augmented(network, inputs, weights.test_warps, rows, weights.class_counts, 32)


def _untrained(architecture: str) -> Any:
    try:
        import timm

        return timm.create_model(architecture, num_classes=0)
    except (ImportError, RuntimeError) as error:
        raise UnusableEncoder(f"This run needs timm's {architecture}. Install the extra `pretrained`.") from error


def _inputs(view: PictureView, size: Size) -> augmented.Inputs:
    def inputs(rows: np.ndarray, warps: np.ndarray, random: np.random.Generator | None, strength: float) -> Tensor:
        if not (random and strength):
            return warped_pictures(view, rows, warps, size=size)
        return jittered(warped_pictures(view, rows, cropped(warps, random, strength), size=size), random, strength)

    return inputs


def _affordable_size(job: Job[PictureView], settings: Settings, network: Network) -> tuple[Size, Pace]:
    height, width = job.view.pictures(np.arange(0), LONGEST_SIDE).shape[1:3]

    def pace_at(side: int) -> Pace:
        # Timing must not disturb the statistics that batch norm learned.
        statistics = {name: buffer.clone() for name, buffer in network.named_buffers()}
        pace = augmented.pace_of(job, settings, network, _inputs(job.view, network.size_for((height, width), side)))
        network.load_state_dict(statistics, strict=False)
        return pace

    side = settings.side or SIDES[0]
    pace, size = pace_at(side), network.size_for((height, width), side)
    if settings.side or network.fixed_size:
        return size, pace
    largest = math.sqrt(math.prod(size) * pace.rows_to_train(job) / (WISHED_EPOCHS * len(job.train)))
    side = max((side for side in SIDES if side <= min(largest, 2 * max(height, width))), default=SIDES[0])
    return network.size_for((height, width), side), pace if side == SIDES[0] else pace_at(side)


def _train_head(job: Job[PictureView], network: Network, inputs: augmented.Inputs, pace: Pace) -> None:
    """On the features of as many training rows as there is time to encode, and so with no learning curve."""
    spare_rows = 0.8 * job.clock.left() / pace.predicting - 1.2 * job.rows_to_predict
    rows = np.random.default_rng(job.seed).permutation(job.train)[: max(int(spare_rows), 32)]
    numbers = (0,) * network.head.in_features
    features = torch.from_numpy(infer(_Features(network), augmented.fixed_batcher(inputs), rows, numbers, True, 64))
    left = max(job.clock.left(), 1e-9)
    on_features = replace(
        job,
        train=np.arange(len(rows)),
        valid=job.valid[:0],
        targets=job.targets[rows],
        weight=job.weight[rows],
        clock=job.clock.part(max(1 - 1.2 * pace.predicting * job.rows_to_predict / left, 0) * 0.9),
        rows_to_predict=0,
        score=None,
    )
    train(network.head, lambda batch: (features[batch],), on_features, Schedule(64, 3 * HEAD_RATE, 40, 0.01))
