"""Histograms of oriented gradients (HOG)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from medalist.modalities.pictures.models.warps import fixed_warps
from medalist.modalities.pictures.picture_view import PictureView

BATCH_ROWS = 256


def histograms(view: PictureView, rows: np.ndarray, mirrored: bool = False) -> Tensor:
    """(rows, features) on the CPU, each row of length 1 unless its picture is blank."""
    warp = fixed_warps(2, mirror=True)[int(mirrored)][None]
    batches = [rows[first : first + BATCH_ROWS] for first in range(0, len(rows), BATCH_ROWS)]
    return torch.cat([_histograms(view, batch, warp.repeat(len(batch), 0)).cpu() for batch in batches])


def _histograms(view: PictureView, rows: np.ndarray, warps: np.ndarray) -> Tensor:
    cells = view.reader().cells(rows, warps)
    return functional.normalize(cells.abs().sqrt().copysign(cells).flatten(1))
