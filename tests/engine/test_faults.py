"""Models that misbehave, disks that fill and folders that are damaged."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time

import pytest
from contests import COMMAND, binary_contest, medalist_command
from sklearn.linear_model import LogisticRegression

import medalist

QUICK = {"time": 120, "metric": "auc", "models": "linear", "cpus": 1, "quiet": True}


def faulty(fault):
    class Faulty(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            fault()

    return Faulty()


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    return binary_contest(tmp_path_factory.mktemp("contest") / "download").folder


@pytest.fixture(scope="module")
def finished(download, tmp_path_factory):
    return medalist.run(download, out=tmp_path_factory.mktemp("runs") / "run", **QUICK)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "run")


def test_models_that_raise_crash_or_run_out_of_memory_are_reported_and_the_rest_run(download, tmp_path):
    faults = {"raises": lambda: 1 / 0, "crashes": lambda: os._exit(9), "greedy": lambda: bytearray(1 << 60)}
    estimators = {name: faulty(fault) for name, fault in faults.items()} | {"sound": LogisticRegression()}
    run = medalist.run(download, estimators=estimators, out=tmp_path / "run", **QUICK | {"models": "own"})
    assert "ZeroDivisionError" in run.record.failures["raises"]
    assert "status 9" in run.record.failures["crashes"]
    assert "MemoryError" in run.record.failures["greedy"]
    assert run.record.models[0].name == "sound"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process's own memory from its files'")
def test_a_worker_that_hoards_memory_is_replaced(download, tmp_path):
    class Hoarder(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            assert not hasattr(sys, "hoard")
            sys.hoard = b"x" * 500_000_000
            return super().fit(X, y, sample_weight)

    options = QUICK | {"models": "own", "folds": 2, "fixed_plan": True}
    run = medalist.run(download, estimators={"hoarder": Hoarder()}, out=tmp_path / "run", **options)
    assert not run.record.failures
    assert run.cv > 0.9


@pytest.mark.slow
def test_a_first_model_that_hangs_does_not_end_the_run(download, tmp_path):
    estimators = {"hangs": faulty(lambda: time.sleep(1e6)), "sound": LogisticRegression()}
    options = QUICK | {"models": "own", "time": 30, "folds": 10}
    run = medalist.run(download, estimators=estimators, out=tmp_path / "run", **options)
    assert "stopped" in run.record.failures["hangs"]
    assert run.cv > 0.9


def test_the_deadline_ends_a_step_that_cannot_be_interrupted(download, tmp_path):
    options = QUICK | {"models": "own", "time": 3}
    with pytest.raises(medalist.MedalistError, match="No model finished"):
        medalist.run(download, estimators={"hangs": faulty(lambda: time.sleep(1e6))}, out=tmp_path / "run", **options)
    assert medalist.check(tmp_path / "run" / "submission.csv", download) == []


def test_a_model_cut_short_never_competes_with_a_whole_one(download, tmp_path):
    marks = tmp_path / "folds done"

    class Tiring(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            with marks.open("a") as file:
                file.write("x")
            if len(marks.read_text()) > 2:
                raise RuntimeError("tired")
            return super().fit(X, y)

    run = medalist.run(
        download, estimators={"tiring": Tiring()}, out=tmp_path / "run", **QUICK | {"models": "linear,own"}
    )
    assert (run.path / "models" / "tiring" / "fold-1" / "result").exists()
    assert {model.family for model in run.record.models} == {"linear"}


@pytest.mark.skipif(sys.platform == "win32", reason="limits file sizes as POSIX does")
def test_a_disk_that_takes_no_more_loses_nothing(download, copy):
    import resource

    before = (copy / "submission.csv").read_bytes()
    words = [*COMMAND, "run", download, "--metric", "auc", "--out", copy]
    result = subprocess.run(
        words,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert (result.returncode, "too large" in result.stderr, "Traceback" in result.stderr) == (1, True, False)
    assert (copy / "submission.csv").read_bytes() == before
    assert medalist.run(download, out=copy, **QUICK).cv > 0.9


def test_the_download_is_never_written_to_even_from_inside_it(tmp_path):
    download = binary_contest(tmp_path / "download").folder
    before = {path: path.stat().st_mtime_ns for path in (download, *download.iterdir())}
    assert medalist_command("run", ".", "--models", "linear", "--cpus", 1, cwd=download).returncode == 0
    assert before == {path: path.stat().st_mtime_ns for path in (download, *download.iterdir())}
    assert len(list(tmp_path.glob("runs/*/submission.csv"))) == 1


def test_input_that_changed_between_resumes_is_refused(download, copy, tmp_path):
    changed = shutil.copytree(download, tmp_path / "download")
    assert medalist.run(changed, out=copy, **QUICK).cv > 0.9
    (changed / "test.csv").write_text((changed / "test.csv").read_text().replace("shop a", "shop b"))
    with pytest.raises(medalist.InputError, match="different run"):
        medalist.run(changed, out=copy, **QUICK)


@pytest.mark.parametrize(
    "part", ["run.json", "problem/arrays.safetensors", "reading/*.parquet", "models/linear/fold-0/weights/value.json"]
)
def test_a_damaged_part_is_named(download, copy, part):
    for path in copy.glob(part):
        path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(medalist.InputError, match=f"{part.split('/')[0]}.* damaged"):
        medalist.load(copy).predict(download)


def test_a_damaged_unit_is_trained_again_on_resume(download, finished, copy):
    (copy / "models" / "linear" / "fold-2" / "result" / "value.json").write_text("{")
    assert medalist.run(download, out=copy, **QUICK).cv == pytest.approx(finished.cv)


def test_a_newer_format_asks_for_an_upgrade(copy):
    (copy / "run.json").write_text(json.dumps({"format": 999}))
    with pytest.raises(medalist.InputError, match="Upgrade"):
        medalist.load(copy)


def test_opening_a_run_executes_nothing_from_it(download, copy, tmp_path):
    class Planted:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    (copy / "own.pickle").write_bytes(pickle.dumps(Planted()))
    run = medalist.load(copy)
    run.write_report()
    with pytest.raises(medalist.InputError, match="--trust"):
        run.predict(download)
    medalist.run(download, out=copy, **QUICK).predict(download)
    assert not (tmp_path / "executed").exists()


def test_compiled_models_run_where_no_cache_can_be_written(download, tmp_path, monkeypatch):
    # Root may write anywhere, so Numba is told to look only in a folder that cannot exist.
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(download / "train.csv" / "cache"))
    options = QUICK | {"models": "forest", "folds": 2, "fixed_plan": True}
    assert medalist.run(download, out=tmp_path / "run", **options).cv > 0.9
