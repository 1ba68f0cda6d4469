"""The one training loop for every network.

A network maps the tensors of a batch to (rows, total width) logits and numbers. One that is an ensemble in itself
returns (rows, members, total width): each member is trained alone, and their predictions are averaged.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from medalist.metrics.task import head_slices, total_width
from medalist.training.batch_limit import batch_limit
from medalist.training.devices import best_device, has_bfloat16, precision, to_device, within_memory
from medalist.training.job import CurvePoint, Job, curve_point
from medalist.training.torch_optimiser import Muon, Optimiser

Batcher = Callable[[np.ndarray], tuple[Tensor, ...]]
"""From rows of the view to the network's arguments."""

CURVE_POINTS = 8
CURVE_ROWS = 256
PREDICTION_ROWS = 512
RISING_STEPS = 20
PREFETCHED_BATCHES = 2
SORTED_BATCHES = 24
"""Rows are sorted by length within so many batches, so that the pace is even through an epoch."""


@dataclass(frozen=True)
class Schedule:
    """The rate rises, then falls to zero at `epochs` or when the job's clock runs out, whichever is first."""

    batch_size: int
    learning_rate: float
    epochs: float
    weight_decay: float = 0.0
    warm_up: float = 0.1
    decays: bool = True
    """Otherwise the rate stays level after a few steps."""
    label_smoothing: float = 0.0
    half_precision: bool = False
    """Use bfloat16 where the hardware has it."""
    rate_scales: dict[str, float] = field(default_factory=dict)
    """Multipliers of the rate, for the parameters whose names contain the key."""
    prediction_cost: float = 0.4
    """The time to predict a row, as a share of the time to train on one."""
    muon: Muon | None = None
    """Takes the parameters that it names away from AdamW."""
    lengths: np.ndarray | None = None
    """For each row of the view. Rows of like length share a batch, which saves most of the padding."""
    prefetch: bool = False
    """Make the next batches in a thread, as pays where they are read from files."""
    most_gradient: float | None = None
    """A larger gradient is scaled down to this norm."""
    own_loss: bool = False
    """The network is given its truth among the batch's tensors, and returns each row's loss."""


class Team:
    """The processes that train one network together. This one trains alone; a rank on a cluster replaces `team`."""

    size = 1

    def own_rows(self, rows: np.ndarray) -> np.ndarray:
        """This process's part of a batch."""
        return rows

    def average_gradients(self, network: nn.Module) -> None:
        """Leave every process with the same gradients."""

    def agree(self, value: float) -> float:
        """The first process's `value`."""
        return value


team = Team()


def start(job: Job[Any]) -> None:
    """Call before making a network, whose first weights are drawn by chance."""
    torch.manual_seed(job.seed)
    torch.set_num_threads(job.threads)
    if best_device().type == "cuda":
        # TensorFloat-32, for the networks that do not ask for bfloat16.
        torch.set_float32_matmul_precision("high")


