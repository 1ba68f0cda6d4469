"""Whole runs against a stand-in for the hub, which serves tiny models under the default ones' names."""

import hashlib
import json
import os
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import polars as pl
import pytest
from contests import COMMAND, read_submission
from polars.testing import assert_frame_equal
from tiny_encoders import save_picture_encoder, save_text_encoder

import medalist

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlparse(self.path).path)
        self.server.requests.append((self.command, path))
        folder = self.server.models["pictures" if "dinov2" in path else "text"]
        files = [
            {"type": "file", "path": each.name, "size": each.stat().st_size, "oid": COMMIT} for each in folder.iterdir()
        ]
        if "/resolve/" in path:
            content = (folder / path.rpartition("/")[2]).read_bytes()
        elif "/tree/" in path:
            content = json.dumps(files).encode()
        else:
            siblings = [{"rfilename": each["path"], "size": 3_000_000} for each in files]
            content = json.dumps({"id": "a/b", "sha": COMMIT, "siblings": siblings, "tags": ["license:mit"]}).encode()
        self.send_response(200)
        headers = {"Content-Length": len(content), "X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(content).hexdigest()}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content * (self.command == "GET"))

    do_HEAD = do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("text", "pictures")}
    save_text_encoder(folders["text"])
    save_picture_encoder(folders["pictures"])
    for folder in folders.values():
        (folder / "pytorch_model.bin").write_text("a pickle")
        (folder / "modeling.py").write_text("raise SystemExit")
    return folders


@pytest.fixture
def hub(models):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.models, server.requests = models, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def command(tmp_path):
    def call(port, *words):
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{port}",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
        }
        words = [*COMMAND, *map(str, words)]
        return subprocess.run(words, capture_output=True, text=True, env=os.environ | hub, check=False)

    return call


def test_inspect_names_the_models_and_fetches_nothing(hub, command, contest_of):
    download = contest_of("story", "photo").folder
    said = command(hub.server_port, "inspect", download, "--time", "2m").stdout
    assert "pretrained for pictures: facebook/dinov2-" in said and "MB, licence: Apache-2.0" in said
    assert "pretrained for text: sentence-transformers/all-" in said and not hub.requests
    said = command(hub.server_port, "inspect", download, "--pretrained", "someone/words").stdout
    assert "pretrained for text: someone/words, 3 MB, licence: mit" in said
    assert not any("safetensors" in path for _, path in hub.requests)


def test_only_safe_weights_are_fetched_and_the_run_then_needs_no_network(hub, command, contest_of, tmp_path):
    contest, out = contest_of("story", "photo"), tmp_path / "run"
    words = ("--models", "frozen-kernel", "--metric", "accuracy", "--folds", 2, "--fixed-plan", "--cpus", 1)
    result = command(hub.server_port, "run", contest.folder, *words, "--time", "2m", "--out", out)
    assert result.returncode == 0 and "failed" not in result.stdout, result.stderr
    assert result.stderr.index("licence") < result.stderr.index("fetching")
    assert {method for method, _ in hub.requests} <= {"GET", "HEAD"}
    assert not [path for _, path in hub.requests if path.endswith((".bin", ".py"))]
    shutil.rmtree(tmp_path / "cache")
    run = medalist.load(out.rename(tmp_path / "moved"))
    assert (read_submission(run)["kind"] == contest.answers["kind"]).mean() > 0.9
    assert_frame_equal(run.predict(contest.folder), read_submission(run).cast(pl.String), check_dtypes=False)
    assert 'class="picture"' in run.write_report().read_text("utf-8")
    with pytest.raises(medalist.InputError, match="which is pretrained"):
        medalist.run(contest.folder, metric="accuracy", folds=2, pretrained=False, out=run.path)


