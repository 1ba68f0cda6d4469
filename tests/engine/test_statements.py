"""What a run says of itself is true, and safe to print."""

import json
import time

import numpy as np
import pytest
from contests import binary_contest, medalist_command, table, write_contest
from sklearn.linear_model import LogisticRegression

import medalist

QUICK = {"models": "linear", "fixed_plan": True, "cpus": 1, "quiet": True}


@pytest.mark.parametrize(("folds", "words"), [(2, "over parts of two folds"), (4, "over 4 folds")])
def test_the_spread_says_what_it_is_over_beside_the_constants_score(tmp_path, folds, words):
    features, signal = table()
    contest = write_contest(tmp_path / "download", features, {"y": signal})
    run = medalist.run(contest.folder, metric="rmse", folds=folds, out=tmp_path / "run", **QUICK)
    assert run.record.baseline == pytest.approx(signal[:300].std(), rel=0.02)
    assert words in str(run) and f"a constant answer scores {run.record.baseline:.5g}\n" in str(run)
    assert "limited by time" not in str(run) and "stopped early" not in str(run)


def test_a_model_that_the_clock_cut_is_shown_so_with_the_folds_that_ran(tmp_path):
    class Slow(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            time.sleep(2.5)
            return super().fit(X, y)

    download = binary_contest(tmp_path / "download").folder
    options = QUICK | {"models": "own", "estimators": {"slow": Slow()}, "folds": 10, "time": 12}
    run = medalist.run(download, metric="auc", out=tmp_path / "run", **options)
    assert run.record.models[0].cut_short and run.record.starved == ["slow"] and not run.record.stopped_early
    assert "limited by time: slow cut short" in str(run)
    assert f"validation: {run.record.cv_folds} of 10 stratified folds" in str(run)


def test_a_run_with_no_model_is_not_finished(tmp_path):
    with pytest.raises(medalist.MedalistError, match="No model finished"):
        medalist.run(binary_contest(tmp_path / "download").folder, time=0.01, out=tmp_path / "run", quiet=True)
    assert not json.loads((tmp_path / "run" / "run.json").read_text())["finished"]


def test_reading_that_outlasts_the_deadline_is_ended(tmp_path):
    def endless(rows):
        while True:
            time.sleep(0.01)

    with pytest.raises(medalist.MedalistError, match="Reading the download took all the time"):
        medalist.run(binary_contest(tmp_path / "download").folder, time=1, features=endless, out=tmp_path / "run")


def test_escapes_in_the_users_text_never_reach_the_terminal(tmp_path):
    features, signal = table()
    name, labels = "y\x1b]0;title\x07", np.where(signal > 0, "\x1b[2Jup", "\x9b31mdown")
    download = write_contest(tmp_path / "download", features, {name: labels}, {name: labels[0]}).folder
    commands = [["inspect"], ["inspect", "--json"], ["inspect", "--target", "z"]]
    commands.append(["run", "--models", "linear", "--fixed-plan", "--out", tmp_path / "run"])
    for command, *words in commands:
        result = medalist_command(command, download, *words)
        assert "]0;title" in result.stdout + result.stderr or "--target" in words
        assert not {"\x1b", "\x07", "\x9b"} & set(result.stdout + result.stderr)
