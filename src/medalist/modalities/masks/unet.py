"""A U-Net, with its pictures sized to the clock."""

import math
from functools import cached_property

import numpy as np
import torch
from msgspec import Struct, structs
from torch import Tensor

from medalist.metrics.regions import Regions
from medalist.modalities.masks.network import UNet, resized
from medalist.modalities.masks.view import View
from medalist.training import torch_loop
from medalist.training.bounds import Count, Positive
from medalist.training.devices import best_device, precision, to_device, within_memory
from medalist.training.job import Fit, Job
from medalist.training.pace import core_seconds

PIXELS_A_CORE_SECOND = 700_000
"""How fast it trains."""
FEWEST_EPOCHS, FEWEST_PICTURES_SEEN = 5, 4000
"""With less training, smaller pictures do better."""
FEWEST_PIXELS, MOST_ENLARGED_PIXELS, DEEP_PIXELS = 64 * 64, 192 * 192, 160 * 160
SIDE_STEP = 16
CROPPED_EPOCHS, SMALLEST_CROP = 10, 0.8
"""Only training this long overfits enough to gain from random crops."""
MOST_LOPSIDED = 0.1
"""A class whose masks lie this much of the width off centre on average, as a left lung's do, has no mirror image."""
ENCODER_RATE = 0.5
PREDICTED_PIXELS = 400_000
PREDICTION_COST = 1.1
"""Nearly twice what it usually is, since a unit that ends late is lost."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pretrained: str = ""
    """A ResNet's name or folder. With none, the encoder is trained from scratch."""
    epochs: Positive = 60
    learning_rate: Positive = 0.0025
    batch_size: Count = 16
    side: Count | None = None
    """The longer side of the pictures that it reads. By default, as large as the time allows."""


class Weights(Struct, frozen=True, dict=True):
    pretrained: str
    channels: int
    heads: int
    size: tuple[int, int]
    fine: bool
    mirrors: bool
    tensors: dict[str, np.ndarray] = {}

    @cached_property
    def network(self) -> UNet:
        depth = 4 + (math.prod(self.size) > DEEP_PIXELS)
        network = UNet(self.pretrained, self.channels, self.heads, depth, self.fine)
        if self.tensors:
            torch_loop.import_tensors(network, self.tensors)
        return network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    view, truth, random = job.view, job.regions, np.random.default_rng(job.seed)
    assert truth
    pixels = PIXELS_A_CORE_SECOND * core_seconds(job)
    size, fine = _sized(view.grid, pixels / max(FEWEST_EPOCHS * len(job.train), FEWEST_PICTURES_SEEN), settings.side)
    weights = Weights(
        settings.pretrained, view.pixels.shape[3], truth.heads, size, fine, _mirrors(view, job.train, truth)
    )
    crops = pixels / math.prod(size) > CROPPED_EPOCHS * len(job.train)
    drawn_size = size if fine else (size[0] // 2, size[1] // 2)

    def batch(rows: np.ndarray) -> tuple[Tensor, ...]:
        pair = [_pictures(view, rows), torch.from_numpy(view.true_planes(rows, truth, view.grid))]
        if crops and random.random() < 0.5:
            kept = np.ceil(random.uniform(SMALLEST_CROP, 1, 2) * view.grid).astype(int)
            top, left = random.integers(view.grid - kept + 1)
            pair = [each[..., top : top + kept[0], left : left + kept[1]] for each in pair]
        if weights.mirrors and random.random() < 0.5:
            pair = [each.flip(-1) for each in pair]
        return resized(pair[0], size), resized(pair[1], drawn_size)

    schedule = torch_loop.Schedule(
        settings.batch_size,
        settings.learning_rate * (1 if settings.pretrained else 2),
        settings.epochs,
        weight_decay=0.01,
        half_precision=True,
        rate_scales={"encoder": ENCODER_RATE} if settings.pretrained else {},
        prediction_cost=PREDICTION_COST,
        own_loss=True,
    )
    torch_loop.train(weights.network, batch, job, schedule)
    return Fit(structs.replace(weights, tensors=torch_loop.export_tensors(weights.network)))


@torch.no_grad()
def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    network, step = weights.network.eval(), 1 + PREDICTED_PIXELS // math.prod(weights.size)

    def fields_of(some: np.ndarray) -> Tensor:
        pictures = to_device(resized(_pictures(view, some), weights.size))
        with precision(half_precision=True):
            presence, pixels = network.logits(pictures)
            if weights.mirrors:
                other_presence, other_pixels = network.logits(pictures.flip(-1))
                presence, pixels = (presence + other_presence) / 2, (pixels + other_pixels.flip(-1)) / 2
        return torch.cat([presence[..., None], resized(pixels, view.grid).flatten(2)], 2).sigmoid().half().cpu()

    batches = (rows[first : first + step] for first in range(0, len(rows), step))
    return torch.cat([part for batch in batches for part in within_memory(fields_of, batch)]).numpy().ravel()


def _pictures(view: View, rows: np.ndarray) -> Tensor:
    return torch.from_numpy(view.pixels[rows]).permute(0, 3, 1, 2).float()


def _sized(grid: tuple[int, int], affordable: float, side: int | None) -> tuple[tuple[int, int], bool]:
    """The size of the network's pictures, and whether time is left for a finer decoder. Small pictures are enlarged."""
    area = math.prod(grid)
    most = max(min(4 * area, MOST_ENLARGED_PIXELS), area, FEWEST_PIXELS)
    scale = side / max(grid) if side else math.sqrt(np.clip(affordable, FEWEST_PIXELS, most) / area)
    height, width = (max(round(length * scale / SIDE_STEP), 2) * SIDE_STEP for length in grid)
    return (height, width), affordable > 2 * height * width


def _mirrors(view: View, rows: np.ndarray, truth: Regions) -> bool:
    places = np.linspace(-0.5, 0.5, 16)
    columns = view.true_planes(rows[:: 1 + len(rows) // 200], truth, (1, len(places)))[:, :, 0]
    present = columns.any(2)
    centres = columns @ places / columns.sum(2).clip(1e-9)
    # Ten more masks in the middle keep a rare class from deciding by chance.
    return bool((np.abs(centres.sum(0)) / (present.sum(0) + 10) < MOST_LOPSIDED).all())
