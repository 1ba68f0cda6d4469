"""A pretrained timm network: fine-tuned if the time allows a few epochs, else frozen under a linear head."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import timm
import torch
from msgspec import Meta, Struct
from torch import Tensor, nn

from medalist.errors import InputError
from medalist.metrics.task import total_width
from medalist.modalities.pictures import images
from medalist.modalities.pictures.models import augmented
from medalist.modalities.pictures.models.augmented import AugmentedSettings
from medalist.modalities.pictures.models.layers import OutputLayer
from medalist.modalities.pictures.models.pace import Pace
from medalist.modalities.pictures.models.planes import warped_pictures
from medalist.modalities.pictures.models.warps import fixed_warps
from medalist.modalities.pictures.picture_view import PictureView
from medalist.training.bounds import Count, Positive
from medalist.training.job import Fit, Job
from medalist.training.torch_loop import Schedule, export_tensors, import_tensors, infer, start, train

DEFAULT_MODEL = "timm/resnet18.a1_in1k"
SIDES = (64, 96, 128, 160, 224)
FEWEST_TUNING_EPOCHS = 2
WISHED_EPOCHS = 8
HEAD_RATE = 0.01


class Settings(AugmentedSettings, frozen=True):
    model: str = DEFAULT_MODEL
    """A timm name, a repository on the Hugging Face hub, or a folder that holds one."""
    side: Annotated[int, Meta(ge=32)] | None = None
    fine_tune: bool | None = None
    learning_rate: Positive | None = None
    batch_size: Count | None = 32
    epochs: Positive = 30


class Weights(Struct, frozen=True):
    architecture: str
    side: int
    class_counts: tuple[int, ...]
    test_warps: np.ndarray
    tensors: dict[str, np.ndarray]
    """The whole network's, so that a stored run needs no download."""


class Network(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, pretrained: bool, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.encoder = timm.create_model(name, pretrained=pretrained, num_classes=0)
        self.config = self.encoder.pretrained_cfg
        self.register_buffer("mean", torch.tensor(self.config["mean"])[:, None, None])
        self.register_buffer("spread", torch.tensor(self.config["std"])[:, None, None])
        features = getattr(self.encoder, "head_hidden_size", self.encoder.num_features)
        self.norm = nn.LayerNorm(features, elementwise_affine=False)
        self.head = OutputLayer(features, outputs, dropout)

    def features(self, pictures: Tensor) -> Tensor:
        # Broadcasting turns grey into three channels.
        return self.norm(
            self.encoder(((pictures - self.mean) / self.spread).contiguous(memory_format=torch.channels_last))
        )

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
    network = _pretrained(settings.model, total_width(job.class_counts), augmented.dropout(job, settings))
    side, pace = _affordable_side(job, settings, network)
    inputs = _inputs(job.view, side)
    long_enough = pace.rows_to_train(job) > FEWEST_TUNING_EPOCHS * len(job.train)
    if long_enough if settings.fine_tune is None else settings.fine_tune:
        # Networks without batch norm, such as transformers, forget what they knew at a higher rate.
        has_batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
        rate = settings.learning_rate or (1e-3 if has_batch_norm else 5e-5)
        schedule = Schedule(0, HEAD_RATE, 0, weight_decay=0.01, rate_scales={"encoder.": rate / HEAD_RATE})
        test_warps, curve = augmented.train_augmented(job, settings, network, inputs, pace, schedule)
    else:
        _train_head(job, network, inputs, pace)
        test_warps, curve = fixed_warps(1, mirror=False), []
    weights = Weights(network.config["architecture"], side, job.class_counts, test_warps, export_tensors(network))
    return Fit(weights, curve=curve)


def predict(weights: Weights, view: PictureView, rows: np.ndarray) -> np.ndarray:
    if not timm.is_model(weights.architecture):
        raise InputError(f"This timm has no network called {weights.architecture!r}; upgrade it.")
    network = Network(weights.architecture, False, total_width(weights.class_counts))
    import_tensors(network, weights.tensors)
    inputs = _inputs(view, weights.side)
    return augmented.predict_augmented(network, inputs, weights.test_warps, rows, weights.class_counts)


def _inputs(view: PictureView, side: int) -> augmented.Inputs:
    return partial(warped_pictures, view, size=(side, side))


def _pretrained(model: str, outputs: int, dropout: float) -> Network:
    name = f"local-dir:{model}" if Path(model).is_dir() else f"hf-hub:{model}" if "/" in model else model
    try:
        return Network(name, True, outputs, dropout)
    except (OSError, RuntimeError, KeyError, ValueError) as error:
        raise InputError(f"--pretrained {model} did not load as a timm model: {error}") from error


def _affordable_side(job: Job[PictureView], settings: Settings, network: Network) -> tuple[int, Pace]:
    def pace_at(side: int) -> Pace:
        # Timing must not disturb the statistics that batch norm learned.
        statistics = {name: buffer.clone() for name, buffer in network.named_buffers()}
        pace = augmented.pace_of(job, settings, network, _inputs(job.view, side))
        network.load_state_dict(statistics, strict=False)
        return pace

    side = settings.side or (network.config["input_size"][-1] if network.config.get("fixed_input_size") else None)
    if side:
        return side, pace_at(side)
    pace = pace_at(SIDES[0])
    largest = SIDES[0] * math.sqrt(pace.rows_to_train(job) / (WISHED_EPOCHS * len(job.train)))
    if isinstance(job.view, images.View):
        largest = min(largest, 2 * max(job.view.pixels.shape[1:3]))
    side = max((side for side in SIDES if side <= largest), default=SIDES[0])
    return side, pace if side == SIDES[0] else pace_at(side)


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
