"""Small generated competitions, and the command line as a user calls it."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

COMMAND = [sys.executable, "-m", "medalist"]
SHAPES = [([0, 255], [120, 130]), ([0, 255, 255, 0, 0], [0, 0, 255, 255, 0]), ([0, 255, 0], [0, 128, 255])]
WORDS = [["river", "boat", "harbour"], ["stone", "peak", "summit"], ["wheat", "barn", "meadow"]]


class Contest(NamedTuple):
    folder: Path
    answers: pl.DataFrame


def medalist_command(*words, cwd=None):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, encoding="utf-8", cwd=cwd, check=False)


def table(rows=400, seed=0):
    """Features, and the noisy signal that they carry."""
    random = np.random.default_rng(seed)
    size, age, shop = random.normal(size=rows), random.normal(size=rows), random.integers(12, size=rows)
    features = pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(rows)],
            "size": size.round(3),
            "age": age.round(3),
            "shop": [f"shop {'abcdefghijkl'[at]}" for at in shop],
        }
    )
    return features, size - 0.7 * age + (shop % 3 - 1) + 0.3 * random.normal(size=rows)


def write_contest(folder, features, targets, sample=None, test_share=0.25):
    """The last rows become the test set. `sample` gives the sample's columns, by default the targets as zeros."""
    folder.mkdir(parents=True)
    cut, answers = round(len(features) * (1 - test_share)), pl.DataFrame(targets)
    features[:cut].hstack(answers[:cut]).write_csv(folder / "train.csv")
    features[cut:].write_csv(folder / "test.csv")
    sample = sample or dict.fromkeys(targets, 0)
    filler = [pl.lit(value).alias(name) for name, value in sample.items()]
    features[cut:].select("id", *filler).write_csv(folder / "sample_submission.csv")
    return Contest(folder, answers[cut:])


def binary_contest(folder, rows=400, seed=0):
    features, signal = table(rows, seed)
    return write_contest(folder, features, {"sold": (signal > 0).astype(int)})


def read_submission(run):
    return pl.read_csv(run.submission, schema_overrides={"id": pl.String})


def every_kind_of_data(rows):
    """A number, a text, a drawing and pixels, each of which tells the row's kind."""
    random = np.random.default_rng(0)
    kinds = random.integers(3, size=rows)
    pixels = random.integers(40, size=(rows, 12, 12))
    for picture, kind in zip(pixels, kinds, strict=True):
        picture[2 : 4 + 3 * kind, 3:9] = 250
    features = pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(rows)],
            "level": (kinds + random.normal(0, 0.15, rows)).round(3),
            "story": [
                f"We saw the {' and a '.join(random.choice(WORDS[kind], 4))} on day {row}."
                for row, kind in enumerate(kinds)
            ],
            "drawing": [
                json.dumps([(SHAPES[kind] + random.integers(9, size=np.shape(SHAPES[kind]))).tolist()])
                for kind in kinds
            ],
        }
        | {f"pixel{at}": column for at, column in enumerate(pixels.reshape(rows, -1).T)}
    )
    return features, kinds


def pulses(kinds):
    """Cells that each list a wave, whose pitch tells the row's kind."""
    phases = np.outer(kinds + 1, np.arange(32) / 16) + np.random.default_rng(0).random((len(kinds), 1))
    return pl.Series([" ".join(map(str, wave)) for wave in np.sin(2 * np.pi * phases).round(2)])
