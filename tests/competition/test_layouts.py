import io
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from competition.downloads import halves, plain_rows, read, read_frames
from hypothesis import given, settings
from hypothesis import strategies as st

from medalist import storage
from medalist.competition.submission.check import check_submission
from medalist.competition.submission.layout import Layout
from medalist.competition.submission.sheet import Sheet, submission_bytes, submission_frame
from medalist.errors import InputError
from medalist.metrics.task import Answers, head_slices, total_width

ANIMALS = ["cat", "hot dog", "owl"]
ROW = pl.int_range(pl.len())
# Train's targets, the sample's answer columns, the metric, and the first row's answers when the last class wins.
ANSWERS = {
    "label": ({"y": ["True", "False"]}, {"Y": "False"}, "accuracy", ["True"]),
    "renamed label": ({"y": ANIMALS}, {"animal": "cat"}, None, ["owl"]),
    "probability": ({"y": [0, 1]}, {"y": 0}, "auc", [2 / 3]),
    "number": ({"y": [0.5, 7.25, 3.5]}, {"y": 0}, None, [1]),
    "classes": ({"y": ANIMALS}, {"owl": 0, "cat": 0, "hot_dog": 0}, None, [3 / 6, 1 / 6, 2 / 6]),
    "numbers": ({"y": [0.5, 1.5], "z": [2.5, 3.5]}, {"z": 0, "y": 0}, "rmse", [1, 2]),
    "columns of labels": ({"y": [0, 1], "z": [0, 0, 1]}, {"y": 0.5, "z": 0.5}, None, [2 / 3, 4 / 7]),
    "ranking": ({"y": ANIMALS}, {"y": "cat hot_dog"}, None, ["owl hot_dog"]),
    "label set": ({"y": ["a", "b", "a b", "c", "a c", None]}, {"y": "a"}, None, ["a b c"]),
}
IDS = {
    "copied": [pl.col("id")],
    "row number": [(ROW + 1).alias("RowId")],
    "none": [],
    "several": [pl.col("shop"), pl.col("item")],
    "joined": [pl.concat_str("shop", "item", separator="_").alias("key")],
    "grouped": [pl.col("shop").alias("place")],
}


def last_class_wins(competition):
    task, count = competition.task, len(competition.sheet)
    values = np.tile(np.arange(1, total_width(task.class_counts) + 1, dtype=np.float32), (count, 1))
    choices = np.column_stack([values[:, columns].argmax(1) for columns in head_slices(task.class_counts)])
    return submission_frame(competition.layout, competition.sheet, task, Answers(values, choices))


def problems(folder, competition, frame):
    path = folder / f"submission{competition.layout.suffix}"
    path.write_bytes(submission_bytes(competition.layout, frame))
    return check_submission(path, competition)


@pytest.mark.parametrize("answer", ANSWERS)
@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(ids=st.sampled_from(list(IDS)), suffix=st.sampled_from([".csv", ".tsv", ".jsonl"]), seed=st.integers(0, 99))
def test_every_layout_is_written_as_the_sample_and_passes_check(answer, ids, suffix, seed):
    targets, shown, metric, expected = ANSWERS[answer]
    rows = plain_rows(48, seed).with_columns(
        id=pl.format("00{}", ROW + 10**17), shop=pl.format("s{}", ROW // 4), item=ROW % 4 + 70
    )
    rows = rows.with_columns(pl.Series(name, (values * 48)[:48]) for name, values in targets.items())
    test = rows[36:].drop(targets)
    sample = test.with_columns(*IDS[ids], **{name: pl.lit(value) for name, value in shown.items()})
    id_names = test.select(IDS[ids]).columns
    sample = sample.select(*id_names, *shown)
    if id_names:
        sample = sample.unique(maintain_order=True).sample(fraction=1, shuffle=True, seed=seed)
    text = sample.write_ndjson() if suffix == ".jsonl" else sample.write_csv(separator=",\t"[suffix == ".tsv"])
    with tempfile.TemporaryDirectory() as name:
        files = {"train.csv": rows[:36], "test.csv": test, f"sampleSubmission{suffix}": text}
        competition = read(Path(name), files, metric=metric)
        frame = last_class_wins(competition)
        assert frame.columns == sample.columns
        assert frame.select(id_names).equals(sample.select(id_names).cast(pl.String))
        assert list(frame.select(list(shown)).row(0)) == pytest.approx(expected, abs=1e-12)
        assert problems(Path(name), read(Path(name)), frame) == []


def test_the_sample_orders_the_rows_and_groups_are_averaged(tmp_path):
    test = pl.DataFrame({"shop": ["a", "b", "a"], "x": [1, 2, 3]})
    train = plain_rows(30, shop=list("cde") * 10).drop("id")
    competition = read_frames({"train": train, "test": test, "submission": pl.DataFrame({"code": ["b", "a"], "n": 0})})
    storage.save(tmp_path / "kept", (competition.layout, competition.sheet))
    layout, sheet = storage.load(tmp_path / "kept", tuple[Layout, Sheet])
    assert layout == competition.layout
    assert sheet.pool(np.array([[1.0], [5.0], [2.0]])).tolist() == [[5.0], [1.5]]


def test_a_sample_without_a_header(tmp_path):
    rows = plain_rows(8, y=[1, 2, 3] * 2 + [1, 1])
    files = {"train.csv": rows[:6], "test.csv": rows[6:].drop("y"), "submit_sample.csv": "7,1\n6,1\n"}
    competition = read(tmp_path, files, metric="accuracy")
    assert submission_bytes(competition.layout, last_class_wins(competition)) == b"7,3\n6,3\n"


def test_text_stays_text_in_a_workbook(tmp_path):
    frames = halves(plain_rows(id=[f"{row:04}" for row in range(120)], y=["=1+1", "0", "0"] * 40))
    frames["test"].select("id", y=pl.lit("0")).write_excel(buffer := io.BytesIO())
    files = {f"{name}.csv": frame for name, frame in frames.items()} | {"sample_submission.xlsx": buffer.getvalue()}
    competition = read(tmp_path, files)
    assert problems(tmp_path, competition, last_class_wins(competition)) == []
    assert pl.read_excel(tmp_path / "submission.xlsx").row(0) == ("0003", "=1+1")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.with_columns(y=0.25), None),
        (lambda frame: frame.reverse(), "not in the sample's order"),
        (lambda frame: frame[1:], "29 rows"),
        (lambda frame: frame.rename({"y": "Y"}), "columns"),
        (lambda frame: frame.with_columns(y=float("nan")), "NaN"),
        (lambda frame: frame.with_columns(y=pl.lit("cat")), "labels"),
    ],
)
def test_check(tmp_path, change, message):
    frames = halves(plain_rows())
    competition = read_frames(frames | {"sample_submission": frames["test"].select("id", y=0)})
    found = problems(tmp_path, competition, change(last_class_wins(competition)))
    assert message in found[0] if message else not found


