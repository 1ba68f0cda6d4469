"""Plans cut to machines, GPUs and wrong options: what needs neither a cluster nor a device."""

import socket
import subprocess
import sys
import threading
from collections import Counter

import pytest
from contests import binary_contest

import medalist
from medalist.competition.schema import Schema
from medalist.engine.cluster import connection
from medalist.engine.cluster import transfer as parcels
from medalist.engine.execution import processes, workers
from medalist.engine.execution.orders import Reply, Train
from medalist.engine.folder.store import RunFolder
from medalist.planning.machines import Machine, fitted, placed
from medalist.training.recipe import Claim, Recipe, Situation

CNN, TREES = Recipe("cnn", "cnn", "images", claim=Claim(threads=4)), Recipe("lightgbm", "lightgbm", "table")


def place(machines, seconds=7200, rows=1_000_000, ranks=None, plan=(TREES, CNN)):
    cpus = sum(machine.cpus for machine in machines)
    return placed(list(plan), Situation(Schema("train", ()), None, rows, 10, 5, seconds, cpus), machines, ranks)


def test_no_process_is_wider_than_a_node():
    assert fitted(CNN, [Machine(2, 0), Machine(3, 0)]).claim.threads == 3


@pytest.mark.parametrize(("cpus", "devices"), [(16, 1), (5, 2), (7, 4), (8, 2), (2, 8)])
def test_a_network_on_a_gpu_leaves_cores_for_other_models(cpus, devices):
    machines = [Machine(cpus, devices)]
    claim = fitted(CNN, machines).claim
    assert claim.gpu and 1 <= claim.threads <= max(cpus // (2 * devices), 1)
    assert fitted(TREES, machines) == TREES


@pytest.mark.parametrize(
    ("machines", "options", "ranks"),
    [
        ([Machine(8, 2)] * 2, {"seconds": 900}, 4),
        ([Machine(8, 2)] * 2, {"seconds": 300}, 1),
        ([Machine(8, 2)] * 2, {"rows": 5000}, 1),
        ([Machine(8, 2)] * 2, {"ranks": 1}, 1),
        ([Machine(8, 2), Machine(8, 0)], {}, 1),
        ([Machine(8, 0)] * 3, {}, 3),
        ([Machine(8, 0)] * 3, {"seconds": 900}, 1),
        ([Machine(1, 0)] * 2, {"seconds": 60, "ranks": 5}, 2),
    ],
)
def test_a_network_is_shared_where_that_pays_or_is_asked_for(machines, options, ranks):
    trees, network = place(machines, **options)
    assert (trees, network.claim.ranks) == (TREES, ranks)
    assert fitted(network, machines) == network


def test_a_team_shrinks_with_its_cluster():
    smaller = fitted(place([Machine(8, 0)] * 3)[1], [Machine(8, 0)] * 2)
    assert (smaller.claim.ranks, smaller.claim.threads) == (2, 16)


def test_a_shared_networks_readers_run_only_the_fold_that_it_has():
    sentence = Recipe("sentence", "sentence", "sentence", refit="never", nested=True)
    reader = Recipe("lightgbm-sentence", "lightgbm", "table", refit="never", inputs=("sentence",))
    plan = place([Machine(8, 0)] * 2, ranks=2, plan=[TREES, sentence, reader])
    assert [recipe.claim.folds for recipe in plan] == [None, 1, 1]


def test_replay_refuses_a_network_that_several_processes_shared(tmp_path):
    download = binary_contest(tmp_path / "download").folder
    run = medalist.run(download, models="linear", folds=2, cpus=1, quiet=True, report=False, out=tmp_path / "run")
    for recipe in (folder := RunFolder(run.path)).load_recipes():
        folder.save_recipe(recipe.claiming(ranks=2))
    with pytest.raises(medalist.InputError, match="--ranks 1"):
        medalist.replay(run.path, out=tmp_path / "again")
    assert not (tmp_path / "again").exists()


def test_ranks_need_a_network():
    with pytest.raises(medalist.InputError, match="no large network"):
        place([Machine(1, 0)] * 2, ranks=2, plan=[TREES])


def test_each_gpu_carries_one_unit_at_a_time(monkeypatch):
    both_busy, busy, given = threading.Barrier(2, timeout=60), set(), []

    def carry_out(self, order, patience, gpu, log):
        given.append(gpu)
        if gpu:
            assert gpu not in busy
            busy.add(gpu)
            both_busy.wait()
            busy.remove(gpu)
        return Reply()

    monkeypatch.setattr(workers, "find_gpus", lambda: ["0", "1"])
    monkeypatch.setattr(processes.Processes, "carry_out", carry_out)
    workers.LocalWorkers(64).run_all(Train(recipe, "", 0, 1, 1, False) for recipe in [CNN] * 6 + [TREES])
    assert Counter(given) == {"0": 3, "1": 3, None: 1}


def test_a_parcel_replaces_what_an_interrupted_unit_left(tmp_path):
    for folder, name, content in (("sent", "full", b"abc"), ("sent", "empty", b""), ("kept", "stale", b"x")):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / name).write_bytes(content)
    parcels.unpack(parcels.pack(tmp_path / "sent"), tmp_path / "kept")
    assert {path.name: path.read_bytes() for path in (tmp_path / "kept").iterdir()} == {"full": b"abc", "empty": b""}


def test_a_wrong_cluster_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    download = binary_contest(tmp_path / "download").folder

    def refused(message, **options):
        with pytest.raises(medalist.InputError, match=message):
            medalist.run(download, out=tmp_path / "run", **options)

    monkeypatch.setattr(connection, "find_spec", lambda name: True)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused("nothing answers", cluster=f"127.0.0.1:{deaf.getsockname()[1]}")
    refused("not an address", cluster="127.0.0.1")
    refused("not an address", cluster="ray://127.0.0.1:10001")
    refused("--ranks", ranks=2)
    monkeypatch.setattr(connection, "find_spec", lambda name: None)
    refused(r"pip install .*\[ray\]", cluster="auto")
    assert not (tmp_path / "run").exists()


def test_a_local_run_never_imports_ray(tmp_path):
    script = (
        "import sys, medalist; medalist.run(sys.argv[1], models='linear', folds=2, cpus=1); print('ray' in sys.modules)"
    )
    command = [sys.executable, "-c", script, binary_contest(tmp_path / "download").folder]
    assert subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True).stdout == "False\n"
