"""The one training loop for every network.

A network maps the tensors of a batch to (rows, total width) logits and numbers. One that is an ensemble in itself
returns (rows, members, total width): each member is trained alone, and their predictions are averaged.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from medalist.metrics.task import head_slices, total_width
from medalist.training.batch_limit import batch_limit
from medalist.training.devices import best_device, has_bfloat16, precision, to_device, within_memory
from medalist.training.draws import Draw, draws
from medalist.training.job import CurvePoint, Job, curve_point
from medalist.training.torch_checkpoints import Memory, Training
from medalist.training.torch_optimiser import Muon, Optimiser

Batcher = Callable[[np.ndarray], tuple[Tensor, ...]]
"""From rows of the view to the network's arguments."""

CURVE_POINTS = 8
CURVE_ROWS = 256
PREDICTION_ROWS = 512
RISING_STEPS = 20
PREFETCHED_BATCHES = 2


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


class Streaming(NamedTuple):
    """What a network must say to train on its job's stream."""

    batch: Callable[[Any, np.ndarray], tuple[Tensor, ...]]
    """A `Batcher` that is given the view too."""
    reach: float
    """The rows that there is time to train on."""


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

    def all_say(self, truth: bool) -> bool:
        return truth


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
    memory: Memory | None = None,
    streaming: Streaming | None = None,
) -> list[CurvePoint]:
    """Train in place. `plain_batch` stands in for a `batch` that augments, when the curve is measured.

    `stop` is given the number of steps done, after each, and ends the training early by returning True. What it keeps
    between steps belongs in `memory`, which checkpoints hold.
    """
    device = best_device()
    network.to(device).train()
    optimiser = Optimiser(
        network, schedule.learning_rate, schedule.weight_decay, schedule.rate_scales, schedule.muon, has_bfloat16()
    )
    size = batch_limit.applied_to(min(schedule.batch_size * team.size, len(job.train)))
    curve_rows = sum(min(len(rows), CURVE_ROWS) for rows in (job.train, job.valid)) if job.score else 0
    prediction_steps = schedule.prediction_cost * (job.rows_to_predict + curve_rows) * team.size / size
    memory = memory or Memory()
    memory.tally = job.stream.tally if job.stream else None
    memory.tensors.extend([*optimiser.tensors, *network.buffers()])
    resumed = job.checkpoints.begin(Training)
    first, progress, curve = memory.restore(resumed.state) if resumed else (0, 0.0, [])
    began = 0.0

    def state() -> Training:
        return memory.saved(progress, curve)

    batches = () if resumed and resumed.finished else _batches(batch, job, size, schedule, first, streaming)
    for step, (draw, tensors) in enumerate(batches, first):
        # The first step pays for one-off set-up, so the pace is measured after it.
        now, timed = job.clock.elapsed(), step - first - 1
        began = now if timed <= 0 else began
        steps_left = draw.steps_left
        if now > began and (timed > 2 or now > job.clock.seconds / 2):
            steps_left = min(steps_left, (job.clock.seconds - now) * timed / (now - began) - prediction_steps)
        progress += (1 - progress) / max(steps_left, 1)
        targets, weight, *arguments = (tensor.to(device) for tensor in tensors)
        with precision(schedule.half_precision):
            outputs = network(*arguments)
        if schedule.own_loss:
            loss = (outputs * weight).mean()
        else:
            loss = _loss(outputs.float(), targets, weight, job, schedule.label_smoothing)
        loss.backward()
        team.average_gradients(network)
        if schedule.most_gradient:
            nn.utils.clip_grad_norm_(network.parameters(), schedule.most_gradient)
        optimiser.step(_rate(progress, schedule.warm_up) if schedule.decays else min((step + 1) / RISING_STEPS, 1))
        if draw.note:
            draw.note()
        memory.steps = step + 1
        if job.score and (progress * CURVE_POINTS >= len(curve) + 1 or steps_left <= 1):
            curve.append(_measure(network, plain_batch or batch, job, step + 1, schedule.half_precision))
            network.train()
        if (stop and team.agree(stop(step + 1))) or steps_left <= 1:
            break
        job.checkpoints.offer(state)
    job.checkpoints.end(state)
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
    batch: Batcher, job: Job[Any], size: int, schedule: Schedule, first: int, streaming: Streaming | None
) -> Iterator[tuple[Draw, tuple[Tensor, ...]]]:
    """Each step's draw, with its targets, its weights and the network's arguments."""

    def made(draw: Draw) -> tuple[Draw, tuple[Tensor, ...]]:
        rows = team.own_rows(draw.rows)
        arguments = streaming.batch(draw.view, rows) if streaming else batch(rows)
        return draw, (torch.from_numpy(draw.targets[rows]), torch.from_numpy(draw.weight[rows]).float(), *arguments)

    with ThreadPoolExecutor(1) as pool:
        mapped = partial(pool.map, buffersize=PREFETCHED_BATCHES) if schedule.prefetch else map
        yield from mapped(
            made, draws(job, size, schedule.epochs, schedule.lengths, streaming.reach if streaming else 0, first)
        )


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
