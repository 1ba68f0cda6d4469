"""A long unit that is killed goes on from its last checkpoint. LightGBM's trees are checked in the same process."""

import multiprocessing
import shutil
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from contests import table, write_contest
from engine import in_a_worker
from msgspec import structs

import medalist
from medalist.api.inspection import understood
from medalist.engine.execution.orders import BuildView, Train
from medalist.engine.folder.own_code import OwnCode
from medalist.engine.folder.record import Contribution, Member
from medalist.engine.folder.store import RunFolder
from medalist.engine.scheduling.work_queue import WorkQueue
from medalist.engine.session import Session
from medalist.planning.machines import Machine
from medalist.training.recipe import Recipe

SETTINGS = {"lightgbm": {"leaves": 6}, "catboost": {"depth": 3}, "network": {"width": 16, "members": 1}}
OFTEN = 0.003


@pytest.fixture(scope="module")
def apart():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda *call: pool.submit(*call).result()


@pytest.fixture(scope="module")
def opened(tmp_path_factory, apart):
    """Two targets, so that a booster's unit has two loops."""
    home, (features, signal) = tmp_path_factory.mktemp("checkpoints"), table(1600)
    download = write_contest(home / "download", features, {"a": signal.round(3), "b": -signal.round(2)}).folder
    with understood(download, None, {"metric": "rmse", "folds": 2}) as read:
        session, folder = Session(download, read.options, *read.split(), OwnCode()), RunFolder(home / "run")
    with session.opened(folder, time.monotonic(), 1):
        apart(in_a_worker.train, BuildView(Recipe("linear", "linear", "table"), "table", str(folder.path), 1))
    return session, folder


def order_for(folder, family, name=None):
    return Train(Recipe(name or family, family, "table", SETTINGS[family]), str(folder.path), 0, 100, 1000, True)


def often(order):
    return structs.replace(order, checkpoint_seconds=OFTEN)


@pytest.mark.parametrize(("family", "loop"), [("lightgbm", 1), ("catboost", 1), ("network", 0)])
def test_a_unit_goes_on_from_its_checkpoint_and_is_as_good(opened, apart, family, loop):
    session, folder = opened
    order, place = order_for(folder, family), folder.checkpoints(family, 0)

    def train(*arguments):
        return in_a_worker.train(*arguments) if family == "network" else apart(in_a_worker.train, *arguments)

    # A short unit saves nothing.
    assert train(order, "0-000000")
    whole = folder.load_result(family, 0)
    shutil.rmtree(folder.result(family, 0))
    assert not train(often(order), f"{loop}-000002")
    assert not train(often(order), f"{loop}-000004") and not list(place.glob(f"{loop}-00000[012]"))
    assert train(order) and not place.exists()
    resumed, truth = folder.load_result(family, 0), session.problem.targets[session.folds.fold == 0]
    assert resumed.resumed and not whole.resumed
    assert np.abs(resumed.valid - truth).mean() == pytest.approx(np.abs(whole.valid - truth).mean(), rel=0.05)
    np.testing.assert_allclose(resumed.test[:, :loop], whole.test[:, :loop], atol=1e-5)


@pytest.mark.parametrize("fault", ["other settings", "damage"])
def test_a_checkpoint_that_does_not_fit_is_left_aside(opened, apart, fault):
    _, folder = opened
    order = order_for(folder, "lightgbm", fault)
    assert not apart(in_a_worker.train, often(order), "0-000000")
    if fault == "damage":
        next(folder.checkpoints(fault, 0).glob("*/*.zst")).write_bytes(b"broken")
    else:
        order = structs.replace(order, recipe=structs.replace(order.recipe, settings={}))
    assert apart(in_a_worker.train, order) and not folder.load_result(fault, 0).resumed


def test_an_interrupted_unit_comes_first_on_resume_and_replay_then_refuses_it(opened, apart, tmp_path):
    session, folder = opened
    order = order_for(folder, "lightgbm", "follow-up")
    assert not apart(in_a_worker.train, often(order), "0-000000")
    folder.save_recipe(order.recipe)
    queue = WorkQueue(folder, session.problem, [Machine(1, 0)], (), time.monotonic)
    queue.extend([Recipe("linear", "linear", "table")])
    assert apart(in_a_worker.train, queue.next_order([], 1000))
    member = Member((order.recipe,), 1, (Contribution("follow-up", 0, 1),))
    folder.save_record(structs.replace(folder.load_record(), roster=[member]))
    with pytest.raises(medalist.InputError, match="follow-up went on from a checkpoint"):
        medalist.replay(folder.path, out=tmp_path / "replay")


@pytest.mark.parametrize(
    "parameters", [{"objective": "multiclass", "num_class": 3}, {"extra_trees": True}, {"min_data_in_leaf": 800}]
)
def test_trees_applied_to_blocks_of_rows_give_lightgbms_own_answers(apart, parameters):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(900, 4)).round(1).astype(np.float32)
    labels = np.digitize(matrix[:, 0] + matrix[:, 1] * matrix[:, 2], [-0.5, 0.5])
    matrix[::7, 0] = np.nan
    # New rows lack values where training rows never did.
    new = np.where(random.random(matrix.shape) < 0.1, np.nan, matrix)
    np.testing.assert_array_equal(*apart(in_a_worker.margins_both_ways, parameters, matrix, labels, new))