@pytest.mark.slow
def test_a_run_on_an_archive_resumes_with_its_files_in_another_place_and_replays(models, contest_of, tmp_path):
    archive = shutil.make_archive(tmp_path / "download", "zip", contest_of("photo").folder)
    options = {"metric": "logloss", "folds": 2, "cpus": 1, "fixed_plan": True, "quiet": True, "out": tmp_path / "run"}
    options |= {"pretrained": models["pictures"], "views": {"photos": {"side": 70}}}
    medalist.run(archive, models="frozen-kernel", **options)
    run = medalist.run(archive, models="second-look", **options)
    assert not run.record.failures and run.cv < 0.3
    assert medalist.replay(run.path, out=tmp_path / "again").submission.read_bytes() == run.submission.read_bytes()


def test_a_hub_that_never_answers_is_given_up_and_the_closing_lines_say_so(command, contest_of, tmp_path):
    (config := tmp_path / "quick.toml").write_text("[settings.cnn]\nepochs = 1\nwidth = 4\ntest_views = 1\n")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        words = ("--metric", "accuracy", "--fixed-plan", "--cpus", 1, "--config", config, "--out", tmp_path / "run")
        result = command(silent.getsockname()[1], "run", contest_of("photo").folder, *words)
    assert result.returncode == 0 and "hub is out of reach. The run went on without." in result.stdout
    assert {model.family for model in medalist.load(tmp_path / "run").record.models} == {"hog", "cnn"}


def test_forbidden_models_are_neither_planned_nor_run(contest_of, tmp_path):
    download = contest_of("story", "photo").folder
    assert "pretrained" in str(medalist.inspect(download))
    (download / "medalist.toml").write_text("pretrained = false")
    assert "pretrained" not in str(medalist.inspect(download))
    with pytest.raises(medalist.InputError, match="without a pretrained model"):
        medalist.run(download, models="tuned-encoder", out=tmp_path / "run")


def test_a_text_and_a_picture_model_can_be_named_together(models, contest_of):
    said = str(medalist.inspect(contest_of("story", "photo").folder, pretrained=list(models.values())))
    assert all(f"pretrained for {kind}: {folder}," in said for kind, folder in models.items())


def test_a_named_model_that_does_not_load_ends_the_run(models, contest_of, tmp_path):
    download, broken = contest_of("story").folder, shutil.copytree(models["text"], tmp_path / "broken")
    (broken / "tokenizer.json").unlink()
    for name, cause in ((tmp_path, "cannot load"), ("no/such-model", "cannot load"), (broken, "no vocabulary")):
        with pytest.raises(medalist.InputError, match=f"--pretrained: .*{cause}"):
            medalist.run(download, pretrained=name, models="frozen-kernel", out=tmp_path / "run", quiet=True)


def test_the_smallest_real_encoders_learn_beside_a_torchvision_that_does_not_import(contest_of, tmp_path):
    (tmp_path / "torchvision").mkdir()
    (tmp_path / "torchvision" / "__init__.py").write_text("raise RuntimeError('built for another torch')")
    usual = {name: value for name, value in os.environ.items() if name not in {"HF_HUB_OFFLINE", "HF_HUB_CACHE"}}
    contest, out = contest_of("story", "photo"), tmp_path / "run"
    (config := tmp_path / "small.toml").write_text("[views.photos]\nside = 70\n")
    names = "facebook/dinov2-small,sentence-transformers/all-MiniLM-L6-v2"
    words = [
        "run",
        contest.folder,
        "--pretrained",
        names,
        "--models",
        "frozen-kernel",
        "--config",
        config,
        "--out",
        out,
    ]
    words += ["--metric", "accuracy", "--folds", 2, "--fixed-plan", "--cpus", 1]
    environment = usual | {"PYTHONPATH": os.pathsep.join([str(tmp_path), usual.get("PYTHONPATH", "")])}
    result = subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, env=environment, check=False)
    if "out of reach" in result.stderr:
        pytest.skip("there is no network")
    assert result.returncode == 0, result.stderr
    record = medalist.load(out).record
    assert not record.failures and len(record.models) == 3 and all(model.cv > 0.9 for model in record.models)
