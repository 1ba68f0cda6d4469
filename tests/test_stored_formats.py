"""A run folder of every format opens, and predicts as it did when it was made."""

import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import medalist
from medalist.engine.record import FORMAT, OLDEST_FORMAT

FIXTURES = Path(__file__).with_name("fixtures")
DOWNLOADS = {name: name for name in ("mixed", "museum", "days", "texts", "photographs")}
DOWNLOADS |= {"mlp": "photographs", "lenet": "photographs"}


@pytest.fixture(scope="module", params=range(OLDEST_FORMAT, FORMAT + 1))
def stored(request, tmp_path_factory):
    with tarfile.open(FIXTURES / f"format-{request.param}.tar.xz") as archive:
        archive.extractall(home := tmp_path_factory.mktemp("stored"))
    return home


@pytest.mark.parametrize("name", DOWNLOADS)
def test_stored_runs_open_report_and_predict_the_same(name, stored, monkeypatch):
    # The text encoder is named by a relative path.
    monkeypatch.chdir(stored)
    run = medalist.load(stored / name / "run", trust=True)
    predicted = run.predict(stored / DOWNLOADS[name] / "download")
    assert_frame_equal(predicted, pl.read_csv(run.submission, schema=predicted.schema), abs_tol=5e-3)
    assert "drawing failed" not in run.write_report().read_text("utf-8")


def test_a_format_that_was_never_released_is_refused_with_its_remedy(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 1}')
    with pytest.raises(medalist.InputError, match="new folder"):
        medalist.load(tmp_path)
