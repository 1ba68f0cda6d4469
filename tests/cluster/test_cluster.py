"""Runs on a real head and two one-core nodes. The tests share them, in order, and the last kills one."""

import contextlib
import json
import re
import signal
import subprocess
import time

import numpy as np
import polars as pl
import psutil
import pytest
from cluster.loopback import Cluster
from contests import COMMAND, binary_contest, read_submission, write_contest
from polars.testing import assert_frame_equal

import medalist
from medalist.engine.folder.store import RunFolder

pytest.importorskip("ray")

OURS = re.compile(r"medalist\.engine\.execution\.worker|ray::(?:NodeAgent|TeamLeader|TrainController|RayTrainWorker)")


@pytest.fixture(scope="module")
def cluster():
    with contextlib.closing(Cluster()) as cluster:
        yield cluster.start(nodes=2)


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    return binary_contest(tmp_path_factory.mktemp("contest") / "download").folder


@contextlib.contextmanager
def running(cluster, download, out, *words):
    command = [*COMMAND, *map(str, ("run", download, "--cluster", cluster.address, "--out", out, *words))]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=cluster.environment) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, awaited):
    said = ""
    while awaited not in said:
        line = process.stderr.readline()
        assert line, said
        said += line


def leftovers(cluster):
    """A run's processes and files on the nodes. Ray takes a moment to end its actors."""
    given_up = time.monotonic() + 30
    while True:
        found = [path for node in cluster.nodes for path in cluster.scratch(node).glob("medalist-node-*")]
        for process in cluster.processes():
            with contextlib.suppress(psutil.Error):
                found += OURS.findall(" ".join(process.cmdline()))
        if not found or time.monotonic() > given_up:
            return found
        time.sleep(0.2)


def test_one_network_trains_on_both_nodes_and_ctrl_c_leaves_nothing(cluster, tmp_path):
    random = np.random.default_rng(0)
    kinds, pixels = random.integers(2, size=400), random.integers(60, size=(400, 64))
    pixels[kinds == 1, :32] += 150
    features = pl.DataFrame({"id": range(400)} | {f"pixel{at}": column for at, column in enumerate(pixels.T)})
    contest = write_contest(tmp_path / "download", features, {"kind": kinds})
    (config := tmp_path / "short.toml").write_text("[settings.cnn]\nepochs = 5\nwidth = 8\nbatch_size = 16\n")
    words = ("--models", "cnn", "--ranks", 2, "--metric", "accuracy", "--config", config)
    with running(cluster, contest.folder, tmp_path / "run", *words) as process:
        read_until(process, "blend of")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    run = medalist.load(tmp_path / "run")
    assert (read_submission(run)["kind"] == contest.answers["kind"]).mean() > 0.95
    assert {recipe.claim.ranks for recipe in RunFolder(run.path).load_recipes()} == {2}
    assert not leftovers(cluster)


def test_a_run_resumes_and_a_lost_nodes_unit_runs_again(cluster, download, tmp_path):
    words = ("--models", "linear", "--metric", "auc", "--folds", 20)
    with running(cluster, download, tmp_path / "run", *words) as process:
        read_until(process, "linear fold")
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("run/models/linear/*/result")}
    with running(cluster, download, tmp_path / "run", *words) as process:
        read_until(process, "linear fold")
        # Held, so that the run cannot finish while the node is dying.
        (held := psutil.Process(process.pid)).suspend()
        cluster.kill(cluster.nodes[0])
        held.resume()
        said = process.stderr.read()
        assert process.wait() == 0, said
    assert "will run again: node 127.0.0.1 was lost" in said
    record, run = json.loads((tmp_path / "run/run.json").read_text()), medalist.load(tmp_path / "run")
    assert record["cv"] > 0.9
    assert not record["failures"]
    assert all(RunFolder(run.path).result("linear", fold).exists() for fold in range(20))
    assert kept and kept == {path: path.stat().st_mtime_ns for path in kept}
    assert not medalist.check(run.submission, download)
    assert not leftovers(cluster)
    run.predict(download, tmp_path / "again.csv")
    again = pl.read_csv(tmp_path / "again.csv", schema_overrides={"id": pl.String})
    assert_frame_equal(again, read_submission(run), abs_tol=1e-5)
