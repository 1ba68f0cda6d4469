"""Time and memory on large inputs, which are made by jittering the rows of a small real download.

usage: python benchmarks/scale.py make drawings|table|texts|side|pixels DOWNLOAD FOLDER [--scale 0.1]
       python benchmarks/scale.py series long|wide FOLDER [--scale 0.1]
       python benchmarks/scale.py measure FOLDER... [--time 3m] [--stages inspect,prepare,run] [--flags="..."]

`drawings` wants a download with strokes, `table` one with numbers and categories, `texts` one with a text,
`side` one with a one-to-many table, and `pixels` one with a column for each pixel. Scores on such rows mean nothing.
`series` needs no download. It makes 30,000 daily series of 1,000 days, and puts the next 28 in FOLDER-answers.csv.
"""

import argparse
import contextlib
import json
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import psutil

from medalist.competition.options import Options
from medalist.competition.reading import Competition, read_competition
from medalist.engine.folder import summary
from medalist.engine.folder.store import RunFolder

CLASS_FILES, TEST_DRAWINGS = 340, 100_000
TABLE_COLUMNS, SIDE_ROWS_EACH = 50, 20
SERIES, DAYS, HORIZON = 30_000, 1000, 28
BATCH_ROWS = 250_000
MEDALIST = [sys.executable, "-m", "medalist"]
rng = np.random.default_rng(0)


