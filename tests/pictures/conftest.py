"""Generated drawings, scikit-learn's digits, and jobs on them whose clocks tick once a reading."""

import itertools
import json

import numpy as np
import polars as pl
import pytest

from medalist.competition.schema import Column, Rows, Schema
from medalist.features.view import Source
from medalist.training.clock import Clock
from medalist.training.job import Job


@pytest.fixture(scope="session")
def source_of():
    def make(values, kind, shape=(), **settings):
        schema = Schema("train", (Column("picture", kind, "", shape),))
        return Source(schema, Rows(pl.DataFrame({"picture": values})), len(values), len(values), None, settings, 0, 2)

    return make


@pytest.fixture(scope="session")
def job_of():
    def make(view, targets, class_counts, readings=10_000, rows_to_predict=0):
        rows = np.arange(len(targets))
        return Job(
            view=view,
            train=rows[rows % 5 > 0],
            valid=rows[rows % 5 == 0],
            targets=np.asarray(targets, np.float32).reshape(len(rows), -1),
            weight=np.ones(len(rows), np.float32),
            parts=rows % 5,
            class_counts=class_counts,
            loss="squared",
            clock=Clock(readings, now=itertools.count().__next__),
            rows_to_predict=rows_to_predict,
            seed=0,
        )

    return make


@pytest.fixture(scope="session")
def polygons():
    """JSON drawings of shaky triangles, squares and stars, and their classes."""
    random = np.random.default_rng(0)
    classes = random.integers(3, size=240)
    drawings = []
    for corners, skip in np.array([(3, 1), (4, 1), (5, 2)])[classes]:
        angles = np.arange(corners + 1) * 2 * np.pi * skip / corners + random.normal(0, 0.15)
        stroke = 128 + 100 * np.array([np.sin(angles), np.cos(angles)]) + random.normal(0, 6, (2, corners + 1))
        drawings.append(json.dumps([stroke.clip(0, 255).astype(int).tolist()]))
    return drawings, classes
