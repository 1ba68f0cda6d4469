"""A kernel on a frozen encoder's last layer, which looks again, and closer, at the pictures that it is unsure of.

What the last layer says of a picture hardly depends on its size, but it is more often right of a larger one. So this
comes near to encoding every picture large, at a fraction of the cost.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from msgspec import Struct, structs

from medalist.metrics.task import head_slices
from medalist.modalities.pictures.pretrained.encoder import PictureEncoder
from medalist.modalities.pictures.pretrained.photo_view import Photos
from medalist.modalities.pictures.pretrained.photos import vectors_of
from medalist.training import torch_loop
from medalist.training.bounds import Positive, Share
from medalist.training.job import Fit, Job, row_losses
from medalist.training.pretrained import kernel_head
from medalist.training.pretrained.running import encoded
from medalist.training.readout import choose_sharpness, read_heads

LEAST_MARGIN = 1e-6
MOST_MISTAKES = 0.3
"""For each row in doubt. With more, size is not why pictures are mistaken, and none is looked at again."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    share: Share = 0.18
    """Of the rows, those that are looked at again."""
    zoom: Positive = 1.55


class Weights(Struct, frozen=True):
    kernel: kernel_head.Weights
    margin: float
    """A row is in doubt if its best class leads by less."""
    zoom: float


class _Looks(NamedTuple):
    view: Photos
    zoom: float
    encoder: PictureEncoder
    seen: dict[int, np.ndarray]


_latest: _Looks | None = None


def fit(job: Job[Photos], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    first = kernel_head.fit(replace(job, rows_to_predict=0), kernel_head.Settings(last_layer=True))
    if not len(job.valid):
        return Fit(Weights(first.weights, job.chosen.get("margin", LEAST_MARGIN), settings.zoom))
    if np.mean(row_losses(job, job.valid, np.asarray(first.held_out)) > math.log(2)) > MOST_MISTAKES * settings.share:
        return Fit(Weights(first.weights, LEAST_MARGIN, settings.zoom), first.held_out, first.chosen)
    margins = _margins(first.weights.scores(job.view.vectors[job.valid]), job.class_counts)
    weights = Weights(first.weights, max(float(np.quantile(margins, settings.share)), LEAST_MARGIN), settings.zoom)
    predictions = partial(read_heads, _scores(weights, job.view, job.valid), job.class_counts)
    sharpness, held_out = choose_sharpness(job, predictions, kernel_head.USUAL_SHARPNESS)
    weights = structs.replace(weights, kernel=structs.replace(first.weights, sharpness=sharpness))
    return Fit(weights, held_out, first.chosen | {"sharpness": sharpness, "margin": weights.margin})


def predict(weights: Weights, view: Photos, rows: np.ndarray) -> np.ndarray:
    return weights.kernel.predictions(_scores(weights, view, rows))


def _scores(weights: Weights, view: Photos, rows: np.ndarray) -> np.ndarray:
    scores = weights.kernel.scores(view.vectors[rows, : view.last_layer])
    doubtful = np.flatnonzero(_margins(scores, weights.kernel.class_counts) < weights.margin)
    if len(doubtful) and view.files:
        scores[doubtful] = weights.kernel.scores(_closer(view, rows[doubtful], weights.zoom))
    return scores


def _margins(scores: np.ndarray, class_counts: tuple[int, ...]) -> np.ndarray:
    """The least over the heads. A number is never in doubt."""
    ordered = [
        np.sort(scores[:, at], 1) for count, at in zip(class_counts, head_slices(class_counts), strict=True) if count
    ]
    return np.min([np.ones(len(scores)), *(each[:, -1] - each[:, -2] for each in ordered)], axis=0)


def _closer(view: Photos, rows: np.ndarray, zoom: float) -> np.ndarray:
    files, (encoder, seen) = view.files, _encoder(view, zoom)
    size = encoder.size_for(view.size, zoom * math.sqrt(math.prod(view.size)))
    assert files

    def alone(row: int) -> np.ndarray:
        """In a batch, its vector would differ a little with the other rows."""
        return vectors_of(encoder, files.decoded(np.array([row]), size), size)[0].astype(np.float16)

    new = [row for row in rows.tolist() if row not in seen]
    seen |= zip(new, encoded(alone, new, torch.get_num_threads()), strict=True)
    return np.vstack([seen[row] for row in rows.tolist()])


def _encoder(view: Photos, zoom: float) -> tuple[PictureEncoder, dict[int, np.ndarray]]:
    """With the rows that it has looked at, since the units of one view doubt much the same test rows."""
    global _latest
    if not (_latest and _latest.view is view and _latest.zoom == zoom):
        _latest = _Looks(view, zoom, PictureEncoder.frozen(view.model), {})
    return _latest.encoder, _latest.seen