def train(
    network: nn.Module,
    batch: Batcher,
    job: Job[Any],
    schedule: Schedule,
    plain_batch: Batcher | None = None,
    stop: Callable[[int], bool] | None = None,
) -> list[CurvePoint]:
    """Train in place. `plain_batch` stands in for a `batch` that augments, when the curve is measured.

    `stop` is given the number of steps done, after each, and ends the training early by returning True.
    """
    device = best_device()
    network.to(device).train()
    optimiser = Optimiser(
        network, schedule.learning_rate, schedule.weight_decay, schedule.rate_scales, schedule.muon, has_bfloat16()
    )
    targets, weight = torch.tensor(job.targets, device=device), torch.tensor(job.weight, device=device).float()
    size = batch_limit.applied_to(min(schedule.batch_size * team.size, len(job.train)))
    most_steps = max(1, math.ceil(schedule.epochs * (len(job.train) // size)))
    curve_rows = sum(min(len(rows), CURVE_ROWS) for rows in (job.train, job.valid)) if job.score else 0
    prediction_steps = schedule.prediction_cost * (job.rows_to_predict + curve_rows) * team.size / size
    curve: list[CurvePoint] = []
    progress, began = 0.0, 0.0
    for step, (rows, tensors) in enumerate(_batches(batch, job, size, schedule)):
        # The first step pays for one-off set-up, so the pace is measured after it.
        now = job.clock.elapsed()
        began = now if step <= 1 else began
        steps_left: float = most_steps - step
        if now > began and (step > 3 or now > job.clock.seconds / 2):
            steps_left = min(steps_left, (job.clock.seconds - now) * (step - 1) / (now - began) - prediction_steps)
        progress += (1 - progress) / max(steps_left, 1)
        with precision(schedule.half_precision):
            outputs = network(*(tensor.to(device) for tensor in tensors))
        if schedule.own_loss:
            loss = (outputs * weight[rows]).mean()
        else:
            loss = _loss(outputs.float(), targets[rows], weight[rows], job, schedule.label_smoothing)
        loss.backward()
        team.average_gradients(network)
        if schedule.most_gradient:
            nn.utils.clip_grad_norm_(network.parameters(), schedule.most_gradient)
        optimiser.step(_rate(progress, schedule.warm_up) if schedule.decays else min((step + 1) / RISING_STEPS, 1))
        if job.score and (progress * CURVE_POINTS >= len(curve) + 1 or steps_left <= 1):
            curve.append(_measure(network, plain_batch or batch, job, step + 1, schedule.half_precision))
            network.train()
        if (stop and team.agree(stop(step + 1))) or steps_left <= 1:
            break
    return curve


def infer(
    network: nn.Module,
    batch: Batcher,
    rows: np.ndarray,
    class_counts: tuple[int, ...],
    half_precision: bool = False,
    batch_size: int = PREDICTION_ROWS,
) -> np.ndarray:
    """Probabilities and numbers for `rows`."""
    network.to(best_device()).eval()

    def predicted(some: np.ndarray) -> np.ndarray:
        with torch.no_grad(), precision(half_precision):
            outputs = _with_members(network(*map(to_device, batch(some)))).float()
        heads = zip(class_counts, (outputs[..., columns] for columns in head_slices(class_counts)), strict=True)
        return torch.cat([(head.softmax(-1) if count else head).mean(1) for count, head in heads], 1).cpu().numpy()

    predictions = np.empty((len(rows), total_width(class_counts)), np.float32)
    for first in range(0, len(rows), batch_size):
        chunk = slice(first, first + batch_size)
        predictions[chunk] = np.vstack(within_memory(predicted, rows[chunk]))
    return predictions


def export_tensors(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in network.state_dict().items()}


def import_tensors(network: nn.Module, tensors: dict[str, np.ndarray]) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})


def _batches(
    batch: Batcher, job: Job[Any], size: int, schedule: Schedule
) -> Iterator[tuple[np.ndarray, tuple[Tensor, ...]]]:
    batches = map(team.own_rows, _shuffled_batches(job.train, size, job.seed, schedule.lengths))
    with ThreadPoolExecutor(1) as pool:
        mapped = partial(pool.map, buffersize=PREFETCHED_BATCHES) if schedule.prefetch else map
        yield from mapped(lambda rows: (rows, batch(rows)), batches)


def _shuffled_batches(rows: np.ndarray, size: int, seed: int, lengths: np.ndarray | None) -> Iterator[np.ndarray]:
    random = np.random.default_rng(seed)
    while True:
        epoch = random.permutation(rows)[: len(rows) // size * size]
        if lengths is None:
            yield from epoch.reshape(-1, size)
            continue
        for pool in np.split(epoch, range(size * SORTED_BATCHES, len(epoch), size * SORTED_BATCHES)):
            yield from random.permutation(pool[np.argsort(lengths[pool], kind="stable")].reshape(-1, size))


def _rate(progress: float, warm_up: float) -> float:
    return max(min(progress / warm_up, (1 - progress) / (1 - warm_up)), 0.01)


def _with_members(outputs: Tensor) -> Tensor:
    return outputs if outputs.ndim == 3 else outputs[:, None]


def _loss(outputs: Tensor, targets: Tensor, weight: Tensor, job: Job[Any], smoothing: float) -> Tensor:
    outputs, known, targets = _with_members(outputs), ~targets.isnan(), targets.nan_to_num()
    losses = []
    for head, columns in enumerate(head_slices(job.class_counts)):
        values, truth = outputs[..., columns], targets[:, head, None].expand(outputs.shape[:2])
        if job.class_counts[head]:
            flat = functional.cross_entropy(
                values.flatten(0, 1), truth.flatten().long(), reduction="none", label_smoothing=smoothing
            )
            losses.append(flat.view_as(truth))
        else:
            gap = values[..., 0] - truth
            losses.append(gap.square() if job.loss == "squared" else gap.abs())
    return (torch.stack(losses) * (known.T * weight)[..., None]).mean()


def _measure(network: nn.Module, batch: Batcher, job: Job[Any], step: int, half_precision: bool) -> CurvePoint:
    samples = [rows[:: math.ceil(len(rows) / CURVE_ROWS)] for rows in (job.train, job.valid)]
    return curve_point(
        job, step, *((rows, infer(network, batch, rows, job.class_counts, half_precision)) for rows in samples)
    )
