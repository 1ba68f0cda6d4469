"""One small network for all series, on the inputs that the trees read."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor, nn

from medalist.modalities.series.examples import draw_examples
from medalist.modalities.series.lags import Design, Inputs, Lags
from medalist.modalities.series.panel import Forecaster, Panel, Stored, fit_panels, predict_panels
from medalist.modalities.series.rows import SeriesRows
from medalist.training import torch_loop
from medalist.training.bounds import Count, Positive
from medalist.training.job import Fit, Job

EXAMPLES_A_SECOND, FEWEST_EXAMPLES, MOST_EXAMPLES = 30_000, 5000, 1_000_000
CODES = 1024
"""The embeddings of each category. Further codes share them."""
LEAST_FILLED = 0.1
UNREAD = 1e30
"""The spread of an input that is not read."""
SOFT_LIMIT = 4.0
"""Inputs are squashed to within this many deviations."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    width: Count = 128
    epochs: Positive = 6
    learning_rate: Positive = 0.003


class Learned(Struct, frozen=True):
    design: Design
    centres: np.ndarray
    spreads: np.ndarray
    """Of each input, and last of the target."""
    width: int
    tensors: dict[str, np.ndarray]


Weights = Stored[Learned]


class Network(nn.Module):
    def __init__(self, numbers: int, categories: int, width: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(categories * CODES, 8)
        nn.init.zeros_(self.embeddings.weight)
        inputs = 2 * numbers + 8 * categories
        self.layers = nn.Sequential(
            nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, 1)
        )
        self.line = nn.Linear(numbers, 1)
        nn.init.zeros_(self.line.weight)

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        filled = SOFT_LIMIT * torch.tanh(numbers.nan_to_num() / SOFT_LIMIT)
        embedded = self.embeddings(codes % CODES + CODES * torch.arange(codes.shape[1], device=codes.device))
        return self.line(filled) + self.layers(torch.cat([filled, numbers.isnan(), embedded.flatten(1)], 1))


def fit(job: Job[SeriesRows], settings: Settings) -> Fit[Weights]:
    return fit_panels(job, partial(_learn, settings=settings))


def predict(weights: Weights, view: SeriesRows, rows: np.ndarray) -> np.ndarray:
    return predict_panels(weights, view, rows, _prepare)


def _learn(panel: Panel, job: Job[SeriesRows], settings: Settings) -> Learned:
    most = int(np.clip(EXAMPLES_A_SECOND * job.clock.seconds, FEWEST_EXAMPLES, MOST_EXAMPLES))
    design, inputs, targets, weight = draw_examples(panel, job, most)
    some = np.ma.masked_invalid(np.column_stack([inputs.numbers, targets])[:: 1 + len(targets) // 20_000])
    centres, spreads = some.mean(0).filled(0).astype(np.float32), some.std(0).filled(0).astype(np.float32)
    # Of an input that few examples have, as last year's after 13 months, a network learns too little to go on.
    spreads = np.where((spreads > 0) & (some.count(0) > LEAST_FILLED * len(some)), spreads, np.float32(UNREAD))
    spreads[-1] = some[:, -1].std() or 1
    examples = replace(
        job,
        train=np.arange(len(targets)),
        targets=((targets - centres[-1]) / spreads[-1])[:, None].astype(np.float32),
        weight=weight.astype(np.float32),
        class_counts=(0,),
        clock=job.clock.part(0.85),
        score=None,
    )
    torch_loop.start(job)
    network = Network(inputs.numbers.shape[1], inputs.codes.shape[1], settings.width)
    size = int(np.clip(len(targets) // 100, 32, 512))
    schedule = torch_loop.Schedule(size, settings.learning_rate, settings.epochs, weight_decay=0.05, prediction_cost=1)
    torch_loop.train(network, _batcher(inputs, centres, spreads), examples, schedule)
    return Learned(design, centres, spreads, settings.width, torch_loop.export_tensors(network))


def _prepare(panel: Panel, learned: Learned) -> Forecaster:
    lags, categories = Lags(panel, learned.design), len(learned.tensors["embeddings.weight"]) // CODES
    network = Network(len(learned.centres) - 1, categories, learned.width)
    torch_loop.import_tensors(network, learned.tensors)

    def forecast(rows: np.ndarray, series: np.ndarray, times: np.ndarray) -> np.ndarray:
        inputs = lags.ahead(rows, series, times)
        batch = _batcher(inputs, learned.centres, learned.spreads)
        outputs = torch_loop.infer(network, batch, np.arange(len(rows)), (0,), batch_size=4096)[:, 0]
        return inputs.base + inputs.scale * (outputs * learned.spreads[-1] + learned.centres[-1])

    return forecast


def _batcher(inputs: Inputs, centres: np.ndarray, spreads: np.ndarray) -> torch_loop.Batcher:
    numbers = np.ascontiguousarray((inputs.numbers - centres[:-1]) / spreads[:-1])
    numbers[:, spreads[:-1] > UNREAD / 2] = 0
    return lambda rows: (torch.from_numpy(numbers[rows]), torch.from_numpy(inputs.codes[rows]).long())
