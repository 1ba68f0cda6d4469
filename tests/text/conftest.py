"""Generated texts, and the views and jobs made from them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import pytest

from medalist.competition.schema import Column, Rows, Schema
from medalist.features.view import Source
from medalist.training.clock import Clock
from medalist.training.job import Job

ALPHABETS = {
    "spaced": ("abcdefghijklmnopqrstuvwxyz", " "),
    "Japanese": ("あいうえおかきくけこ山川海空東西南北人日本語", ""),
    "Korean": ("가나다라마바사아자차카타파하", " "),
}


@pytest.fixture(scope="session")
def write() -> Callable[..., tuple[list[str], np.ndarray]]:
    """Texts by authors who each favour their own part of one vocabulary, and who wrote each."""

    def write(count: int, authors: int = 3, language: str = "spaced") -> tuple[list[str], np.ndarray]:
        random, (letters, gap) = np.random.default_rng(0), ALPHABETS[language]
        words = ["".join(random.choice(list(letters), random.integers(2, 7))) for _ in range(150)]
        habits, labels = random.dirichlet(np.full(len(words), 0.4), authors), random.integers(authors, size=count)
        return [gap.join(random.choice(words, random.integers(5, 15), p=habits[label])) for label in labels], labels

    return write


@pytest.fixture(scope="session")
def source_of() -> Callable[..., Source]:
    def source_of(columns: dict[str, list[Any]], test: int = 0, train_only: bool = False, **settings: Any) -> Source:
        frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
        schema = Schema("train", tuple(Column(name, "text", "") for name in columns))
        train_count = frame.height - test
        return Source(
            schema, Rows(frame), train_count, train_count if train_only else frame.height, None, settings, 0, 2
        )

    return source_of


@pytest.fixture(scope="session")
def job_of() -> Callable[..., Job[Any]]:
    """The first 60% of the rows train, and the next 20% validate."""

    def job_of(view: Any, targets: np.ndarray, *class_counts: int) -> Job[Any]:
        count = len(targets)
        train, valid, _ = np.split(np.arange(count), [count * 3 // 5, count * 4 // 5])
        columns, weight = targets.reshape(count, -1).astype(np.float32), np.ones(count, np.float32)
        clock = Clock(60, now=lambda: 0.0)
        return Job(view, train, valid, columns, weight, np.arange(count) % 5, class_counts, "squared", clock, 0, 0)

    return job_of
