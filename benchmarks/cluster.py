"""Time a fixed plan on two local cores and on two one-core Ray nodes, then kill a node under a deadline.

python benchmarks/cluster.py

Each time is of the whole command, so it includes joining the cluster, but not starting it.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl

import medalist

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).parents[1] / "tests/cluster"))
from contests import write_contest
from loopback import Cluster

MOST_RATIO = 1.15


def write_download(folder: Path, rows: int) -> Path:
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 20))
    signal = np.sin(2 * values[:, :8]).sum(1) + values[:, 8] * values[:, 9] + random.normal(size=rows)
    features = pl.DataFrame({"id": range(rows)} | {f"x{at}": column.round(4) for at, column in enumerate(values.T)})
    write_contest(folder, features, {"sold": (signal > 0).astype(int)})
    # An ample budget would otherwise lower the rate, and each of the three runs would take many minutes.
    (folder / "medalist.toml").write_text("[settings.lightgbm]\nlearning_rate = 0.1\n")
    return folder


def timed(download: Path, name: str, cluster: Cluster, *words: str) -> tuple[float, float]:
    """The seconds and the score."""
    out, began = download.with_name(name), time.monotonic()
    command = [sys.executable, "-m", "medalist", "run", download, "--out", out, "--cpus", "2", "--quiet", *words]
    plan = ["--models", "lightgbm,linear", "--metric", "auc", "--fixed-plan"]
    subprocess.run([*command, *plan], env=cluster.environment, stdout=subprocess.DEVNULL, check=True)
    seconds, record = time.monotonic() - began, json.loads((out / "run.json").read_text())
    if problems := medalist.check(out / "submission.csv", download) or record["failures"]:
        sys.exit(f"{name}: {problems}")
    print(f"{name:7} {seconds:5.1f} s  cv auc {record['cv']:.6f}  {len(record['models'])} models  valid", flush=True)
    return seconds, record["cv"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    with tempfile.TemporaryDirectory() as home, contextlib.closing(Cluster()) as cluster:
        download = write_download(Path(home, "download"), parser.parse_args().rows)
        local, local_score = timed(download, "local", cluster)
        on_nodes = ("--cluster", cluster.start(nodes=2).address)
        remote, remote_score = timed(download, "cluster", cluster, *on_nodes)
        deadline = round(local)
        threading.Timer(deadline / 2, cluster.kill, [cluster.nodes[0]]).start()
        wounded, _ = timed(download, "killed", cluster, *on_nodes, "--time", f"{deadline}s")
    print(f"cluster / local: {remote / local:.2f} (at most {MOST_RATIO}); killed: deadline {deadline} s")
    sys.exit(remote > MOST_RATIO * local or abs(remote_score - local_score) > 1e-6 or wounded > 1.03 * deadline + 1)


if __name__ == "__main__":
    main()
