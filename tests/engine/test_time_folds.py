"""What later rows may and may not do to a run that is validated by time."""

import numpy as np
import polars as pl
import pytest
from contests import read_submission, table, write_contest

import medalist

QUICK = {"metric": "rmse", "fixed_plan": True, "cpus": 1, "quiet": True}
ROWS = 600
RANDOM = np.random.default_rng(0)
STEADY = 100 + RANDOM.normal(0.4, 0.5, ROWS).cumsum()
LATE = 100 + RANDOM.normal(0, 3, ROWS) + 0.3 * (np.arange(ROWS) - 450).clip(0)


@pytest.mark.parametrize("price", [STEADY, LATE], ids=["all along", "only in test"])
def test_a_predictor_that_trends_is_followed_past_its_range(tmp_path, price):
    features = table(ROWS)[0].with_columns(day=np.arange(ROWS), price=price.round(2))
    contest = write_contest(tmp_path / "download", features, {"y": (price + features["size"]).round(2)})
    run = medalist.run(contest.folder, models="linear", out=tmp_path / "run", **QUICK)
    assert (read_submission(run)["y"] - contest.answers["y"]).abs().mean() < 1
    assert "shift" not in {finding.kind for finding in run.record.findings}


def test_a_column_that_test_records_in_other_units_is_left_out_and_named_alone(tmp_path):
    features, signal = table(ROWS)
    weight = (50 + 5 * signal) * np.where(np.arange(ROWS) < 450, 1, 1000)
    contest = write_contest(
        tmp_path / "download", features.with_columns(day=np.arange(ROWS), weight=weight), {"y": signal}
    )
    run = medalist.run(contest.folder, models="linear", out=tmp_path / "run", **QUICK)
    assert (read_submission(run)["y"] - contest.answers["y"]).abs().mean() < 0.4
    [message] = [finding.message for finding in run.record.findings if finding.kind == "shift"]
    assert message.endswith("has seen: weight.")


@pytest.mark.parametrize("name", ["event_day", "ts", "logged"])
def test_side_rows_numbered_after_their_main_row_are_not_read(tmp_path, name):
    random, count = np.random.default_rng(0), 1200
    users = [f"u{user}" for user in random.integers(400, size=count)]
    features = pl.DataFrame({"id": range(count), "day": np.arange(count) // 10, "user_id": users})
    target = random.normal(size=count).round(3)
    contest = write_contest(tmp_path / "download", features, {"y": target})
    events = features.select("user_id", (pl.col("day") + 1).alias(name), amount=pl.Series(target))
    events[:900].write_csv(contest.folder / "events.csv")
    run = medalist.run(contest.folder, models="linear", out=tmp_path / "run", **QUICK)
    assert run.cv > 0.97 * run.record.baseline
