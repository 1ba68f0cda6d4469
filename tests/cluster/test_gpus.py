"""GPUs that do not work, and GPUs that are full, with stand-ins for both."""

import re
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from contests import binary_contest, every_kind_of_data, write_contest
from tiny_encoders import save_text_encoder

import medalist
from medalist.api.inspection import understood
from medalist.engine.execution import gpus
from medalist.engine.execution.orders import BuildView, Train
from medalist.engine.execution.worker import carry_out_within_memory
from medalist.engine.folder.own_code import OwnCode
from medalist.engine.folder.store import RunFolder
from medalist.engine.session import Session
from medalist.training import devices
from medalist.training.batch_limit import batch_limit
from medalist.training.recipe import Recipe


@pytest.fixture
def listed_gpus(tmp_path, monkeypatch):
    """Two that `nvidia-smi` lists, and on which no operation can run."""
    if sys.platform == "win32":
        pytest.skip("The stand-in for nvidia-smi is a shell script.")
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(gpus, "_torch_has_cuda", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(
    ("allowed", "found"), [(None, ["GPU-a", "GPU-b"]), ("1", ["1"]), ("", []), ("-1", []), ("1,7,0", ["1"])]
)
def test_gpus_are_found_as_cuda_would(allowed, found, listed_gpus, monkeypatch):
    if allowed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert gpus.find_gpus() == found


def test_a_gpu_that_cannot_run_is_named_and_the_plan_is_for_a_cpu(listed_gpus, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-a")
    run = medalist.run(
        binary_contest(tmp_path / "download").folder,
        out=tmp_path / "run",
        models="network",
        metric="auc",
        folds=2,
        cpus=1,
        fixed_plan=True,
        report=False,
        quiet=True,
        settings={"network": {"epochs": 5}},
    )
    assert "warning: The GPU cannot run this torch (" in str(run)
    assert not any(recipe.claim.gpu for recipe in RunFolder(run.path).load_recipes())
    assert run.cv > run.record.baseline and not run.record.failures


def test_a_process_whose_gpu_has_no_kernels_uses_the_cpu(monkeypatch, capsys):
    # torch's meta device is available, and computes nothing.
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: torch.device("meta"))
    assert devices.best_device.__wrapped__() == torch.device("cpu")
    assert "cannot use the GPU" in capsys.readouterr().err


@pytest.fixture
def room():
    """Its `rows` are the most that any layer takes at once."""

    def refuse(layer, arguments):
        if isinstance(layer, torch.nn.Linear) and len(arguments[0]) > room.rows:
            raise torch.OutOfMemoryError("no room")

    room = SimpleNamespace(rows=5)
    with torch.nn.modules.module.register_module_forward_pre_hook(refuse):
        yield room
    batch_limit.lift()


@pytest.fixture
def texts(tmp_path):
    """A run folder that is ready for units, and an encoder."""
    features, kinds = every_kind_of_data(120)
    contest = write_contest(
        tmp_path / "download", features.select("id", "story"), {"kind": np.array(list("abc"))[kinds]}
    )
    with understood(contest.folder, None, {"metric": "accuracy", "folds": 3}) as read:
        session = Session(None, read.options, *read.split(), OwnCode())
    with session.opened(folder := RunFolder(tmp_path / "run"), time.monotonic(), 1):
        return folder, save_text_encoder(tmp_path / "encoder"), kinds[90:]


def train(recipe, folder, encoder=""):
    carry_out_within_memory(BuildView(recipe, recipe.view, str(folder.path), 1, encoder, 100), time.perf_counter())
    carry_out_within_memory(Train(recipe, str(folder.path), 0, 100, 100, True), time.perf_counter())
    return folder.load_result(recipe.name, 0).test.argmax(1)


def test_a_view_is_encoded_in_parts_where_a_batch_does_not_fit(texts, room):
    folder, encoder, kinds = texts
    assert (train(Recipe("kernel", "frozen-kernel", "embeddings"), folder, encoder) == kinds).mean() > 0.9


def test_training_starts_again_with_half_the_batch_that_failed(texts, room, capsys):
    folder, encoder, kinds = texts
    recipe = Recipe("tuned", "tuned-encoder", "raw-text", {"pretrained": encoder, "epochs": 6})
    assert (train(recipe, folder) == kinds).mean() > 0.9
    assert re.findall(r"trying (\d+) rows", capsys.readouterr().err) == ["8", "4"]
    room.rows = 1
    with pytest.raises(torch.OutOfMemoryError):
        train(recipe, folder)
