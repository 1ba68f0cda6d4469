"""Two hidden layers of 1,000 units on the raw pixels."""

import torch
from torch import nn

from medalist.modalities.pictures.models.classic import Classic, Settings, Weights

__all__ = ["Settings", "Weights", "fit", "predict"]

UNITS = 1000


def _network(pixels: int, outputs: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(pixels, UNITS), nn.ReLU(), nn.Dropout(dropout)),
        *(nn.Linear(UNITS, UNITS), nn.ReLU(), nn.Dropout(dropout)),
        nn.Linear(UNITS, outputs),
    )


_MODEL = Classic(lambda view, rows: torch.from_numpy(view.matrix(rows)), _network)
fit, predict = _MODEL.fit, _MODEL.predict
