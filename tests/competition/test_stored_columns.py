"""Columns as programs store them: compact dates, periods, saved indexes and space-separated text."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from competition.downloads import halves, plain_rows, read, read_frames

from medalist.competition.new_rows import read_new_rows
from medalist.competition.submission.sheet import submission_bytes
from medalist.files.tables import from_frame, read_table

EPOCH = datetime(1970, 1, 1)
TIMES = [datetime(2019, 1, 7, 19, 21, 55) + timedelta(weeks=row, hours=row % 3) for row in range(120)]


def start_of(moment, unit):
    return pd.Timestamp(moment).to_period(unit).start_time.to_pydatetime()


@pytest.mark.parametrize(
    ("name", "write", "unit"),
    [
        *(("c", form, "s") for form in ("%Y%m%d%H%M%SZ", "%Y%m%dT%H%M%S", "%Y%m%d %H:%M:%S", "%Y%m%d%H%M%S")),
        ("c", "%Y%m%d %H:%M", "min"),
        ("c", "%Y%m%d %H", "h"),
        ("time", "%Y%m%d%H", "h"),
        ("SaleDate", "%Y%m%d", "D"),
        ("date", "%Y%m%d.0", "D"),
        ("c", "%G-W%V", "W"),
        *(("c", form, "M") for form in ("%Y%m", "%b %Y", "%B %Y", "%Y年%m月", "%m/%Y", "%YM%m")),
        ("c", lambda time: f"{time.year}Q{(time.month + 2) // 3}", "Q"),
        ("c", lambda time: f"{time.year}-Q{(time.month + 2) // 3}", "Q"),
        ("c", lambda time: f"Q{(time.month + 2) // 3} {time.year}", "Q"),
        ("timestamp", lambda time: (time - EPOCH).total_seconds(), "s"),
        ("created_at", lambda time: (time - EPOCH) // timedelta(milliseconds=1), "s"),
        ("eventTime", lambda time: (time - EPOCH) // timedelta(microseconds=1), "s"),
        ("ts", lambda time: (time - EPOCH) // timedelta(microseconds=1) * 1000, "s"),
    ],
)
def test_compact_dates_and_periods(tmp_path, name, write, unit):
    cells = [time.strftime(write) if isinstance(write, str) else write(time) for time in TIMES]
    frames = halves(plain_rows(**{name: cells}), pl.Series(np.arange(120) >= 100))
    competition = read_frames(frames)
    expected = [start_of(time, unit) for time in TIMES]
    assert competition.rows.main[name].to_list() == expected
    new = read_new_rows(frames["test"][-1:], competition.schema, competition.layout, {}, tmp_path)[0]
    assert new.main[name].to_list() == expected[-1:]


def test_numbers_that_only_resemble_dates_are_left_alone():
    large = 1_500_000_000 + 86_399 * np.arange(120)
    columns = dict.fromkeys(["price", "phone", "user_id", "elapsed_time", "c"], large)
    columns |= {"part": 202401 + np.arange(120) % 9, "event": [f"Marathon {2000 + row % 9}" for row in range(120)]}
    assert not read_frames(halves(plain_rows(**columns))).schema.names("datetime")


def test_a_target_stays_a_number_and_an_id_stays_as_written():
    days, seconds = [time.strftime("%Y%m%d") for time in TIMES], 1_500_000_000 + 86_399 * np.arange(120)
    frames = halves(pl.DataFrame({"date": days, "x": np.arange(120) % 7, "end_time": seconds}), target="end_time")
    sample = frames["test"].select("date", end_time=0)
    competition = read_frames(frames | {"sample_submission": sample}, metric="rmse")
    assert competition.schema.names("datetime") == ["date"]
    assert competition.targets[:, 0].tolist() == frames["train"]["end_time"].to_list()
    assert competition.sheet.ids["date"].equals(sample["date"])


@pytest.mark.parametrize("unit", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-TUE", "D", "h", "min"])
def test_pandas_periods(tmp_path, unit):
    periods = pd.Series([*pd.period_range("2020-02-05", periods=11, freq=unit), None])
    frame = pd.DataFrame({"when": periods, "y": [0, 1] * 6})
    (tmp_path / "download").mkdir()
    frame.to_parquet(tmp_path / "download/train.parquet")
    for competition in (read(tmp_path), read_frames({"train": frame})):
        assert competition.rows.main["when"].to_list() == [*periods.dt.start_time[:-1], None]


def test_parsed_dates_in_any_zone():
    times = pd.Series(TIMES)
    zones = {"seoul": times.dt.tz_localize("Asia/Seoul"), "days": times.dt.date, "fine": times + pd.Timedelta(1, "ns")}
    frame = pd.DataFrame(zones | {"york": times.dt.tz_localize("America/New_York"), "y": [0, 1] * 60})
    for given in (frame, pl.from_pandas(frame)):
        assert read_frames({"train": given}).schema.names("datetime") == ["seoul", "days", "fine", "york"]


@pytest.mark.parametrize("form", ["parquet", "levels", "csv", "csv twice"])
def test_a_saved_index_is_no_feature(tmp_path, form):
    frame = plain_rows(200).to_pandas().sample(120, random_state=0)
    (tmp_path / "download").mkdir()
    if form == "levels":
        frame.index = pd.MultiIndex.from_arrays([frame.index // 7, frame.index % 7])
    if form == "csv twice":
        frame = frame.rename_axis("Unnamed: 0").reset_index()
    (frame.to_csv if "csv" in form else frame.to_parquet)(
        tmp_path / f"download/train.{'csv' if 'csv' in form else 'parquet'}"
    )
    assert read(tmp_path, id=("id",)).schema.names("number", "category") == ["x"]


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 11, 2, name="id"), pd.Index([5, 7, 9], name="id")])
def test_a_named_index_is_a_column(tmp_path, index):
    pd.DataFrame({"x": [1, 2, 3]}, index=index).to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet", "a").frame.rows() == [("5", "1"), ("7", "2"), ("9", "3")]


def test_stored_categories_are_noted(tmp_path):
    frame = pd.DataFrame({"shop": pd.Categorical([3, 5, None]), "size": [3, 5, 5]})
    frame.to_parquet(tmp_path / "a.parquet")
    for table in (read_table(tmp_path / "a.parquet", "a"), from_frame(frame, "a", "a")):
        assert table.categories == {"shop"}
        assert table.frame["shop"].to_list() == ["3", "5", None]


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("a.txt", "id x y\n1 2.5 a\n2 3.5 b\n", [("1", "2.5", "a"), ("2", "3.5", "b")]),
        ("a.csv", "id x y\n1  a\n2 3.5 b\n", [("1", None, "a"), ("2", "3.5", "b")]),
        ("a.dat", "  id     x\r\n   1   2.5 \r\n  12  13.5 \r\n", [("1", "2.5"), ("12", "13.5")]),
        ("a.data", " 1  2.5 a\n12 13.5 b\n 3  1.0 a", [("1", "2.5", "a"), ("12", "13.5", "b"), ("3", "1.0", "a")]),
        ("a.txt", 'id  note\n1   "a,  ""b"""\n2   "c, d"\n', [("1", 'a,  "b"'), ("2", "c, d")]),
        ("a.txt", '"x" "y"\n"1" 2.5 "a"\n"2" 3.5 "b"\n', [("1", "2.5", "a"), ("2", "3.5", "b")]),
        ("a.txt", "text\nroom 12 is free\nroom 13 is not\n", [("room 12 is free",), ("room 13 is not",)]),
        ("a.csv", "full name\nAda Byron\nAlan Turing\n", [("Ada Byron",), ("Alan Turing",)]),
        ("a.csv", "image id,labels\nx 1,3 4\nx 2,5 6\n", [("x 1", "3 4"), ("x 2", "5 6")]),
    ],
)
def test_spaces_as_separators(tmp_path, name, text, rows):
    (tmp_path / name).write_bytes(text.encode())
    assert read_table(tmp_path / name, name).frame.rows() == rows


def test_a_submission_is_spaced_as_its_sample(tmp_path):
    frames = halves(plain_rows())
    frames["sample_submission"] = frames["test"].select("id", y=0)
    files = {f"{name}.dat": frame.write_csv(separator=" ") for name, frame in frames.items()}
    competition = read(tmp_path, files | {"train_signal.dat": bytes(range(256))})
    assert submission_bytes(competition.layout, frames["sample_submission"][:1]) == b"id y\n3 0\n"
