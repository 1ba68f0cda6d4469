"""Jobs whose clocks stand still, and small downloads with photographs and stories."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from contests import every_kind_of_data, write_contest
from PIL import Image

from medalist.competition.schema import Column, Rows, Schema
from medalist.features.view import Source
from medalist.training.clock import Clock
from medalist.training.job import Job

ROWS = 120


@pytest.fixture(scope="session")
def source_of():
    def make(columns, kinds=(), **settings):
        frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
        schema = Schema("train", tuple(Column(name, dict(kinds).get(name, "text"), "") for name in columns))
        return Source(schema, Rows(frame), len(frame), len(frame), None, settings, 0, 2)

    return make


@pytest.fixture(scope="session")
def job_of():
    def make(view, targets, classes):
        rows, ticks = np.arange(len(targets)), iter(np.arange(0, 60, 1e-4))
        parts, weight, clock = rows // 5 % 5, np.ones(len(rows), np.float32), Clock(60, now=ticks.__next__)
        train, valid, targets = rows[rows % 5 > 0], rows[::5], np.asarray(targets, np.float32)[:, None]
        return Job(view, train, valid, targets, weight, parts, (classes,), "squared", clock, 0, 0)

    return make


@pytest.fixture(scope="session")
def photographs(tmp_path_factory):
    """Files of unlike shapes, whose colour is their class."""
    folder, random = tmp_path_factory.mktemp("photographs"), np.random.default_rng(0)
    kinds = every_kind_of_data(ROWS)[1]
    for row, kind in enumerate(kinds):
        pixels = random.integers(100, size=(50 + row % 3 * 10, 60, 3)) + 150 * np.eye(3)[kind]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{row:05}.jpg")
    return sorted(map(str, folder.iterdir())), kinds


@pytest.fixture(scope="session")
def contest_of(photographs, tmp_path_factory):
    def make(*columns):
        features, kinds = every_kind_of_data(ROWS)
        rows = features.select("id", *(name for name in columns if name != "photo"))
        contest = write_contest(tmp_path_factory.mktemp("contest") / "download", rows, {"kind": kinds})
        if "photo" in columns:
            (contest.folder / "images").mkdir()
            for path in map(Path, photographs[0]):
                path.copy_into(contest.folder / "images")
        return contest

    return make
