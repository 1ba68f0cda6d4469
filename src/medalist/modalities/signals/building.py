"""The `signals` view: every row read once, a few at a time, into its summary and a fixed number of steps."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct, convert

from medalist.competition.schema import Rows
from medalist.errors import InputError
from medalist.features.table import Origin
from medalist.features.view import Built, Source
from medalist.modalities.signals import mel
from medalist.modalities.signals.framing import FEWEST_STEPS, MOST_CELLS, Frame, choose_frame, framed
from medalist.modalities.signals.motion import derived_names, find_triples, with_derived
from medalist.modalities.signals.showing import EXCERPT_SECONDS, excerpt
from medalist.modalities.signals.sources.origins import origins
from medalist.modalities.signals.sources.reader import Reader, find_reader
from medalist.modalities.signals.sources.sound import Sound, headers, read_sound
from medalist.modalities.signals.summary import Summary, summarise_channels, summarise_sound
from medalist.modalities.signals.view import View
from medalist.storage import row_chunks, spilled_array

__all__ = ["Settings", "State", "View", "build", "transform"]

SAMPLED_ROWS = 64
_LEAST_ROW_CELLS = 8000
"""Short signals count as this long, so that there are chunks for every thread."""
_EXCERPT_RATES = (8000, 16_000)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    steps: Annotated[int, Meta(ge=FEWEST_STEPS)] | None = None
    """The most that are kept of a signal, by merging neighbours. By default 512, or fewer for very many rows."""


class State(Struct, frozen=True):
    name: str
    kind: str
    frame: Frame
    reader: Reader | None
    """None for sound."""
    top: float
    """The highest frequency of sound that is kept, in hertz."""


class _Signal(NamedTuple):
    values: np.ndarray
    level: float = 0
    sound: Sound | None = None


def build(source: Source) -> Built[State, View]:
    origin, rows = origins(source.schema)[source.position], source.rows
    present = np.arange(source.train_count)
    if origin.name in source.schema.attached:
        present = present[rows.main[origin.name][: source.train_count].is_not_null().to_numpy()]
    # A side table may have readings for only a few of the rows.
    sample = np.random.default_rng(0).permutation(present)[: None if origin.link else SAMPLED_ROWS]
    reader, top, seconds = None, 0.0, 0.0
    if origin.kind != "sound":
        reader = find_reader(origin, rows, sample, source.train_count)
    elif len(found := headers(rows.main[origin.name].gather(sample).to_list())):
        top, seconds = min(float(np.median(found[:, 0])) / 2, mel.HIGHEST_HERTZ), float(np.quantile(found[:, 1], 0.95))
    read = _signals(origin.name, reader, top, rows)
    lengths = [signal.values.shape[1] for signal in islice(filter(None, map(read, sample.tolist())), SAMPLED_ROWS)]
    if not lengths:
        raise InputError(f"None of the sampled signals of {origin.name!r} could be read. Check the download.")
    most_steps = convert(source.settings, Settings).steps
    frame = choose_frame(lengths, len(_channels(reader, top)), len(rows.main), bool(reader), most_steps)
    state = source.stored or State(origin.name, origin.kind, frame, reader, top)
    samples = int(min(min(seconds, EXCERPT_SECONDS) * _excerpt_rate(top), MOST_CELLS / source.train_count))
    view, broken = _read(state, rows, source.threads, spilled_array(source.train_count, samples, np.int8))
    # To have no rows in a side table is no damage, and models must learn what it means.
    return Built(state, view, None if origin.link else broken)


def transform(state: State, rows: Rows) -> View:
    return _read(state, rows, 1, np.zeros((0, 0), np.int8))[0]


def _signals(name: str, reader: Reader | None, top: float, rows: Rows) -> Callable[[int], _Signal | None]:
    if reader:
        read = reader.of(rows)
        return lambda row: None if (values := read(row)) is None else _Signal(values)
    paths = rows.main[name].to_list()
    return lambda row: _Signal(*mel.spectrogram(sound, top), sound) if (sound := read_sound(paths[row])) else None


def _channels(reader: Reader | None, top: float) -> list[str]:
    if reader is None:
        return [f"band {number + 1}" for number in range(mel.band_count(top))]
    return [*reader.channels, *derived_names(reader.channels, find_triples(reader.channels))]


def _excerpt_rate(top: float) -> int:
    return _EXCERPT_RATES[2 * top > _EXCERPT_RATES[0]]


def _read(state: State, rows: Rows, threads: int, excerpts: np.ndarray) -> tuple[View, np.ndarray]:
    """The view, and which rows could not be read. `excerpts` is filled for as many rows as it has."""
    reader, frame, count = state.reader, state.frame, len(rows.main)
    channels, triples = _channels(reader, state.top), find_triples(reader.channels) if reader else []
    read, rate = _signals(state.name, reader, state.top, rows), _excerpt_rate(state.top)

    def summarised(values: np.ndarray, levels: list[float]) -> Summary:
        return summarise_channels(values, channels) if reader else summarise_sound(values) | {"level": np.array(levels)}

    names = list(summarised(np.zeros((1, len(channels), 1), np.float32), [0]))
    numbers, broken = spilled_array(count, len(names)), np.ones(count, np.bool_)
    width = frame.width(len(channels))
    steps = spilled_array(count, width * frame.steps).reshape(count, width, frame.steps)

    def read_chunk(chunk: slice) -> None:
        by_length: dict[int, dict[int, _Signal]] = defaultdict(dict)
        for row in range(count)[chunk]:
            if signal := read(row):
                by_length[signal.values.shape[1]][row] = signal._replace(sound=None)
                if signal.sound and row < len(excerpts) and excerpts.size:
                    excerpts[row] = excerpt(signal.sound, rate, excerpts.shape[1])
        for alike in by_length.values():
            places, values = list(alike), with_derived(np.stack([each.values for each in alike.values()]), triples)
            numbers[places] = np.column_stack(
                list(summarised(values, [each.level for each in alike.values()]).values())
            )
            steps[places], broken[places] = framed(values, frame, is_sound=not reader), False

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read_chunk, row_chunks(count, max(len(channels) * frame.steps * frame.stride, _LEAST_ROW_CELLS))))
    numbers[broken] = np.nan
    view = View(
        numbers,
        np.empty((count, 0), np.int32),
        [Origin(name, (state.name,), "signal") for name in names],
        [],
        steps=steps,
        stride=frame.stride,
        kind=state.kind,
        measured=len(reader.channels if reader else channels),
        triples=[] if frame.bands else triples,
        excerpts=excerpts,
        excerpt_rate=rate,
    )
    return view, broken
