"""A run that the clock shaped replays to the same bytes, however long the replay takes."""

import polars.selectors as cs
import pytest
from contests import every_kind_of_data, write_contest

import medalist

FEATURES, KINDS = every_kind_of_data(240)


@pytest.mark.parametrize(
    ("columns", "models", "settings"),
    [
        (cs.by_name("level"), "lightgbm,network", {"network": {"epochs": 1e6}}),
        (cs.by_name("story"), "naive-bayes,linear,ngram-network", {}),
        (cs.starts_with("pixel"), "cnn", {"cnn": {"epochs": 1e6}}),
    ],
    ids=["table", "text", "pixels"],
)
def test_replay_gives_the_same_submission(tmp_path, columns, models, settings):
    sample = {"0": 0.3, "1": 0.3, "2": 0.4}
    contest = write_contest(tmp_path / "download", FEATURES.select("id", columns), {"kind": KINDS}, sample)
    options = {"models": models, "settings": settings, "folds": 2, "cpus": 1, "quiet": True}
    run = medalist.run(contest.folder, time=11, out=tmp_path / "run", **options)
    again = medalist.replay(run.path, out=tmp_path / "again")
    assert again.submission.read_bytes() == run.submission.read_bytes()
