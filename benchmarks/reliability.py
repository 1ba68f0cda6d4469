"""Kills runs at random moments, and scores pure noise. See docs/reliability.md."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import medalist


def write_noise(folder: Path, rows: int, seed: int) -> Path:
    """Numbers and keys of every richness, so that target encoding has something to overfit, and a coin for a target."""
    random, total = np.random.default_rng(seed), rows + rows // 2
    numbers = {f"number {at}": random.normal(size=total).round(4) for at in range(8)}
    keys = {f"key {size}": [f"k{level}" for level in random.integers(size, size=total)] for size in (3, 12, 60, 300)}
    table = pl.DataFrame({"id": np.arange(total)} | numbers | keys)
    folder.mkdir()
    table[:rows].with_columns(y=random.integers(2, size=rows)).write_csv(folder / "train.csv")
    table[rows:].write_csv(folder / "test.csv")
    table[rows:].select("id", y=0.5).write_csv(folder / "sample_submission.csv")
    return folder


def noise(scratch: Path, count: int, rows: int, seconds: float) -> None:
    scores = []
    for seed in range(count):
        download = write_noise(scratch / f"noise-{seed}", rows, seed)
        run = medalist.run(download, metric="auc", time=seconds, out=scratch / f"run-{seed}", quiet=True)
        scores.append(run.cv)
        print(f"seed {seed}: cv {run.cv:.4f} from {len(run.record.models)} models", flush=True)
    print(f"mean cv AUC {np.mean(scores):.4f}, from {min(scores):.4f} to {max(scores):.4f}")


def kills(scratch: Path, count: int, rows: int, seconds: float) -> None:
    download, random = write_noise(scratch / "download", rows, 0), np.random.default_rng(0)
    killed = left = valid = resumed = orphans = 0
    for attempt in range(10 * count):
        out = scratch / f"run-{attempt}"
        command = [sys.executable, "-m", "medalist", "run", download, "--metric", "auc", "--quiet", "--out", out]
        command += ["--time", f"{seconds}s"]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        time.sleep(random.uniform(0, seconds))
        if process.poll() is not None:
            continue
        workers = process.children(recursive=True)
        process.kill()
        process.wait()
        killed += 1
        while any(map(_is_alive, workers)) and time.time() < process.create_time() + seconds + 5:
            time.sleep(0.02)
        orphans += sum(map(_is_alive, workers))
        if (submission := out / "submission.csv").exists():
            left, valid = left + 1, valid + (not medalist.check(submission, download))
        status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
        resumed += status == 0 and not medalist.check(submission, download)
        if killed == count:
            break
    print(f"{killed} kills: {valid} of {left} submissions left were valid, {resumed} resumed, {orphans} orphans")


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["kills", "noise"])
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"kills": kills, "noise": noise}[options.check](Path(folder), options.count, options.rows, options.seconds)
