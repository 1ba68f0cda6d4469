"""A residual convolutional network on images or ink maps, as large as its time repays."""

import math
from functools import partial
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from torch import Tensor, nn

from medalist.metrics.task import total_width
from medalist.modalities.pictures.models import augmented
from medalist.modalities.pictures.models.augmented import AugmentedSettings
from medalist.modalities.pictures.models.layers import MeanPool, OutputLayer, Residual, convolution
from medalist.modalities.pictures.picture_view import PictureView, Size
from medalist.training.bounds import Count
from medalist.training.draws import epoch_rows
from medalist.training.job import Fit, Job
from medalist.training.torch_loop import export_tensors, import_tensors, start

# Side, width and depth, by rising cost.
LADDER = (
    (24, 16, 1),
    (24, 32, 1),
    (32, 32, 1),
    (32, 48, 1),
    (32, 64, 1),
    (32, 64, 2),
    (48, 64, 2),
    (64, 64, 2),
    (64, 96, 2),
    (128, 96, 2),
    (128, 128, 3),
    (224, 128, 3),
)
PROBED_RUNG = 1
BALANCE = 33.0
"""The multiplications for a row that pay best, as a multiple of the rows that training then passes over."""
LAST_SIDE = 4
LEAST_TEXTURED_SIDE = 32
"""Ink survives a little shrinking, but texture does not."""


class Settings(AugmentedSettings, frozen=True):
    side: Annotated[int, Meta(ge=4)] | None = None
    width: Count | None = None
    depth: Count | None = None


class Shape(Struct, frozen=True):
    size: Size
    channels: int
    width: int
    depth: int
    pooled: bool
    """The head sees the mean over positions, which takes longer to train but fewer rows."""

    def stages(self) -> list[tuple[int, Size]]:
        """The width and size of each stage's output. The last three are 1, 2 and 4 times `width` wide."""
        sizes = [(self.size[0] // self.stride, self.size[1] // self.stride)]
        while len(sizes) < 3 or math.prod(sizes[-1]) > LAST_SIDE**2:
            sizes.append(((sizes[-1][0] + 1) // 2, (sizes[-1][1] + 1) // 2))
        widths = [max(4 * self.width >> level, min(self.width, 32)) for level in reversed(range(len(sizes)))]
        return list(zip(widths, sizes, strict=True))

    @property
    def stride(self) -> int:
        return 2 if math.prod(self.size) > 12**2 else 1

    def multiplications(self) -> int:
        total, channels = 0, self.channels
        for stage, (width, size) in enumerate(self.stages()):
            total += math.prod(size) * width * (4 * channels + 9 * self.depth * width if stage else 16 * channels)
            channels = width
        return total + self.pooled * math.prod(size) * 4 * channels**2


class Weights(Struct, frozen=True):
    shape: Shape
    class_counts: tuple[int, ...]
    test_warps: np.ndarray
    tensors: dict[str, np.ndarray]


class Network(nn.Module):
    def __init__(self, shape: Shape, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        (channels, size), *stages = shape.stages()
        self.body = nn.Sequential(convolution(shape.channels, channels, (shape.stride + 2,) * 2, (shape.stride,) * 2))
        for width, halved in stages:
            # A 2x2 kernel halves the size as well as a 3x3 one, at under half the cost.
            # It must not overhang a single pixel: oneDNN leaves the gradient of a tap that meets only padding unset.
            kernel = (min(size[0], 2), min(size[1], 2))
            self.body.append(convolution(channels, width, kernel, kernel, (size[0] % kernel[0], size[1] % kernel[1])))
            self.body.extend(Residual(convolution(width, width)) for _ in range(shape.depth))
            channels, size = width, halved
        if shape.pooled:
            self.body.extend([convolution(channels, 4 * channels, (1, 1)), MeanPool()])
        self.head = OutputLayer(channels * (4 if shape.pooled else math.prod(size)), outputs, dropout)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.body(pictures).movedim(1, -1).flatten(1))


def fit(job: Job[PictureView], settings: Settings) -> Fit[Weights]:
    start(job)
    shape = affordable_shape(job, settings)
    network = Network(shape, total_width(job.class_counts), augmented.dropout(job, settings))
    inputs_of = partial(_inputs, size=shape.size)
    pace = augmented.pace_of(job, settings, network, inputs_of(job.view))
    test_warps, curve = augmented.train_augmented(
        job, settings, network, inputs_of, pace, prefetch=job.view.reads_files(max(shape.size))
    )
    return Fit(Weights(shape, job.class_counts, test_warps, export_tensors(network)), curve=curve)


def predict(weights: Weights, view: PictureView, rows: np.ndarray) -> np.ndarray:
    network = Network(weights.shape, total_width(weights.class_counts))
    import_tensors(network, weights.tensors)
    inputs = _inputs(view, weights.shape.size)
    return augmented.predict_augmented(network, inputs, weights.test_warps, rows, weights.class_counts)


def _inputs(view: PictureView, size: Size) -> augmented.Inputs:
    return partial(view.reader().planes, size=size)


def affordable_shape(job: Job[PictureView], settings: Settings) -> Shape:
    channels, pooled = job.view.reader().channels, augmented.classes_are_scarce(job)
    least_side = LEAST_TEXTURED_SIDE if job.view.has_texture(job.train) else 0
    shapes = [
        Shape(
            job.view.size_within(settings.side or max(side, least_side)),
            channels,
            settings.width or width,
            settings.depth or depth,
            pooled,
        )
        for side, width, depth in LADDER
    ]
    probed = shapes[PROBED_RUNG]
    network = Network(probed, total_width(job.class_counts))
    pace = augmented.pace_of(job, settings, network, _inputs(job.view, probed.size))
    work = pace.rows_to_train(job) * probed.multiplications()
    # However long the clock, a run ends at its epochs, and a larger network has no more data to learn from.
    best = min(math.sqrt(BALANCE * work), BALANCE * settings.epochs * epoch_rows(job) * 2)
    return min(shapes, key=lambda shape: abs(math.log(shape.multiplications() / max(best, 1))))
