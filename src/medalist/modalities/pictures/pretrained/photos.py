"""The `photos` view: each picture through a frozen pretrained encoder, once, as large as the clock allows."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import polars as pl
import torch
from msgspec import Meta, Struct, convert, structs
from torch.nn import functional

from medalist.competition.schema import Rows
from medalist.errors import MedalistError
from medalist.features.view import Built, Source
from medalist.modalities.pictures import images
from medalist.modalities.pictures.picture_view import Size
from medalist.modalities.pictures.pretrained.encoder import PictureEncoder
from medalist.modalities.pictures.pretrained.photo_view import Photos
from medalist.storage import spilled_array
from medalist.training.devices import best_device, on_cpu, to_device, within_memory
from medalist.training.pretrained.running import Summary, encoded

SMALLEST_SIDE, USUAL_SIDE, LARGEST_SIDE = 70, 224, 448
"""Past the usual side, a picture is enlarged to no more than its own."""
TIMED_SIDE, TIMED_BATCHES = 126, 3
BATCH_PIXELS = {"cpu": 130_000}
ACCELERATED_BATCH_PIXELS = 3_000_000
CHECKED_SHARE, MOST_LATENESS = 0.08, 1.25
"""If the pace over that share of the pictures would end so late, they are begun again smaller."""
SHORT_SECONDS = 3
COMPONENTS = 48
THUMBNAIL_SIDE, THUMBNAIL_BYTES = 100, 100_000_000


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pretrained: str = ""
    side: Annotated[int, Meta(ge=SMALLEST_SIDE)] | None = None
    """Of a square with as many pixels as the encoder is given. By default, what the time allows."""


class State(Struct, frozen=True):
    pictures: images.State
    model: str
    size: Size
    summary: Summary | None = None


View = Photos


class _Encoded(NamedTuple):
    blocks: list[np.ndarray]
    pixels: np.ndarray
    broken: np.ndarray


class _Late(Exception):
    pass


def build(source: Source) -> Built[State, View]:
    deadline, settings = time.perf_counter() + source.seconds, convert(source.settings, Settings)
    state = source.stored or State(images.state_of(source), settings.pretrained, (0, 0))
    encoder, shape = PictureEncoder.frozen(state.model), state.pictures.full_size or state.pictures.shape[:2]
    if source.stored or settings.side:
        deadline, size = math.inf, state.size if source.stored else encoder.size_for(shape, settings.side or 0)
    else:
        timed = structs.replace(state, size=encoder.size_for(shape, TIMED_SIDE))
        size = _affordable(encoder, timed, _seconds_a_row(encoder, timed, source), source, deadline)
    state = structs.replace(state, size=size)
    try:
        view, broken = _view(encoder, state, source.rows, source.threads, deadline)
    except _Late as late:
        state = structs.replace(state, size=_affordable(encoder, state, late.args[0], source, deadline))
        view, broken = _view(encoder, state, source.rows, source.threads)
    known = slice(source.known_count)
    summary = state.summary or Summary.of(view.vectors[known], COMPONENTS)
    return Built(structs.replace(state, summary=summary), _summarised(view, summary), broken)


def transform(state: State, rows: Rows) -> View:
    assert state.summary
    return _summarised(
        _view(PictureEncoder.frozen(state.model), state, rows, torch.get_num_threads())[0], state.summary
    )


def vectors_of(encoder: PictureEncoder, pixels: np.ndarray, size: Size) -> list[np.ndarray]:
    """For each depth, from uint8 (rows, height, width, channels)."""

    def blocks_of(some: np.ndarray) -> list[np.ndarray]:
        pictures = to_device(torch.from_numpy(some)).permute(0, 3, 1, 2) / 255
        if pictures.shape[2:] != size:
            pictures = functional.interpolate(pictures, size, mode="bilinear", antialias=True)
        return [block.cpu().numpy() for block in encoder.blocks(pictures)]

    return list(map(np.vstack, zip(*within_memory(blocks_of, pixels), strict=True)))


def _summarised(view: View, summary: Summary) -> View:
    return structs.replace(view, summary=summary.apply(view.vectors))


def _view(
    encoder: PictureEncoder, state: State, rows: Rows, threads: int, deadline: float = math.inf
) -> tuple[View, np.ndarray]:
    count, began, done = len(rows.main), time.perf_counter(), 0
    broken, vectors, last_layer, thumbnails = np.zeros(count, np.bool_), None, 0, []
    step = math.ceil(
        max(max(state.size) / THUMBNAIL_SIDE, math.sqrt(3 * count * math.prod(state.size) / THUMBNAIL_BYTES))
    )
    for blocks, pixels, unreadable in _batches(encoder, state, rows, threads):
        if vectors is None:
            vectors, last_layer = spilled_array(count, np.hstack(blocks).shape[1], np.float16), blocks[0].shape[1]
        batch = slice(done, done := done + len(unreadable))
        vectors[batch], broken[batch] = np.hstack(blocks), unreadable
        thumbnails.append(pixels[:, ::step, ::step].copy() if state.pictures.from_files else pixels)
        if batch.start < max(CHECKED_SHARE * count, 4 * threads * len(unreadable)) <= done < count / 2:
            pace = (time.perf_counter() - began) / done
            if pace * count > MOST_LATENESS * (deadline - began):
                raise _Late(pace)
    assert vectors is not None
    files = images.Files.of(state.pictures, rows, broken) if state.pictures.from_files else None
    shown = np.concatenate(thumbnails)
    return View(
        vectors, last_layer=last_layer, model=state.model, size=state.size, files=files, thumbnails=shown
    ), broken


def _batches(encoder: PictureEncoder, state: State, rows: Rows, threads: int) -> Iterator[_Encoded]:
    frames = rows.main[state.pictures.column].to_frame().iter_slices(_batch_rows(state.size))
    return encoded(partial(_encode, encoder, state), list(frames), threads)


def _encode(encoder: PictureEncoder, state: State, frame: pl.DataFrame) -> _Encoded:
    if state.pictures.from_files:
        pixels, broken = state.pictures.decoded(frame.to_series().to_list(), state.size)
    else:
        pixels, broken = images.transform(state.pictures, Rows(frame)).pixels, frame.to_series().is_null().to_numpy()
    return _Encoded(vectors_of(encoder, pixels, state.size), pixels, broken)


def _batch_rows(size: Size) -> int:
    return max(BATCH_PIXELS.get(best_device().type, ACCELERATED_BATCH_PIXELS) // math.prod(size), 1)


def _seconds_a_row(encoder: PictureEncoder, state: State, source: Source) -> float:
    """On a CPU, by one thread's share of the processor's time: units that are about to end may still use the cores."""
    rows = _batch_rows(state.size)
    clock, threads = (time.process_time, 1) if on_cpu() else (time.perf_counter, source.threads)
    sample = Rows(source.rows.main.head(TIMED_BATCHES * threads * rows))
    # The first turn pays for set-up.
    readings = [clock() for _ in _batches(encoder, state, sample, threads)][threads - 1 :]
    if len(readings) < TIMED_BATCHES:
        return 0
    return (readings[-1] - readings[0]) / (len(readings) - 1) / rows * threads / source.threads


def _affordable(encoder: PictureEncoder, timed: State, seconds_a_row: float, source: Source, deadline: float) -> Size:
    shape, left = timed.pictures.full_size or timed.pictures.shape[:2], deadline - time.perf_counter()
    largest = np.clip(math.sqrt(math.prod(shape)), USUAL_SIDE, LARGEST_SIDE)
    sizes = [encoder.size_for(shape, side) for side in np.arange(SMALLEST_SIDE, largest + 1, 7)]

    def seconds(size: Size) -> float:
        # Attention makes the cost grow a little faster than the pixels.
        return seconds_a_row * len(source.rows.main) * (math.prod(size) / math.prod(timed.size)) ** 1.1

    if seconds(sizes[0]) > max(MOST_LATENESS * left, SHORT_SECONDS):
        raise MedalistError(f"{timed.model} would take {seconds(sizes[0]):,.0f} s. Give a larger --time")
    return max((size for size in sizes if seconds(size) <= left), default=sizes[0])
