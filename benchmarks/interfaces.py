"""Times what a user does around a finished run, from the command line and from Python (warm: the best of three)."""

import argparse
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import medalist
from medalist.competition.tables import read_table


def command(*words: object) -> float:
    call = partial(
        subprocess.run, [sys.executable, "-m", "medalist", *map(str, words)], capture_output=True, check=True
    )
    return timeit.timeit(call, number=1)


def main(path: Path, download: Path, test: Path, scratch: Path) -> None:
    run, row = medalist.load(path), read_table(test, test.name).frame.head(1)
    row.write_csv(scratch / "row.csv")
    jobs = {
        "inspect": (["inspect", download], partial(medalist.inspect, download)),
        "check": (["check", run.submission, download], partial(medalist.check, run.submission, download)),
        "report": (["report", path], run.write_report),
        "predict one row": (
            ["predict", path, scratch / "row.csv", "--out", scratch / "1.csv"],
            partial(run.predict, row),
        ),
        "predict test": (["predict", path, test, "--out", scratch / "all.csv"], partial(run.predict, test)),
        "blend": (
            ["blend", path, path, "--out", scratch / "a"],
            partial(medalist.blend, [path] * 2, out=scratch / "b"),
        ),
    }
    print("| | Command line | Python |\n|---|--:|--:|")
    for name, (words, call) in jobs.items():
        print(
            f"| {name} | {command(*words):.2f} s | {min(timeit.repeat(call, number=1, repeat=3)):.3f} s |", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "download", "test"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(options.run, options.download, options.test, Path(folder))
