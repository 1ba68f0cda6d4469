import json
import shutil
import signal
import subprocess
import sys
import time

import polars as pl
import psutil
import pytest
from contests import COMMAND, binary_contest, medalist_command, read_submission, table, write_contest
from polars.testing import assert_frame_equal

import medalist

QUICK = ("--models", "linear", "--metric", "auc", "--cpus", 1, "--time", "2m")


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    return binary_contest(tmp_path_factory.mktemp("contest") / "download").folder


@pytest.fixture(scope="module")
def finished(download, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "run"
    return out, medalist_command("run", download, *QUICK, "--out", out)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start_long_run(download, out):
    """Returns once a model is in the submission."""
    words = ["run", download, "--models", "linear,network", "--metric", "auc", "--cpus", 1, "--out", out]
    config = out.with_suffix(".toml")
    config.write_text("[settings.network]\nepochs = 1000000\n")
    process = subprocess.Popen([*COMMAND, *map(str, words), "--config", config], stderr=subprocess.PIPE, text=True)
    for awaited in ("linear fold 5", "blend of"):
        assert any(awaited in line for line in process.stderr)
    return process


def test_run_reports_on_stdout_and_shows_progress_on_stderr(finished):
    out, result = finished
    assert result.returncode == 0, result.stderr
    assert "cv auc: 0.9" in result.stdout
    assert str(out / "submission.csv") in result.stdout
    assert "linear fold 5" in result.stderr
    record = json.loads((out / "run.json").read_text())
    assert (record["format"], record["metric"], record["models"][0]["name"]) == (3, "auc", "linear")
    assert record["cv"] == pytest.approx(record["models"][0]["cv"], abs=0.02)


def test_check_accepts_the_submission_and_refuses_a_short_one(finished, download, tmp_path):
    submission = finished[0] / "submission.csv"
    assert medalist_command("check", submission, download).returncode == 0
    (tmp_path / "short.csv").write_text("".join(submission.read_text().splitlines(keepends=True)[:-1]))
    refused = medalist_command("check", tmp_path / "short.csv", download)
    assert (refused.returncode, "99" in refused.stderr) == (2, True)


def test_inspect_prints_the_contract_as_json(download):
    found = json.loads(medalist_command("inspect", download, "--json", "--folds", 3, "--column", "age=ignored").stdout)
    assert found["targets"] == ["sold"]
    assert found["columns"] == {"id": "id", "size": "number", "age": "ignored", "shop": "category"}
    assert (found["validation"]["kind"], found["validation"]["folds"], found["links"]) == ("stratified", 3, [])


def test_a_guessed_metric_is_shown_as_a_guess(download):
    line = next(line for line in medalist_command("inspect", download).stdout.splitlines() if line.startswith("metric"))
    assert "A GUESS" in line


def test_a_moved_run_without_its_cache_predicts_the_same(finished, download, tmp_path):
    moved = shutil.copytree(finished[0], tmp_path / "moved", ignore=shutil.ignore_patterns("cache"))
    assert medalist_command("predict", moved, download, "--out", tmp_path / "again.csv").returncode == 0
    again = pl.read_csv(tmp_path / "again.csv", schema_overrides={"id": pl.String})
    assert_frame_equal(again, read_submission(medalist.load(moved)), abs_tol=1e-5)


def test_a_rows_answer_does_not_depend_on_the_rows_beside_it(finished, download):
    run, rows = medalist.load(finished[0]), pl.read_csv(download / "test.csv", infer_schema=False)
    rows = rows.with_columns(shop=pl.when(pl.col("id") == "00302").then(pl.lit("a new shop")).otherwise("shop"))
    together = run.predict(rows)
    for at in (0, 2):
        assert float(run.predict(rows[at])["sold"][0]) == pytest.approx(float(together["sold"][at]), abs=1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--time", "soon"], "--time"),
        (["--metric", "dice"], "--metric"),
        (["--models", "lightgmb"], "lightgbm"),
        (["--models", "cnn"], "reads nothing"),
        (["--target", "price"], "price"),
        (["--cpus", "0"], "--cpus"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_written(download, tmp_path, words, message):
    result = medalist_command("run", download, *words, cwd=tmp_path)
    assert (result.returncode, message in result.stderr, "Traceback" in result.stderr) == (2, True, False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"linear": {"smothing": 1}}}, "smothing"),
        ({"settings": {"linear": {"skip": ["crosses"]}}}, "crosses"),
        ({"settings": {"naive-bayes": {"smothing": 1}}}, "smothing"),
        ({"views": {"table": {"skp": ["lag"]}}}, "skp"),
        ({"views": {"words": {"lower": True}}}, "lowercase"),
    ],
)
def test_a_misspelt_setting_is_an_error_before_anything_is_written(download, tmp_path, options, message):
    with pytest.raises(medalist.InputError, match=message):
        medalist.run(download, models="linear", out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_any_script_prints_on_a_narrow_console(tmp_path, monkeypatch):
    features, signal = table()
    contest = write_contest(tmp_path / "download", features, {"등록차량수": signal})
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert json.loads(medalist_command("inspect", contest.folder, "--json").stdout)["targets"] == ["등록차량수"]


def test_a_containers_cores_are_used_and_not_the_hosts(download, tmp_path, monkeypatch):
    # joblib reads a control group's quota, and this variable in the same place.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert medalist.run(download, models="linear", out=tmp_path / "run", quiet=True).record.origin.cpus == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads other processes' maps")
def test_workers_take_one_thread_each_and_keep_torch_apart_from_lightgbm(download, tmp_path):
    config = tmp_path / "long.toml"
    config.write_text("[settings.network]\nepochs = 1000000\n")
    words = [
        "run",
        download,
        "--models",
        "lightgbm,network",
        "--cpus",
        1,
        "--out",
        tmp_path / "run",
        "--config",
        config,
    ]
    with subprocess.Popen([*COMMAND, *map(str, words)], stderr=subprocess.PIPE, text=True) as process:
        assert any("lightgbm fold 1" in line for line in process.stderr)
        workers = psutil.Process(process.pid).children()
        maps = ["".join(region.path for region in worker.memory_maps()) for worker in workers]
        threads = {worker.environ()["OMP_NUM_THREADS"] for worker in workers}
        process.kill()
    assert sorted(("libtorch" in paths, "lib_lightgbm" in paths) for paths in maps) == [(False, True), (True, False)]
    assert threads == {"1"}


def test_out_never_overwrites_another_run_a_foreign_folder_or_the_download(finished, download, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out, message in ((finished[0], "different run"), (tmp_path, "not a run's"), (download / "run", "inside")):
        before = contents(out)
        with pytest.raises(medalist.InputError, match=message):
            medalist.run(download, metric="auc", seed=1, out=out)
        assert contents(out) == before


def test_a_budget_too_short_for_any_model_fails_but_leaves_a_valid_file(download, tmp_path):
    result = medalist_command("run", download, "--time", "0.01s", "--out", tmp_path / "run")
    assert (result.returncode, "No model finished" in result.stderr) == (1, True)
    assert medalist.check(tmp_path / "run" / "submission.csv", download) == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("stop", "status"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGHUP", 130), ("SIGKILL", -9)])
def test_a_stopped_run_keeps_its_work_leaves_no_process_and_resumes(download, tmp_path, stop, status):
    out = tmp_path / "runs" / "stopped"
    out.parent.mkdir()
    with start_long_run(download, out) as process:
        with pytest.raises(medalist.InputError, match="another run"):
            medalist.run(download, metric="auc", out=out)
        workers = psutil.Process(process.pid).children()
        process.send_signal(getattr(signal, stop))
        assert process.wait() == status
    while any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
        time.sleep(0.05)
    assert medalist.check(out / "submission.csv", download) == []
    assert (out / "report.html").exists() == (stop != "SIGKILL")
    kept = {path: path.stat().st_mtime_ns for path in out.glob("models/linear/fold-*/result")}
    resumed = medalist_command("run", download, *QUICK, cwd=tmp_path)
    assert "runs/stopped" in resumed.stdout
    assert len(kept) == 5
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_a_crashed_model_is_reported_and_the_others_go_on(download, tmp_path):
    with start_long_run(download, tmp_path / "run") as process:
        while "network" not in medalist.load(tmp_path / "run").record.failures:
            for worker in psutil.Process(process.pid).children():
                if any("libtorch" in region.path for region in worker.memory_maps()):
                    worker.kill()
            time.sleep(0.1)
        process.terminate()
    run = medalist.load(tmp_path / "run")
    assert "process ended" in run.record.failures["network"]
    assert run.cv > 0.9


def test_models_lists_each_family():
    names = {line.split()[0] for line in medalist_command("models").stdout.splitlines()}
    assert {"lightgbm", "catboost", "linear", "forest", "network", "cnn", "bag"} <= names


def test_demo_does_the_whole_job(tmp_path):
    result = medalist_command("demo", "--time", "15s", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) > 0.97
