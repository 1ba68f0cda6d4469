"""A run folder of every format opens, and predicts as it did when it was made."""

import zipfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import medalist
from medalist.engine.record import FORMAT, OLDEST_FORMAT

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.mark.parametrize("number", range(OLDEST_FORMAT, FORMAT + 1))
def test_stored_runs_open_report_and_predict_the_same(number, tmp_path):
    with zipfile.ZipFile(FIXTURES / f"format-{number}.zip") as archive:
        archive.extractall(tmp_path)
    run = medalist.load(tmp_path / "run")
    predicted = run.predict(tmp_path / "download" / "test.csv")
    assert_frame_equal(predicted, pl.read_csv(run.submission, schema=predicted.schema), abs_tol=1e-3)
    assert "drawing failed" not in run.write_report().read_text("utf-8")


def test_a_format_that_was_never_released_is_refused_with_its_remedy(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 1}')
    with pytest.raises(medalist.InputError, match="new folder"):
        medalist.load(tmp_path)
