"""What every registered family must do. Each runs in a worker, as in a run, on a contest with every kind of data."""

import time

import numpy as np
import polars as pl
import pytest
from contests import WORDS, every_kind_of_data, pulses, write_contest
from msgspec import structs
from sklearn.linear_model import LogisticRegression, Ridge

from medalist import storage
from medalist.api.inspection import understood
from medalist.engine.execution.orders import BuildView, Predict, Slot, Train
from medalist.engine.execution.units import PREDICTIONS
from medalist.engine.execution.workers import LocalWorkers
from medalist.engine.folder.own_code import OWN, OwnCode
from medalist.engine.folder.record import REFIT
from medalist.engine.folder.store import RunFolder
from medalist.engine.session import Session
from medalist.features.view import find_view
from medalist.registry import offered
from medalist.training.family import Family
from medalist.training.recipe import Recipe

ROWS = 240
# Pretrained families need weights, and others need series, spans or masks, so each have tests of their own.
PRETRAINED = {"frozen-kernel", "frozen-encoder", "tuned-encoder", "second-look", "backbone"}
BUILT_IN = [
    each for each in offered(Family) if not (each.name in PRETRAINED or each.regions or each.views == ("series",))
]


@pytest.fixture(scope="module")
def workers():
    pool = LocalWorkers(1)
    yield pool
    pool.close()


@pytest.fixture(scope="module", params=["logloss", "rmse"])
def opened(request, tmp_path_factory):
    home, (features, kinds) = tmp_path_factory.mktemp("contract"), every_kind_of_data(ROWS)
    features = features.with_columns(pulse=pulses(kinds))
    if request.param == "rmse":
        contest = write_contest(home / "download", features, {"a": 100.5 + 10 * kinds, "b": (kinds == 1) * -0.01})
    else:
        # Class "b" has no training row at all.
        labels = np.array(["a", "c", "d"])[kinds]
        contest = write_contest(home / "download", features, {"kind": labels}, dict.fromkeys("abcd", 0.25))
    features.select("id", tag=pl.Series([WORDS[kind] for kind in kinds])).explode("tag").write_csv(
        contest.folder / "tags.csv"
    )
    with understood(
        contest.folder, None, {"metric": request.param, "folds": 3, "columns": {"pulse": "readings"}}
    ) as read:
        session = Session(None, read.options, *read.split(), OwnCode())
    folders = RunFolder(home / "run"), RunFolder(home / "replay")
    for folder in folders:
        with session.opened(folder, time.monotonic(), 1):
            pass
    return session, *folders, contest.answers


@pytest.mark.parametrize("family", BUILT_IN, ids=lambda family: f"{family.name}-{family.views[0]}")
def test_a_family_learns_stores_replays_and_predicts_rows_alone(family, opened, workers, tmp_path):
    session, folder, again, answers = opened
    view, classifies = family.views[0], session.problem.task.metric == "logloss"
    recipe = Recipe(f"{family.name}-{view}", family.name, view)
    if family.name == OWN:
        recipe = OwnCode({"mine": LogisticRegression() if classifies else Ridge()}).recipes()[0]
    if family.runtime == "torch" and family.name != "hog":
        recipe = structs.replace(recipe, settings={"epochs": 25})
    workers.log = folder.path / "workers.log"
    workers.run_all(
        BuildView(recipe, view, str(each.path), 1) for each in (folder, again) if not each.cached(view).exists()
    )
    workers.run_all([Train(recipe, str(folder.path), 0, 20, 1000, True)])
    result = folder.load_result(recipe.name, 0)
    if classifies:
        np.testing.assert_allclose(result.test.sum(1), 1, atol=1e-3)
        assert (np.array(list("abcd"))[result.test.argmax(1)] == answers["kind"].to_numpy()).mean() > 0.8
    else:
        assert np.corrcoef(result.test[:, 0], answers["a"])[0, 1] > 0.7
        assert result.test.mean(0) == pytest.approx(answers.mean().row(0), rel=0.1, abs=0.01)

    refit = Train(recipe, str(folder.path), REFIT, 0.3, 1000, True, result.chosen)
    replay = structs.replace(refit, folder=str(again.path), replay_from=str(folder.path))
    workers.run_all([refit, replay])
    np.testing.assert_array_equal(*(each.load_result(recipe.name, REFIT).test for each in (folder, again)))

    module, picked = find_view(view).load(), [ROWS - 1, ROWS - 7]
    state = storage.load(folder.view_state(view), module.State)
    storage.save(
        tmp_path / view, module.transform(state, structs.replace(session.rows, main=session.rows.main[picked]))
    )
    np.save(tmp_path / PREDICTIONS, np.zeros_like(result.test[None, : len(picked)]))
    workers.run_all([Predict(recipe, str(folder.path), str(tmp_path), [Slot(recipe, 0, 0)])])
    [alone] = np.load(tmp_path / PREDICTIONS)
    np.testing.assert_allclose(alone, result.test[[-1, -7]], atol=0.02, rtol=0.002)
