"""Arguments of the Python interface and the command line that are easily given wrongly."""

import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from competition.downloads import halves, plain_rows
from contests import medalist_command

import medalist


@pytest.mark.parametrize("call", [medalist.inspect, medalist.run])
def test_a_bare_frame_is_refused_with_the_remedy(call):
    with pytest.raises(medalist.InputError, match='"train"'):
        call(plain_rows())


def test_a_frame_that_is_none_is_absent():
    assert medalist.inspect({"train": plain_rows(), "test": None}).test_rows == 0


def test_a_frame_with_no_columns_is_refused():
    with pytest.raises(medalist.InputError, match="no columns"):
        medalist.inspect({"train": pl.DataFrame()})


def test_a_column_that_is_named_twice_counts_once():
    assert medalist.inspect(halves(plain_rows()), target=["y", "Y"], id=["id", "id"]).targets == ["y"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"share": 0.0001}, "--share"), ({"columns": {"id": "pixel"}}, "square"), ({"columns": {"x": "pixel"}}, "square")],
)
def test_an_option_that_the_data_cannot_meet_is_named(options, message):
    with pytest.raises(medalist.InputError, match=message):
        medalist.inspect(halves(plain_rows()), **options)


def test_runs_takes_one_folder(tmp_path):
    with tarfile.open(Path(__file__).parent / "fixtures" / "format-2.tar.xz") as archive:
        archive.extractall(tmp_path)
    assert medalist.runs(str(tmp_path / "days"))["run"].to_list() == [str(tmp_path / "days" / "run")]


@pytest.mark.parametrize(
    ("estimator", "metric"), [(medalist.MedalistClassifier, "rmse"), (medalist.MedalistRegressor, "auc")]
)
def test_an_estimator_refuses_the_other_ones_metric(estimator, metric):
    with pytest.raises(medalist.InputError, match=f"{metric} scores"):
        estimator(metric=metric).fit(np.arange(40.0)[:, None], np.arange(40) % 2)


def test_check_takes_the_flags_that_reading_the_download_needs(tmp_path):
    (download := tmp_path / "download").mkdir()
    frames = halves(plain_rows(day=["01/02/2024", "03/04/2024"] * 60))
    for name, frame in frames.items():
        frame.write_csv(download / f"{name}.csv")
    frames["test"].select("id", y=0).write_csv(tmp_path / "submission.csv")
    result = medalist_command("check", tmp_path / "submission.csv", download, "--column", "day=category")
    assert result.returncode == 0, result.stderr
