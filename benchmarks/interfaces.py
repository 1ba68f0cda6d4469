"""Times every command, and its Python call, on each download. A cell is the command line's seconds, then Python's.

usage: python benchmarks/interfaces.py DOWNLOAD... [--time 20s]

A download needs a `test.csv`. Python's imports are done beforehand, and its predictions are timed once warm.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
import polars as pl

import medalist

MANY_ROWS = 100_000
TITLES = ("inspect", "run", "first model", "training", "predict 1", "predict 100,000", "check", "blend", "report")


def seconds(call: Callable[[], object], repeat: int = 1) -> float:
    return sorted(timeit.repeat(call, number=1, repeat=repeat))[repeat // 2]


def command(*words: object) -> float:
    words = (sys.executable, "-m", "medalist", *words)
    return seconds(partial(subprocess.run, list(map(str, words)), stdout=subprocess.DEVNULL, check=True))


def training_share(run: medalist.Run) -> float:
    """Of the cores' time until the run stopped, the part inside finished units of training."""
    units = [msgspec.json.decode(path.read_bytes()) for path in run.path.glob("models/*/*/result/value.json")]
    return sum(unit["seconds"] * unit["threads"] for unit in units) / (run.record.seconds * run.record.origin.cpus)


def measure(download: Path, budget: str, scratch: Path) -> list[str]:
    test = pl.read_csv(download / "test.csv", infer_schema=False, n_rows=MANY_ROWS)
    one, many, paths = scratch / "one.csv", scratch / "many.csv", [scratch / "command", scratch / "python"]
    test.head(1).write_csv(one)
    test.sample(MANY_ROWS, with_replacement=True, seed=0).write_csv(many)
    inspecting = command("inspect", download), seconds(partial(medalist.inspect, download))
    running = (
        command("run", download, "--time", budget, "--out", paths[0], "--quiet"),
        seconds(partial(medalist.run, download, time=budget, out=paths[1], quiet=True)),
    )
    run, other = map(medalist.load, paths)
    predict = partial(command, "predict", run.path, "--out", scratch / "out.csv")
    pairs = [
        inspecting,
        running,
        (run.record.timeline[0].seconds, other.record.timeline[0].seconds),
        (training_share(run), training_share(other)),
        (predict(one), seconds(partial(run.predict, test.head(1)), repeat=7)),
        (predict(many), seconds(partial(run.predict, many))),
        (command("check", run.submission, download), seconds(partial(medalist.check, run.submission, download))),
        (command("blend", *paths, "--out", scratch / "a"), seconds(partial(medalist.blend, paths, out=scratch / "b"))),
        (command("report", run.path), seconds(run.write_report)),
    ]
    return [" / ".join(f"{value:.3g}" if value > 1 else f"{value:.2g}" for value in pair) for pair in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("downloads", type=Path, nargs="+")
    parser.add_argument("--time", default="20s")
    options = parser.parse_args()
    for name in medalist.__all__:
        getattr(medalist, name)
    print(f"| Input | {' | '.join(TITLES)} |\n|---{'|--:' * len(TITLES)}|")
    for download in options.downloads:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {download.name} | {' | '.join(measure(download, options.time, Path(scratch)))} |", flush=True)


if __name__ == "__main__":
    main()
