"""LeNet: 5x5 convolutions of 20 and 50 filters, each max-pooled, then 500 units, on 28 px."""

import numpy as np
from torch import Tensor, nn

from medalist.modalities.pictures.models.classic import Classic, Settings, Weights
from medalist.modalities.pictures.models.planes import channels_last, resized_pictures
from medalist.modalities.pictures.picture_view import CLASSIC_SIDE, PictureView

__all__ = ["Settings", "Weights", "fit", "predict"]


def _inputs(view: PictureView, rows: np.ndarray) -> Tensor:
    return channels_last(resized_pictures(view, rows, (CLASSIC_SIDE, CLASSIC_SIDE)))


def _network(channels: int, outputs: int, dropout: float) -> nn.Module:
    # Pooling and ReLU commute, and this order does a quarter of the work.
    return nn.Sequential(
        *(nn.Conv2d(channels, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(50 * 4 * 4, 500), nn.ReLU(), nn.Dropout(dropout), nn.Linear(500, outputs)),
    )


_MODEL = Classic(_inputs, _network)
fit, predict = _MODEL.fit, _MODEL.predict