@pytest.mark.parametrize(
    ("target", "sample", "message"),
    [
        ([0, 1] * 60, {"id": [3, 999], "y": 0}, "row 2.*999"),
        ([0, 1] * 60, {"id": [3], "EncodedPixels": "1 2"}, "segmentation masks"),
        ([0, 1] * 60, {"id": [3], "PredictionString": "1 2 3 4"}, "bounding boxes"),
        ([f"it was in room {row}" for row in range(120)], {"id": [3], "y": "a"}, "free text"),
    ],
)
def test_refusals(target, sample, message):
    with pytest.raises(InputError, match=message):
        read_frames(halves(plain_rows(y=target)) | {"sample_submission": pl.DataFrame(sample)})


def test_blank_and_infinite_targets_are_left_out_and_counted():
    train = plain_rows(5, y=["1.5", None, "inf", "2.5", "4"], w=[1, 1, 1, 2, 3])
    competition = read_frames({"train": train}, target=("y",), weight="w", metric="rmse")
    assert competition.targets[:, 0].tolist() == [1.5, 2.5, 4]
    assert competition.weight.tolist() == [1, 2, 3]
    assert competition.train_ids["id"].to_list() == ["0", "3", "4"]
    assert "w" not in competition.rows.main.columns
    assert any(each.subject == "rows left out" and each.value.startswith("2 ") for each in competition.decisions)


def test_the_metric_decides_the_task():
    frames = halves(plain_rows(y=[10, 9, 2] * 40))
    head = read_frames(frames, metric="qwk").task.heads[0]
    assert (head.classes, head.ordinal) == (("2", "9", "10"), True)
    assert read_frames(frames, metric="mae").targets[:3, 0].tolist() == [10, 9, 2]
    assert next(each for each in read_frames(frames).decisions if each.subject == "metric").guess


@pytest.mark.parametrize("with_sample", [True, False])
@pytest.mark.parametrize("labels", [["5%", "10%", "20%"], ["2024-01", "2024-02", "2024-03"], ["0,5", "1,5", "2,5"]])
def test_labels_that_look_like_numbers_or_dates_are_written_as_train_writes_them(tmp_path, labels, with_sample):
    frames = halves(plain_rows(y=labels * 40))
    if with_sample:
        frames["sample_submission"] = frames["test"].select("id", y=pl.lit(labels[0]))
    competition = read_frames(frames, metric="accuracy")
    frame = last_class_wins(competition)
    assert set(frame["y"]) == {labels[-1]}
    assert problems(tmp_path, competition, frame) == []


def test_a_told_target_is_not_refused_for_its_name():
    frames = halves(plain_rows().rename({"y": "box"}), target="box")
    frames["sample_submission"] = frames["test"].select("id", box=0)
    assert read_frames(frames, target=("box",)).layout.header == ("id", "box")
