"""Training on randomly warped pictures, and predicting as the mean over a few fixed warps."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Annotated, Any, Protocol

import numpy as np
from msgspec import Meta, Struct
from torch import Tensor, nn

from medalist.modalities.pictures.models.mirror import mirroring_keeps_targets
from medalist.modalities.pictures.models.warps import fixed_warps, random_warps
from medalist.training.bounds import Count, Fraction, Positive
from medalist.training.devices import on_cpu
from medalist.training.draws import epoch_rows
from medalist.training.job import CurvePoint, Job
from medalist.training.pace import Pace, measure_pace
from medalist.training.torch_loop import Batcher, Schedule, Streaming, infer, train
from medalist.training.torch_optimiser import Muon

MOST_EPOCHS = 300
SCARCE_CLASS_ROWS = 200
PLENTY_OF_ROWS = 200_000
FEWEST_MIRRORED_EPOCHS = 3
PREDICTION_MARGIN = 1.35
PREDICTION_SHARE = 0.06
"""The most time that further views of the test rows may take from training."""


class AugmentedSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """What is None is worked out from the data and the time."""

    dropout: Fraction | None = None
    batch_size: Count | None = None
    epochs: Positive = MOST_EPOCHS
    label_smoothing: Fraction = 0.1
    augment: Annotated[float, Meta(ge=0, le=3)] | None = None
    mirror: bool | None = None
    test_views: Count | None = None


class Inputs(Protocol):
    def __call__(
        self, rows: np.ndarray, warps: np.ndarray, random: np.random.Generator | None, strength: float, /
    ) -> Tensor: ...


def pace_of(job: Job[Any], settings: AugmentedSettings, network: nn.Module, inputs: Inputs) -> Pace:
    return measure_pace(job, network, fixed_batcher(inputs), batch_size(job, settings))


def batch_size(job: Job[Any], settings: AugmentedSettings) -> int:
    largest = 128 * math.isqrt(job.threads) if on_cpu() else 512
    return settings.batch_size or min(max(len(job.train) // 16, 32), largest)


def dropout(job: Job[Any], settings: AugmentedSettings) -> float:
    if settings.dropout is not None:
        return settings.dropout
    return 0.2 if classes_are_scarce(job) else 0.0


def classes_are_scarce(job: Job[Any]) -> bool:
    return len(job.train) < SCARCE_CLASS_ROWS * max(job.class_counts)


def train_augmented(
    job: Job[Any],
    settings: AugmentedSettings,
    network: nn.Module,
    inputs_of: Callable[[Any], Inputs],
    pace: Pace,
    schedule: Schedule | None = None,
    prefetch: bool = False,
) -> tuple[np.ndarray, list[CurvePoint]]:
    """Gives the test warps and the curve. `schedule` sets the rates; by default Muon trains `network.body`.

    `inputs_of` is given the job's view, and those of its stream.
    """
    random = np.random.default_rng(job.seed)
    reach = pace.rows_to_train(job)
    epochs = min(reach / epoch_rows(job), settings.epochs)
    strength = _strength(job, epochs) if settings.augment is None else settings.augment
    has_use = settings.augment != 0 and (epochs > FEWEST_MIRRORED_EPOCHS or not job.view.has_texture(job.train))
    mirror = has_use and mirroring_keeps_targets(job) if settings.mirror is None else settings.mirror
    affordable = int(PREDICTION_SHARE * job.clock.seconds / (pace.predicting * max(job.rows_to_predict, 1)))
    test_warps = fixed_warps(settings.test_views or max(affordable, 1), mirror, min(strength, 1))
    schedule = replace(
        schedule or Schedule(0, 0.01, 0, weight_decay=0.01, warm_up=0.05, muon=Muon("body.", 0.08)),
        batch_size=batch_size(job, settings),
        epochs=settings.epochs,
        label_smoothing=settings.label_smoothing,
        half_precision=True,
        prefetch=prefetch,
        prediction_cost=max(pace.predicting / pace.training, 0.25) * len(test_warps) * PREDICTION_MARGIN,
    )

    def warped(view: Any, rows: np.ndarray) -> tuple[Tensor]:
        return (inputs_of(view)(rows, random_warps(random, len(rows), strength, mirror), random, strength),)

    plain, streaming = fixed_batcher(inputs_of(job.view)), Streaming(warped, reach)
    return test_warps, train(network, partial(warped, job.view), job, schedule, plain, streaming=streaming)


def predict_augmented(
    network: nn.Module,
    inputs: Inputs,
    test_warps: np.ndarray,
    rows: np.ndarray,
    class_counts: tuple[int, ...],
    batch_rows: int = 128,
) -> np.ndarray:
    # Small batches keep a layer's output in the processor's cache.
    size = batch_rows if on_cpu() else 4 * batch_rows
    views = (infer(network, fixed_batcher(inputs, warp), rows, class_counts, True, size) for warp in test_warps)
    return reduce(np.add, views) / len(test_warps)


def fixed_batcher(inputs: Inputs, warp: np.ndarray | None = None) -> Batcher:
    warps = fixed_warps(1, mirror=False) if warp is None else warp[None]
    return lambda rows: (inputs(rows, warps.repeat(len(rows), 0), None, 0.0),)


def _strength(job: Job[Any], epochs: float) -> float:
    """More for each doubling of the epochs. Little where a target is a number, which may be a place or a size."""
    if epochs < 3 and epoch_rows(job) > PLENTY_OF_ROWS:
        # So many rows, each seen so seldom, leave nothing to overfit.
        return 0.0
    strength = min(0.7 + 0.08 * math.log2(1 + epochs), 1.5)
    if job.view.has_texture(job.train):
        # Warping blurs texture, which only many epochs repay.
        strength = min(strength, 0.22 * math.log2(max(epochs / 2, 1)))
    return strength if all(job.class_counts) else strength / 4
