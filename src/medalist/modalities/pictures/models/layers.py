"""The pieces of the convolutional networks."""

import torch
from torch import Tensor, nn

Pair = tuple[int, int]


def convolution(
    channels: int, width: int, kernel: Pair = (3, 3), stride: Pair = (1, 1), padding: Pair | None = None
) -> nn.Sequential:
    padding = padding or ((kernel[0] - 1) // 2, (kernel[1] - 1) // 2)
    layer = nn.Conv2d(channels, width, kernel, stride, padding, bias=False)
    layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return nn.Sequential(layer, nn.BatchNorm2d(width, momentum=0.2), nn.ReLU(inplace=True))


class Residual(nn.Sequential):
    def forward(self, values: Tensor) -> Tensor:
        return values + super().forward(values)


class MeanPool(nn.Module):
    """The mean over positions, doubled to make up for the spread that averaging takes away."""

    def forward(self, values: Tensor) -> Tensor:
        return values.mean((2, 3)) * 2


class OutputLayer(nn.Linear):
    """Starts at zero. Its inputs are scaled down by their number, so that one learning rate suits any width."""

    def __init__(self, features: int, outputs: int, dropout: float) -> None:
        super().__init__(features, outputs)
        self.dropout = nn.Dropout(dropout)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(self.dropout(features) * (8 / self.in_features**0.5))