def jittered(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """`rows` of `frame`, with noise on the numbers that have many values."""
    noisy = [column for column in frame if column.dtype == pl.Float64 and column.n_unique() > 20]
    return frame[rows].with_columns(
        (pl.col(column.name) * rng.uniform(0.95, 1.05, len(rows))).round(2) for column in noisy
    )


def write_in_batches(path: Path, count: int, batch: Callable[[np.ndarray], pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for first in range(0, count, BATCH_ROWS):
            batch(np.arange(first, min(first + BATCH_ROWS, count))).write_csv(file, include_header=not first)


def write_halves(folder: Path, count: int, batch: Callable[[np.ndarray], pl.DataFrame]) -> None:
    """Train, and a test of a tenth its size."""
    write_in_batches(folder / "train.csv", count, batch)
    write_in_batches(folder / "test.csv", count // 10, lambda ids: batch(ids + count).drop("target"))
    pl.DataFrame({"id": count + np.arange(count // 10), "target": 0}).write_csv(folder / "sample_submission.csv")


def write_table(real: Competition, features: pl.DataFrame, folder: Path, count: int) -> None:
    labelled = features[: real.train_count].with_columns(target=real.targets[:, 0])
    write_halves(
        folder,
        count,
        lambda ids: pl.DataFrame({"id": ids}).hstack(jittered(labelled, rng.integers(len(labelled), size=len(ids)))),
    )


def make_table(real: Competition, folder: Path, count: int) -> None:
    names = islice(cycle(real.schema.names("number") + real.schema.names("category")), TABLE_COLUMNS)
    features = pl.DataFrame([real.rows.main[name].alias(f"{name}_{at}") for at, name in enumerate(names)])
    write_table(real, features, folder, count)


def make_side(real: Competition, folder: Path, count: int) -> None:
    link = next(link for link in real.schema.links if link.many)
    side, main_count = real.rows.sides[link.table].drop(link.columns), count // SIDE_ROWS_EACH
    write_table(real, real.rows.main.select(real.schema.names("number")[:8]), folder, main_count)

    def batch(rows: np.ndarray) -> pl.DataFrame:
        owners = pl.DataFrame({"id": rng.integers(main_count + main_count // 10, size=len(rows))})
        return owners.hstack(jittered(side, rng.integers(len(side), size=len(rows))))

    write_in_batches(folder / "events.csv", count, batch)


def make_texts(real: Competition, folder: Path, count: int) -> None:
    order = np.argsort(real.targets[:, 0], kind="stable")
    texts, labels = real.rows.main[real.schema.names("text")[0]][order], real.targets[order, 0].astype(np.int64)
    half = texts.str.len_chars() // 2
    starts, ends = texts.str.head(half), texts.str.tail(half)

    def batch(ids: np.ndarray) -> pl.DataFrame:
        """Each text is spliced from two that mostly have the same label."""
        rows = rng.integers(len(texts), size=len(ids))
        others = (rows + rng.integers(1, 500, len(ids))) % len(texts)
        return pl.DataFrame({"id": ids, "text": starts[rows] + ends[others], "target": labels[rows]})

    write_halves(folder, count, batch)


def make_drawings(real: Competition, folder: Path, count: int) -> None:
    drawings, labels = real.rows.main[real.schema.names("strokes")[0]].str.strip_suffix("]"), real.targets[:, 0]

    def batch(pool: np.ndarray, first: int, size: int) -> pl.DataFrame:
        """Each drawing gets a dot somewhere."""
        dots = {axis: rng.integers(256, size=size) for axis in "xy"}
        frame = pl.DataFrame({"key_id": first + np.arange(size), "drawing": drawings[rng.choice(pool, size)], **dots})
        return frame.select("key_id", drawing=pl.format("{}, [[{}], [{}]]]", "drawing", "x", "y"))

    (folder / "train").mkdir(exist_ok=True)
    words = [f"{word} {at}" for at, word in zip(range(CLASS_FILES), cycle(real.task.heads[0].classes))]
    each = count // CLASS_FILES
    for at, word in enumerate(words):
        pool = np.flatnonzero(labels == at % real.task.class_counts[0])
        batch(pool, at * each, each).with_columns(word=pl.lit(word)).write_csv(folder / "train" / f"{word}.csv")
    test = batch(np.arange(len(drawings)), count, min(TEST_DRAWINGS, count // 5))
    test.write_csv(folder / "test.csv")
    guess = " ".join(word.replace(" ", "_") for word in words[:3])
    test.select("key_id", word=pl.lit(guess)).write_csv(folder / "sample_submission.csv")


def make_pixels(real: Competition, folder: Path, count: int) -> None:
    pixels = real.rows.main[real.schema.names("pixel")[0]].to_numpy()[: real.train_count]

    def batch(ids: np.ndarray) -> pl.DataFrame:
        """Each picture is dimmed a little."""
        rows = rng.integers(len(pixels), size=len(ids))
        dimmed = (pixels[rows] * rng.uniform(0.7, 1, (len(ids), 1)).astype(np.float32)).astype(np.uint8)
        frame = pl.DataFrame(dimmed, [f"pixel{at}" for at in range(pixels.shape[1])], orient="row")
        return pl.DataFrame({"id": ids, "target": real.targets[rows, 0].astype(np.int64)}).hstack(frame)

    write_halves(folder, count, batch)


def daily_counts(count: int) -> np.ndarray:
    """A row for each series, with a level, a trend, and a weekly and a yearly season."""
    day = np.arange(DAYS + HORIZON)
    level, growth, weekly, yearly = rng.normal((2, 0, 0.25, 0.25), (1, 0.3, 0.1, 0.1), (count, 4)).T[:, :, None]
    seasons = weekly * np.sin(2 * np.pi * day / 7) + yearly * np.sin(2 * np.pi * day / 365.25)
    return rng.poisson(np.exp(level + growth * day / DAYS + seasons)).astype(np.int32)


def make_series(folder: Path, count: int, wide: bool) -> None:
    counts = daily_counts(count)
    items = pl.Series("item", [f"item_{at:05}" for at in range(count)])
    dates = pl.Series("date", np.datetime64("2021-01-01") + np.arange(DAYS + HORIZON)).cast(pl.String)

    def as_rows(rows: np.ndarray, first: int, length: int) -> pl.DataFrame:
        series, days = np.divmod(rows, length)
        return pl.DataFrame([items[series], dates[first + days], pl.Series("sales", counts[series, first + days])])

    def as_columns(days: slice) -> pl.DataFrame:
        return pl.DataFrame(counts[:, days], dates[days].to_list(), orient="row").insert_column(0, items)

    if wide:
        as_columns(slice(DAYS)).write_csv(folder / "train.csv")
        answers = as_columns(slice(DAYS, None))
        sample = answers.with_columns(pl.exclude("item") * 0)
    else:
        write_in_batches(folder / "train.csv", count * DAYS, lambda rows: as_rows(rows, 0, DAYS))
        test = as_rows(np.arange(count * HORIZON), DAYS, HORIZON).with_row_index("id")
        test.drop("sales").write_csv(folder / "test.csv")
        answers = test.select("id", "sales")
        sample = answers.with_columns(sales=0)
    sample.write_csv(folder / "sample_submission.csv")
    answers.write_csv(folder.with_name(f"{folder.name}-answers.csv"))


MAKERS = {
    "pixels": (make_pixels, 200_000),
    "drawings": (make_drawings, 5_000_000),
    "table": (make_table, 5_000_000),
    "texts": (make_texts, 500_000),
    "side": (make_side, 20_000_000),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def anonymous_megabytes(root: psutil.Process) -> float:
    """Resident memory of a process and its children, less what files back."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total / 1e6


def watch(command: list[str], log: Path, until: Callable[[], bool] = lambda: False) -> Cost:
    began, peak = time.monotonic(), 0.0
    with log.open("w") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None and not until():
            peak = max(peak, anonymous_megabytes(process))
            time.sleep(0.1)
    cost = Cost(time.monotonic() - began, peak)
    if process.poll() is None:
        process.kill()
        process.wait()
    elif process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{log.read_text()}")
    return cost


def measure(folder: Path, budget: str, stages: list[str], scratch: Path, flags: list[str]) -> list[str]:
    """Preparation lasts from the start of `run` until the first view is on disk."""
    out, log = scratch / folder.name, scratch / f"{folder.name}.log"
    run, cells = [*MEDALIST, "run", str(folder), "--time", budget, *flags, "--out"], []
    if "inspect" in stages:
        cells.append(str(watch([*MEDALIST, "inspect", str(folder)], log)))
    if "prepare" in stages:
        early = scratch / f"{folder.name}-prepared"
        cells.append(str(watch([*run, str(early)], log, lambda: any(early.glob("views/*/notes")))))
    if "run" in stages:
        cost = watch([*run, str(out)], log)
        record = json.loads((out / "run.json").read_text())
        share = next((each["value"] for each in record["decisions"] if each["subject"] == "share"), "all rows")
        models = ", ".join(model["name"] for model in record["models"])
        cells.append("; ".join([str(cost), share, models, *summary.rows_trained(RunFolder(out).load_record())]))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    actions = parser.add_subparsers(dest="action", required=True)
    making, measuring = actions.add_parser("make"), actions.add_parser("measure")
    making.add_argument("case", choices=MAKERS)
    making.add_argument("download", type=Path)
    (series := actions.add_parser("series")).add_argument("layout", choices=("long", "wide"))
    for maker in (making, series):
        maker.add_argument("folder", type=Path)
        maker.add_argument("--scale", type=float, default=1.0, help="times the full number of rows")
    measuring.add_argument("folders", type=Path, nargs="+")
    measuring.add_argument("--time", default="3m")
    measuring.add_argument("--stages", default="inspect,prepare,run")
    measuring.add_argument("--keep", type=Path, help="a new folder in which to leave the runs and their logs")
    measuring.add_argument("--flags", default="", help='more options of `run`, as in --flags="--models cnn"')
    options = parser.parse_args()
    if options.action == "series":
        options.folder.mkdir(parents=True, exist_ok=True)
        make_series(options.folder, round(SERIES * options.scale), options.layout == "wide")
        return
    with tempfile.TemporaryDirectory() as scratch:
        if options.action == "make":
            make, count = MAKERS[options.case]
            options.folder.mkdir(parents=True, exist_ok=True)
            real = read_competition(options.download, Options(), Path(scratch))
            make(real, options.folder, round(count * options.scale))
            return
        (home := options.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        flags = shlex.split(options.flags)
        stages = [stage for stage in ("inspect", "prepare", "run") if stage in options.stages.split(",")]
        print(f"| input | {' | '.join(stages)} |\n{'|---' * (1 + len(stages))}|")
        for folder in options.folders:
            print(f"| {folder.name} | {' | '.join(measure(folder, options.time, stages, home, flags))} |", flush=True)


if __name__ == "__main__":
    main()
