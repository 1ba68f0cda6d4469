"""A pretrained text encoder, tuned to point at the span, with as many of its layers as the clock allows."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from msgspec import Struct
from torch import Tensor

from medalist.features.ragged import offsets_of
from medalist.metrics.task import softmax
from medalist.modalities.spans.models.pointer import IMPOSSIBLE, Pointer, Window
from medalist.modalities.spans.models.sampling import obvious_groups
from medalist.modalities.spans.view import View
from medalist.training import torch_loop
from medalist.training.bounds import Count, Positive
from medalist.training.devices import best_device, precision, to_device, within_memory
from medalist.training.job import Fit, Job
from medalist.training.pace import core_seconds
from medalist.training.pretrained import tuning
from medalist.training.pretrained.loading import folder_of, transformers

TOKENS_A_WINDOW = 160
OTHER_WINDOW_SHARE = 0.3
"""Of the times that it trains on a long text, it is given any window, which seldom holds the answer."""
CORE_SECONDS_A_WEIGHT = 7e-10
"""To train one layer on one token, for each of its width squared."""
FEWEST_LAYERS, FEWEST_EPOCHS = 3, 2
"""With less training, fewer layers do better."""
PREDICTED_WINDOWS = 32
PREDICTION_COST = 0.6
"""Nearly twice what it usually is, since a unit that ends late is lost."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pretrained: str = ""
    """A model's name or folder."""
    epochs: Positive = 4
    learning_rate: Positive = 0.4
    """Divided by the encoder's width and its layers: larger encoders need gentler steps."""
    batch_size: Count = 16
    layers: Count | None = None
    """How many of the encoder's lowest are kept. By default, as many as the time allows."""


class Weights(Struct, frozen=True, dict=True):
    pretrained: str
    layers: int
    skipped: np.ndarray
    """The categories that it answers with the whole text, to save time."""
    tensors: dict[str, np.ndarray]
    """Those that were trained, as float16. The rest come from `pretrained` again."""

    @cached_property
    def network(self) -> Pointer:
        network = Pointer(self.pretrained, self.layers)
        tuning.import_tuned(network, self.tensors)
        return network.to(best_device()).eval()


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    torch_loop.start(job)
    assert job.regions
    view, random = job.view, np.random.default_rng(job.seed)
    spans = np.zeros((len(view.counts), 2), np.int64)
    spans[job.train] = view.true_tokens(job.train, job.regions)
    bounds = view.bounds[view.offsets[:-1, None] + spans, [0, 1]]
    obvious = obvious_groups(view, job.train, spans[job.train])
    matters = ~np.isin(view.groups, obvious)
    config = transformers().AutoConfig.from_pretrained(folder_of(settings.pretrained), trust_remote_code=False)
    tokens = view.counts[job.train[matters[job.train]]].clip(max=TOKENS_A_WINDOW).sum()
    affordable = int(core_seconds(job) / (FEWEST_EPOCHS * tokens * CORE_SECONDS_A_WEIGHT * config.hidden_size**2))
    layers = min(settings.layers or max(affordable, FEWEST_LAYERS), config.num_hidden_layers)
    if len(skipped := obvious if affordable < 2 * layers else obvious[:0]):
        job = replace(
            job, train=job.train[matters[job.train]], rows_to_predict=int(job.rows_to_predict * matters.mean())
        )
    network = Pointer(settings.pretrained, layers)

    def batch(rows: np.ndarray) -> tuple[Tensor, ...]:
        windows, truths = [], []
        for row, own in zip(rows, network.windows(view, rows), strict=True):
            places = np.vstack([window.places(bounds[row : row + 1]) for window in own]) * spans[row].any()
            merits = random.random(len(own)) + (places > 0).sum(1) * (random.random() > OTHER_WINDOW_SHARE)
            windows.append(own[merits.argmax()])
            truths.append(places[merits.argmax()])
        return torch.from_numpy(np.array(truths)), *network.tensors(windows)

    windows_a_row = np.ceil(view.counts / TOKENS_A_WINDOW).mean()
    schedule = torch_loop.Schedule(
        max(round(settings.batch_size / min(windows_a_row, 2)), 1),
        settings.learning_rate / (config.hidden_size * max(layers, FEWEST_LAYERS)),
        settings.epochs,
        weight_decay=0.01,
        half_precision=True,
        rate_scales={"answer": 10.0},
        prediction_cost=PREDICTION_COST * windows_a_row,
        lengths=view.counts,
        most_gradient=1.0,
        own_loss=True,
    )
    torch_loop.train(network, batch, job, schedule)
    return Fit(Weights(settings.pretrained, layers, skipped, tuning.export_tuned(network)))


@torch.no_grad()
def predict(weights: Weights, view: View, rows: np.ndarray) -> np.ndarray:
    network, offsets = weights.network, offsets_of(view.counts[rows])
    odds = np.full((offsets[-1], 2), IMPOSSIBLE, np.float32)
    whole, order = np.isin(view.groups[rows], weights.skipped), np.argsort(view.counts[rows], kind="stable")
    order = order[~whole[order]]
    for some in (order[first : first + PREDICTED_WINDOWS] for first in range(0, len(order), PREDICTED_WINDOWS)):
        windows = [(at, each) for at, own in zip(some, network.windows(view, rows[some]), strict=True) for each in own]
        for first in range(0, len(windows), PREDICTED_WINDOWS):
            owners, batch = zip(*windows[first : first + PREDICTED_WINDOWS], strict=True)
            logits = _logits(network, batch)
            # Windows compare by how far each prefers a piece to "not here".
            for at, window, own in zip(owners, batch, logits - logits[:, :1], strict=True):
                places = window.places(view.bounds[view.offsets[rows[at]] : view.offsets[rows[at] + 1]])
                known = odds[offsets[at] : offsets[at + 1]]
                np.maximum(known, np.where(places > 0, own[places, [0, 1]], IMPOSSIBLE), out=known)
    odds[offsets[:-1][~whole]] = 0
    odds[np.minimum(offsets[:-1] + 1, offsets[1:] - 1)[whole], 0] = odds[offsets[1:][whole] - 1, 1] = 0
    return np.vstack([softmax(own.T).T for own in np.split(odds, offsets[1:-1])]).ravel()


def _logits(network: Pointer, windows: tuple[Window, ...]) -> np.ndarray:
    tensors = network.tensors(list(windows))

    def logits_of(places: np.ndarray) -> np.ndarray:
        with precision(half_precision=True):
            return network.logits(*(to_device(each[places]) for each in tensors)).cpu().numpy()

    return np.concatenate(within_memory(logits_of, np.arange(len(windows))))
