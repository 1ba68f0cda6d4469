"""An encoder of several strides under a light decoder, and its loss."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from medalist.errors import InputError
from medalist.training.pretrained.loading import load_model, settings_of

OWN_WIDTHS = (24, 40, 72, 128, 192)
DECODER_WIDTH = 32
PRESENCE_WEIGHT = 0.5
COLOUR_MEAN, COLOUR_SPREAD = 115.0, 58.0
"""Of the photographs that pretrained encoders saw."""


class UNet(nn.Module):
    def __init__(self, pretrained: str, channels: int, heads: int, depth: int, fine: bool) -> None:
        """The encoder halves the picture `depth` times. The decoder comes back to a half if `fine`, else a quarter."""
        super().__init__()
        stages, widths = _pretrained_stages(pretrained, channels) if pretrained else _own_stages(channels)
        self.encoder, widths = nn.ModuleList(stages[:depth]), widths[not fine : depth][::-1]
        self.sides = nn.ModuleList(_layer(width, DECODER_WIDTH, 1)[:-1] for width in widths)
        self.mixers = nn.ModuleList(nn.Sequential(nn.ReLU(), _layer(DECODER_WIDTH, DECODER_WIDTH)) for _ in widths)
        self.overall, self.presence = nn.Linear(2 * widths[0], DECODER_WIDTH), nn.Linear(2 * widths[0], heads)
        self.pixels = nn.Conv2d(DECODER_WIDTH, heads, 1)

    def logits(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Whether each head's mask is not empty, and whether each pixel is in it."""
        levels = [((pictures - COLOUR_MEAN) / COLOUR_SPREAD).contiguous(memory_format=torch.channels_last)]
        for stage in self.encoder:
            levels.append(stage(levels[-1]))
        # A peak is several times a mean.
        summary = torch.cat([levels[-1].mean((2, 3)), levels[-1].amax((2, 3)) / 4], 1)
        drawn = self.overall(summary)[..., None, None]
        for side, mixer, level in zip(self.sides, self.mixers, reversed(levels), strict=False):
            drawn = mixer(side(level) + functional.interpolate(drawn, level.shape[2:]))
        return self.presence(summary).float(), self.pixels(drawn).float()

    def forward(self, pictures: Tensor, truth: Tensor) -> Tensor:
        """Each row's loss."""
        presence, pixels = self.logits(pictures)
        pixels, truth = resized(pixels, truth.shape[2:]).flatten(2), truth.flatten(2)
        present = truth.amax(2) > 0
        losses = functional.binary_cross_entropy_with_logits(pixels, truth, reduction="none").mean(2)
        losses += PRESENCE_WEIGHT * functional.binary_cross_entropy_with_logits(
            presence, present.float(), reduction="none"
        )
        # A mask that is thinner than a pixel here still has its strongest ones.
        inside = truth[present] >= truth[present].amax(1, keepdim=True) / 2
        losses[present] += _lovasz(pixels[present], inside.float())
        return losses.mean(1)


def resized(planes: Tensor, size: tuple[int, ...]) -> Tensor:
    return functional.interpolate(planes, size, mode="bilinear", antialias=planes.shape[2] > 1.5 * size[0])


def _lovasz(logits: Tensor, truth: Tensor) -> Tensor:
    """A convex stand-in for each mask's IoU (Berman et al., "The Lovász-Softmax loss", 2018), with a smooth hinge."""
    errors, order = (1 - logits * (2 * truth - 1)).sort(1, descending=True)
    truth = truth.gather(1, order)
    area = truth.sum(1, keepdim=True)
    missed = 1 - (area - truth.cumsum(1)) / (area + (1 - truth).cumsum(1))
    return ((functional.elu(errors) + 1) * missed.diff(dim=1, prepend=0 * area)).sum(1)


def _layer(given: int, made: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(given, made, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(made), nn.ReLU(inplace=True))


def _own_stages(channels: int) -> tuple[list[nn.Module], list[int]]:
    later = [nn.Sequential(_layer(given, made, 3, 2), _layer(made, made)) for given, made in pairwise(OWN_WIDTHS)]
    return [_layer(channels, OWN_WIDTHS[0], 5, 2), *later], list(OWN_WIDTHS)


def _pretrained_stages(name: str, channels: int) -> tuple[list[nn.Module], list[int]]:
    if settings_of(name).get("model_type") != "resnet":
        raise InputError(
            f"--pretrained: masks need a ResNet, such as microsoft/resnet-50, and {name} is none. Name one."
        )
    model = load_model(name)
    stem, (first, *later) = model.embedder.embedder, model.encoder.stages
    if channels == 1:
        stem.convolution.weight = nn.Parameter(stem.convolution.weight.sum(1, keepdim=True))
    stages = [stem, nn.Sequential(model.embedder.pooler, first), *later]
    return stages, [model.config.embedding_size, *model.config.hidden_sizes]
