"""Fits any family to any task: standardises numbers, and gives a family one head at a time where it needs that."""

from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
from msgspec import Struct, structs

from medalist.metrics.task import head_slices, known_rows, total_width
from medalist.storage import CHUNK_CELLS, row_chunks, spilled_array
from medalist.training.family import Family
from medalist.training.fields import fit_field, predict_field
from medalist.training.job import Fit, Job, NothingToLearn

CHUNK_ROWS = 50_000
NESTED_MODELS = 3


class Piece[WeightsT](Struct, frozen=True):
    """Predicts some adjacent heads as `weights' output * scale + offset`."""

    weights: WeightsT | None
    """None where there was nothing to learn, and `offset` is the whole prediction."""
    scale: np.ndarray
    offset: np.ndarray


Model = list[Piece[Any]]
"""A piece for each block of heads. A unit keeps a list of models, and predicts their mean."""


def fit_model(family: Family, job: Job[Any], settings: Any) -> Fit[list[Model]]:
    """`job.targets` are not yet standardised, and the held-out predictions come back in their units."""
    if family.regions:
        fit = fit_field(family, job, settings)
        return replace(fit, weights=[[Piece(fit.weights, np.empty(0), np.empty(0))]])
    blocks = _blocks(family, job)
    pieces, held_out, fits = [], [], []
    chosen: dict[str, float] = {}
    for done, block in enumerate(blocks):
        prefix = f"{block[0]}:"
        known = ~np.isnan(job.targets[:, block]).all(1)
        scored = known[job.valid]
        part = replace(
            job,
            train=job.train[known[job.train]],
            valid=job.valid[scored],
            targets=job.targets[:, block],
            class_counts=tuple(job.class_counts[head] for head in block),
            units=job.units[block[0] : block[-1] + 1],
            clock=job.clock.part(1 / (len(blocks) - done)),
            score=None if done or not scored.any() else job.score,
            chosen={name.removeprefix(prefix): value for name, value in job.chosen.items() if name.startswith(prefix)},
        )
        piece, fit = _fit_piece(family, part, settings)
        pieces.append(piece)
        held_out.append(_held_out(family, piece, fit.held_out, job, scored))
        chosen |= {prefix + name: float(value) for name, value in fit.chosen.items()}
        fits.append(fit)
    sources = {source for fit in fits for source in fit.importance}
    importance = {source: float(np.mean([fit.importance.get(source, 0) for fit in fits])) for source in sorted(sources)}
    predictions = held_out[0] if len(held_out) == 1 else np.hstack(held_out)
    return Fit([pieces], predictions.astype(np.float32, copy=False), chosen, fits[0].curve, importance)


def fit_nested(family: Family, job: Job[Any], settings: Any) -> tuple[Fit[list[Model]], np.ndarray]:
    """Fit a model without each of several parts of `job.train`. None sees `job.valid`, even to choose a stage.

    Also gives a prediction for every row of `job.train` and `job.valid` by models that never saw it, which another
    model of the same fold can safely read as a feature.
    """
    unseen = np.zeros((len(job.targets), total_width(job.class_counts)), np.float32)
    fits, splits = [], list(job.known.splits(NESTED_MODELS))
    for done, (train, valid) in enumerate(splits):
        inner = replace(job, train=train, valid=valid, chosen={}, clock=job.clock.part(0.95 / (len(splits) - done)))
        fits.append(fit_model(family, replace(inner, rows_to_predict=len(valid)), settings))
        unseen[valid] = fits[-1].held_out
    models = [model for fit in fits for model in fit.weights]
    unseen[job.valid] = predict_models(family, models, job.view, job.valid)
    return replace(fits[0], weights=models, held_out=unseen[job.valid]), unseen


def predict_models(family: Family, models: list[Model], view: Any, rows: np.ndarray) -> np.ndarray:
    if family.regions:
        return predict_field(family, models[0][0].weights, view, rows)
    width = sum(len(piece.scale) for piece in models[0])
    predictions = spilled_array(len(rows), width)
    for chunk in row_chunks(len(rows), max(width, CHUNK_CELLS // CHUNK_ROWS)) if len(rows) else ():
        outputs = [np.hstack([_predict_piece(family, piece, view, rows[chunk]) for piece in each]) for each in models]
        predictions[chunk] = np.mean(outputs, axis=0)
    return predictions


def _blocks(family: Family, job: Job[Any]) -> list[list[int]]:
    """The heads that are learned together. They are adjacent and, unless the family masks, blank in the same rows."""
    heads = range(len(job.class_counts))
    if not family.joint:
        return [[head] for head in heads]
    if family.masks_blanks:
        return [list(heads)]
    return [list(block) for _, block in groupby(heads, lambda head: np.isnan(job.targets[:, head]).tobytes())]


def _held_out(
    family: Family, piece: Piece[Any], honest: np.ndarray | None, job: Job[Any], scored: np.ndarray
) -> np.ndarray:
    """For all of `job.valid`. `honest` covers the `scored` rows, which have the piece's targets."""
    if honest is None:
        return predict_models(family, [[piece]], job.view, job.valid)
    # Probabilities need no scaling, and those of many classes are too large to copy.
    if (piece.scale != 1).any() or piece.offset.any():
        honest = honest * piece.scale + piece.offset
    if scored.all():
        return honest
    predictions = np.empty((len(scored), len(piece.scale)), np.float32)
    predictions[scored], predictions[~scored] = honest, predict_models(family, [[piece]], job.view, job.valid[~scored])
    return predictions


def _predict_piece(family: Family, piece: Piece[Any], view: Any, rows: np.ndarray) -> np.ndarray:
    outputs = np.zeros((len(rows), len(piece.scale)), np.float32)
    if piece.weights is not None:
        outputs[:] = family.load().predict(piece.weights, view, rows)
    return outputs * piece.scale + piece.offset


def _fit_piece(family: Family, job: Job[Any], settings: Any) -> tuple[Piece[Any], Fit[Any]]:
    slices, targets = head_slices(job.class_counts), job.targets.astype(np.float64)
    seen = [truth[known_rows(truth)] for truth in targets[job.train].T]
    scale, offset = np.ones(slices[-1].stop, np.float32), np.zeros(slices[-1].stop, np.float32)
    targets = targets if family.masks_blanks else np.nan_to_num(targets)
    for head, (truth, columns) in enumerate(zip(seen, slices, strict=True)):
        if not job.class_counts[head] and len(truth):
            scale[columns], offset[columns] = truth.std() or 1, truth.mean()
            targets[:, head] = (targets[:, head] - offset[columns]) / scale[columns]
    units = (
        structs.replace(each, scale=float(scale[columns.start]), offset=float(offset[columns.start]))
        for each, columns in zip(job.units, slices, strict=False)
    )
    job = replace(job, units=tuple(units))
    if score := job.score:
        job = replace(job, score=lambda rows, predictions: score(rows, predictions * scale + offset))
    if any((truth != truth[:1]).any() for truth in seen):
        with suppress(NothingToLearn):
            fit = family.load().fit(replace(job, targets=targets.astype(np.float32)), settings)
            return Piece(fit.weights, scale, offset), fit
    for truth, classes, columns in zip(seen, job.class_counts, slices, strict=True):
        if classes:
            counts = np.bincount(truth.astype(np.int64), minlength=classes) if len(truth) else np.ones(classes)
            offset[columns] = counts / counts.sum()
    return Piece(None, scale, offset), Fit(None)
