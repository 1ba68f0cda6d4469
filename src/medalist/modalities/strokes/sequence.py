"""1-D convolutions along the path of the pen, which see the order, direction and speed of the strokes."""

from functools import partial

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn

from medalist.metrics.task import total_width
from medalist.modalities.pictures.models import augmented
from medalist.modalities.pictures.models.augmented import AugmentedSettings
from medalist.modalities.pictures.models.layers import MeanPool, OutputLayer, Residual, convolution
from medalist.modalities.strokes.paths import Paths, warped_paths
from medalist.modalities.strokes.view import View
from medalist.training.bounds import Count
from medalist.training.draws import epoch_rows
from medalist.training.job import Fit, Job
from medalist.training.torch_loop import export_tensors, import_tensors, start

FEATURES = 16
AIR = 0.3
"""How much the pen's way through the air counts toward the length of its path."""
PROBED_WIDTH = 48
ROWS_AT_PROBED_WIDTH = 150_000


class Settings(AugmentedSettings, frozen=True):
    steps: Count = 96
    width: Count | None = None


class Weights(Struct, frozen=True):
    steps: int
    width: int
    class_counts: tuple[int, ...]
    test_warps: np.ndarray
    tensors: dict[str, np.ndarray]


class Network(nn.Module):
    def __init__(self, width: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(FEATURES, width, (1, 5), (1, 2)))
        for channels, wider in ((width, 2 * width), (2 * width, 3 * width)):
            self.body.append(convolution(channels, wider, (1, 3), (1, 2)))
            self.body.append(Residual(convolution(wider, wider, (1, 3))))
        self.body.extend([convolution(3 * width, 8 * width, (1, 1)), MeanPool()])
        self.head = OutputLayer(8 * width, outputs, dropout)

    def forward(self, steps: Tensor) -> Tensor:
        return self.head(self.body(steps))


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    start(job)
    inputs_of = partial(_inputs, steps=settings.steps)
    inputs, outputs = inputs_of(job.view), total_width(job.class_counts)
    rows = augmented.pace_of(job, settings, Network(PROBED_WIDTH, outputs), inputs).rows_to_train(job)
    growth = (min(rows, settings.epochs * epoch_rows(job)) / ROWS_AT_PROBED_WIDTH) ** 0.25
    width = settings.width or 16 * min(max(round(PROBED_WIDTH * growth / 16), 2), 12)
    network = Network(width, outputs, augmented.dropout(job, settings))
    pace = augmented.pace_of(job, settings, network, inputs)
    test_warps, curve = augmented.train_augmented(job, settings, network, inputs_of, pace)
    weights = Weights(settings.steps, width, job.class_counts, test_warps, export_tensors(network))
    return Fit(weights, curve=curve)


def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    network = Network(weights.width, total_width(weights.class_counts))
    import_tensors(network, weights.tensors)
    inputs = _inputs(view, weights.steps)
    return augmented.predict_augmented(network, inputs, weights.test_warps, rows, weights.class_counts)


def resampled(paths: Paths, steps: int) -> np.ndarray:
    """float32 (drawings, steps, FEATURES): the pen's state at equal steps along each path."""
    if not len(paths.owner):
        return np.zeros((paths.drawing_count, steps, FEATURES), np.float32)
    lengths = np.hypot(*paths.moves.T) * np.where(paths.starts, AIR, 1) + 1e-3
    along, totals = lengths.cumsum(), np.bincount(paths.owner, lengths, paths.drawing_count)[:, None]
    # From a drawing's first point, not from the last of the one before it.
    spans = np.maximum(totals - 1e-3, 0)
    marks = totals.cumsum()[:, None] - spans * np.linspace(1, 0, steps + 1)
    x, y, time, air, lifts = (
        np.interp(marks, along, values).astype(np.float32)
        for values in (*paths.places.T, paths.times, (lengths * paths.starts).cumsum(), paths.starts.cumsum())
    )
    stride = (spans / steps + 1e-4).astype(np.float32)
    dx, dy, in_air = np.diff(x) / stride, np.diff(y) / stride, np.diff(air) / stride
    x, y, down = x[:, 1:], y[:, 1:], 1 - in_air
    delay = np.log1p(np.abs(np.diff(time))) / 4
    features = [x * 2, y * 2, dx * down, dy * down, dx * in_air * AIR, dy * in_air * AIR, in_air * 2, np.diff(lifts)]
    features += [np.cos(3 * x), np.cos(3 * y), np.sin(4 * x), np.sin(4 * y), delay]
    features += [
        (dx * dx - dy * dy) * down**3,
        2 * dx * dy * down**3,
        np.broadcast_to(np.log1p(stride * steps) - 2, x.shape),
    ]
    return np.stack(features, 2) * (totals > 0)[..., None]


def _inputs(view: View, steps: int) -> augmented.Inputs:
    def inputs(rows: np.ndarray, warps: np.ndarray, random: np.random.Generator | None, strength: float) -> Tensor:
        paths = warped_paths(view.drawings.take(rows), warps, random, strength)
        return torch.from_numpy(resampled(paths, steps))[:, None].permute(0, 3, 1, 2)

    return inputs
