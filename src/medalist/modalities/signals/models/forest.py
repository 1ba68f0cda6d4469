"""The table's forest on the signals' summaries, and on those of varied copies of the training rows."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from medalist.modalities.signals.models.varied_readings import may_vary, varied_readings
from medalist.modalities.signals.summary import summarise_channels
from medalist.modalities.signals.view import View
from medalist.modalities.table.models import forest
from medalist.modalities.table.models.forest import Weights, predict
from medalist.storage import row_chunks
from medalist.training.bounds import Whole
from medalist.training.job import Fit, Job

__all__ = ["Settings", "Weights", "fit", "predict"]

MOST_ROWS = 12_000
"""Copies make up for few rows, and are added only up to this many."""


class Settings(forest.Settings, frozen=True):
    copies: Whole = 3


def fit(job: Job[View], settings: Settings) -> Fit[Weights]:
    view, random = job.view, np.random.default_rng(job.seed)
    copies = min(settings.copies, MOST_ROWS // len(job.train) - 1)
    # Merged steps would be summed up otherwise than the whole signals were.
    if copies < 1 or view.stride > 1 or not may_vary(view, job.class_counts):
        return forest.fit(job, settings)
    _, channels, steps = view.steps.shape
    copied, blocks = np.tile(job.train, copies), [view.numbers[job.train]]
    for chunk in row_chunks(len(copied), channels * steps):
        signals = varied_readings(view, copied[chunk], 1, steps, random)
        summary = summarise_channels(signals, list(map(str, range(channels)))) | {
            "steps": view.numbers[copied[chunk], 0]
        }
        blocks.append(np.column_stack(list(summary.values())).astype(np.float32))
    rows = np.concatenate([job.train, copied])
    enlarged = replace(
        job,
        view=structs.replace(view, numbers=np.vstack(blocks), codes=view.codes[rows]),
        train=np.arange(len(rows)),
        valid=rows[:0],
        targets=job.targets[rows],
        weight=job.weight[rows],
        parts=job.parts[rows],
    )
    return forest.fit(enlarged, settings)
