"""The rows that each step of a network's training takes."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from medalist.interrupts import in_background
from medalist.training.job import Job
from medalist.training.stream import Stream, StreamedBlock

SORTED_BATCHES = 24
"""Rows are sorted by length within so many batches, so that the pace is even through an epoch."""
LEAST_STREAMED_REACH = 1.1
"""Train is streamed if the time reaches this many times as far as the rows that are held."""


class Draw(NamedTuple):
    view: Any
    rows: np.ndarray
    targets: np.ndarray
    weight: np.ndarray
    """Both for each row of the view."""
    steps_left: float
    """Until the last epoch ends, with this one."""
    note: Callable[[], None] | None = None
    """To be called once the step is taken."""


def epoch_rows(job: Job[Any]) -> int:
    """The rows that there are to train on, held or on disk."""
    return job.stream.rest.row_count if job.stream else len(job.train)


def draws(
    job: Job[Any], size: int, epochs: float, lengths: np.ndarray | None, reach: float, first: int = 0
) -> Iterator[Draw]:
    """From step `first` on, or from where the stream's tally is.

    `reach` is the number of rows that there is time for, if the network can read a stream.
    """
    reach = min(reach, epochs * (len(job.train) + epoch_rows(job)))
    if job.stream and reach > LEAST_STREAMED_REACH * len(job.train):
        yield from _streamed(job, job.stream, size, epochs, reach)
    most_steps = max(1, math.ceil(epochs * (len(job.train) // size)))
    for step, rows in islice(enumerate(_shuffled_batches(job.train, size, job.seed, lengths)), first, None):
        yield Draw(job.view, rows, job.targets, job.weight, most_steps - step)


def _streamed(job: Job[Any], stream: Stream[Any], size: int, epochs: float, reach: float) -> Iterator[Draw]:
    """Ends only if the files have no rows to give.

    The held rows are mixed in once an epoch, or once in all if the time ends sooner: they have more of the rare
    classes, weighted back, and any rows that are not in train's files.
    """
    tally, blocks, barren = stream.tally, stream.rest.block_count, 0
    held = islice(_shuffled_batches(job.train, size, job.seed, None), tally.held_steps, None)
    held_steps, owed = len(job.train) / min(reach - len(job.train), stream.rest.row_count), 0.0
    heads = [units.head for units in job.units]
    scale, offset = np.array([(units.scale, units.offset) for units in job.units]).T

    def read(place: int) -> Future[StreamedBlock[Any]]:
        number = int(np.random.default_rng([job.seed, place // blocks]).permutation(blocks)[place % blocks])
        return in_background(partial(stream.block, number, job.train))

    first, coming = (tally.block, tally.step), read(tally.block)
    for place in count(first[0]):
        block = coming.result()
        tally.add_block(place, len(block.keys), len(block.train), block.unusable, block.fault)
        if (barren := 0 if len(block.train) else barren + 1) >= blocks:
            return
        rows, steps = np.random.default_rng([job.seed, place]).permutation(block.train), -(-len(block.train) // size)
        targets = ((block.targets[:, heads] - offset) / scale).astype(np.float32)
        for step in range(max(steps, 1)):
            # Any sooner, reading would slow the first steps, by which the pace is judged.
            if step == steps // 2:
                coming = read(place + 1)
            if (place, step) < first or not len(new := rows[step * size : (step + 1) * size]):
                continue
            steps_left = 1 + max((epochs * blocks - place) * steps - step - 1, 0) * (1 + held_steps)
            due, owed = divmod(owed + held_steps, 1)
            for own in islice(held, int(due)):
                note = partial(tally.add_held, stream.held_keys(own))
                yield Draw(job.view, own, job.targets, job.weight, steps_left + 1, note)
            # Every batch is of one size, which a GPU needs to repeat a recorded step.
            filled = np.concatenate([new, np.resize(rows, size - len(new))])
            note = partial(tally.add_streamed, place, step, block.keys[new])
            yield Draw(block.view, filled, targets, block.weight, steps_left, note)


def _shuffled_batches(rows: np.ndarray, size: int, seed: int, lengths: np.ndarray | None) -> Iterator[np.ndarray]:
    random = np.random.default_rng(seed)
    while True:
        epoch = random.permutation(rows)[: len(rows) // size * size]
        if lengths is None:
            yield from epoch.reshape(-1, size)
            continue
        for pool in np.split(epoch, range(size * SORTED_BATCHES, len(epoch), size * SORTED_BATCHES)):
            yield from random.permutation(pool[np.argsort(lengths[pool], kind="stable")].reshape(-1, size))
