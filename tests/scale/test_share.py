"""Reading a share of tables that are made to count as large."""

import io

import numpy as np
import polars as pl
import pytest
from competition.downloads import read, read_frames
from PIL import Image

import medalist
from medalist.competition.roles import sources
from medalist.competition.share import choice as share
from medalist.errors import InputError
from medalist.files import streams

ROWS = 20_000


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(sources, "SMALL_COST", 60_000)
    monkeypatch.setattr(share, "FEWEST_ROWS", 1000)
    monkeypatch.setattr(share, "_SURVEYED_ROWS", 1000)
    monkeypatch.setattr(streams, "PIECE_BYTES", 50_000)
    monkeypatch.setattr(streams, "PIECE_ROWS", 3000)
    monkeypatch.setattr(streams, "_SHORTEST_RUN_BYTES", 200)


def rows(**columns):
    rng = np.random.default_rng(0)
    return pl.DataFrame({"id": np.arange(ROWS), "x": rng.random(ROWS).round(5), "y": np.arange(ROWS) % 2} | columns)


def files(frame, is_test=None):
    is_test = pl.Series(np.random.default_rng(1).random(len(frame)) < 0.1 if is_test is None else is_test)
    return {"train.csv": frame.filter(~is_test), "test.csv": frame.filter(is_test).drop("y")}


def inspected(folder, contents):
    (folder := folder / "inspected").mkdir()
    for name, frame in contents.items():
        frame.write_csv(folder / name)
    inspection = medalist.inspect(folder)
    assert inspection.train_rows < len(contents["train.csv"]) / 3
    return inspection


def ids(competition):
    return competition.train_ids["id"].cast(pl.Int64).to_numpy()


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "json"])
def test_a_share_is_real_rows_from_all_through_the_file(tmp_path, form):
    notes = [f'line {row},\n"quoted",\n{row}' if row % 3 else f"plain {row}" for row in range(ROWS)]
    frame, content = rows(note=notes), io.BytesIO()
    getattr(frame, f"write_{form.replace('jsonl', 'ndjson')}")(content)
    competition = read(tmp_path, {f"train.{form}": content.getvalue(), "test.csv": frame[:500].drop("y")}, share=0.25)
    taken = ids(competition)
    assert np.histogram(taken, 10, (0, ROWS))[0] == pytest.approx([ROWS / 40] * 10, rel=0.25)
    assert len(set(taken)) == len(taken)
    assert competition.rows.main["note"].to_list() == [notes[row] for row in (*taken, *range(500))]
    assert competition.targets[:, 0].tolist() == (taken % 2).tolist()


def test_the_seed_decides_the_share(tmp_path):
    first = ids(read(tmp_path, files(rows()), share=0.2))
    assert np.array_equal(first, ids(read(tmp_path, share=0.2)))
    assert not np.array_equal(first, ids(read(tmp_path, share=0.2, seed=1)))


def test_a_rare_class_is_sought_out_and_weighted_back(tmp_path):
    competition = read(tmp_path, files(rows(y=(np.random.default_rng(2).random(ROWS) < 0.03) * 1)), share=0.1)
    truth = competition.targets[:, 0]
    assert truth.mean() > 0.09
    assert np.average(truth, weights=competition.weight) == pytest.approx(0.03, abs=0.008)
    assert "about 18,000 rows" in next(each.value for each in competition.decisions if each.subject == "share")


def test_class_files_give_like_numbers_of_rows(tmp_path):
    contents = {f"train/{word}.csv": rows()[:size].drop("y") for word, size in {"cat": 16_000, "owl": 4000}.items()}
    competition = read(tmp_path, contents | {"test.csv": rows()[:50].drop("y")}, share=0.1)
    assert competition.targets.mean() == pytest.approx(0.5, abs=0.05)
    assert np.average(competition.targets[:, 0], weights=competition.weight) == pytest.approx(0.2, abs=0.04)


def test_labels_with_no_key_stay_with_their_rows(tmp_path):
    frame = rows(y=np.arange(ROWS) % 7)
    contents = {"train.csv": frame.drop("y"), "labels.csv": frame.select("y"), "test.csv": frame[:50].drop("y")}
    competition = read(tmp_path, contents, share=0.2)
    assert competition.train_count == pytest.approx(ROWS / 5, rel=0.1)
    assert competition.targets[:, 0].tolist() == (ids(competition) % 7).tolist()


def test_a_bad_row_in_a_share_is_named_by_its_line_in_the_file(tmp_path):
    lines = rows().write_csv().splitlines()
    lines[-2] += ",surplus"
    with pytest.raises(InputError, match=f"line {ROWS}: 4 cells"):
        read(tmp_path, {"train.csv": "\n".join(lines), "test.csv": rows()[:50].drop("y")}, share=0.2)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("new_users", [False, True])
def test_inspect_tells_groups_from_a_sample(tmp_path, shuffled, new_users):
    user = np.arange(ROWS) // 6
    user = np.random.default_rng(3).permutation(user) if shuffled else user
    contents = files(rows(user=[f"u{each}" for each in user]), user % 10 == 0 if new_users else None)
    validation = inspected(tmp_path, contents).validation
    assert (validation.kind, validation.column) == (("group", "user") if new_users else ("stratified", None))


def test_inspect_sees_the_end_of_a_sorted_file(tmp_path):
    days = (np.datetime64("2020-01-01") + np.arange(ROWS) // 20).astype(str)
    frame = rows(day=days, y=np.arange(ROWS) // 1000)
    inspection = inspected(tmp_path, files(frame, np.arange(ROWS) >= 18_000))
    assert inspection.validation.kind == "time"
    assert any(each.value.startswith("18 classes") for each in inspection.decisions)


def test_a_large_side_table_keeps_all_and_only_the_rows_of_the_share(tmp_path):
    owners = np.random.default_rng(4).permutation(np.repeat(np.arange(ROWS), 3))
    contents = files(rows()) | {"events.csv": pl.DataFrame({"id": owners, "amount": owners % 13 + 0.5})}
    competition = read(tmp_path, contents, share=0.1)
    assert competition.rows.sides["events"]["id"].sort().equals(pl.concat([competition.rows.main["id"]] * 3).sort())
    (link,) = inspected(tmp_path, contents).links
    assert (link.table, link.columns, link.many) == ("events", ("id",), True)


def test_a_run_keeps_its_share_when_resumed_and_replayed(tmp_path, monkeypatch):
    monkeypatch.setattr("medalist.planning.capacity.COST_A_SECOND", 2000)
    monkeypatch.setattr("medalist.engine.scheduling.follow_ups.PATIENCE", 0)
    (download := tmp_path / "download").mkdir()
    for name, frame in files(rows().with_columns(y=pl.col("x") > 0.5)).items():
        frame.write_csv(download / name)
    options = {"out": tmp_path / "run", "models": "linear", "folds": 2, "cpus": 1, "report": False, "quiet": True}
    first = medalist.run(download, time=40, **options)
    longer = medalist.run(download, time=400, **options)
    assert first.record.cv_rows == longer.record.cv_rows < ROWS / 3
    assert medalist.check(longer.submission, download) == []
    replayed = medalist.replay(longer.path, out=tmp_path / "again")
    assert replayed.submission.read_bytes() == longer.submission.read_bytes()


def test_a_share_of_class_folders_of_images(tmp_path):
    Image.new("L", (4, 4)).save(picture := io.BytesIO(), "png")
    names = [f"{folder}/{at}.png" for folder in ("train/cat", "train/owl", "test") for at in range(60)]
    competition = read(tmp_path, dict.fromkeys(names, picture.getvalue()), share=0.5)
    assert (competition.train_count, competition.test_count) == (pytest.approx(60, abs=6), 60)
    assert competition.targets.mean() == pytest.approx(0.5, abs=0.1)


def with_a_rare_class():
    """Sorted by class, with three rows of one class in the middle."""
    return rows(y=np.repeat(["high", "jammed", "low"], [9_001, 3, ROWS - 9_004]))


def holds_the_rare_class(competition, head=0):
    truth = np.array(competition.task.heads[head].classes)[competition.targets[:, head].astype(int)]
    assert ids(competition)[truth == "jammed"].tolist() == [9_001, 9_002, 9_003]
    assert np.average(truth == "jammed", weights=competition.weight) == pytest.approx(3 / ROWS, rel=0.2)
    assert np.average(truth == "high", weights=competition.weight) == pytest.approx(0.45, abs=0.05)
    assert competition.train_count < ROWS / 10
    assert (np.diff(ids(competition)) > 0).all()


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_a_class_of_three_rows_is_in_the_share(tmp_path, form):
    frame, content = with_a_rare_class(), io.BytesIO()
    getattr(frame, f"write_{form.replace('jsonl', 'ndjson')}")(content)
    contents = {f"train.{form}": content.getvalue(), "test.csv": frame[:50].drop("y")}
    holds_the_rare_class(read(tmp_path, contents, share=0.05))


@pytest.mark.parametrize("layout", ["frame", "keyed labels", "labels in order", "shards", "second target", "cp949"])
def test_a_rare_class_is_found_however_train_is_laid_out(tmp_path, layout):
    frame = with_a_rare_class()
    test, features = frame[:50].drop("y"), frame.drop("y")
    if layout == "frame":
        return holds_the_rare_class(read_frames({"train": frame, "test": test}, share=0.05))
    contents = {
        "keyed labels": {"train.csv": features, "labels.csv": frame.select("id", "y").reverse()},
        "labels in order": {"train.csv": features, "labels.csv": frame.select("y")},
        "shards": {"train/part0.csv": frame[:10_000], "train/part1.csv": frame[10_000:]},
        "second target": {"train.csv": frame.with_columns(z=pl.col("id") % 2)},
        "cp949": {"train.csv": frame.with_columns(비고=pl.lit("정상 작동")).write_csv().encode("cp949")},
    }[layout]
    targets = ("z", "y") if layout == "second target" else ("y",)
    competition = read(tmp_path, contents | {"test.csv": test}, share=0.05, target=targets)
    return holds_the_rare_class(competition, len(targets) - 1)


def test_a_rare_label_of_a_set_is_in_the_share(tmp_path):
    frame = rows(y=[["a", "b", "a b"][row % 3] if row != 9_001 else "c" for row in range(ROWS)])
    competition = read(tmp_path, {"train.csv": frame, "test.csv": frame[:50].drop("y")}, share=0.05)
    assert [head.name for head in competition.task.heads] == ["a", "b", "c"]


def test_check_knows_a_rare_class(tmp_path):
    frame = with_a_rare_class()
    inspected(tmp_path, {"train.csv": frame, "test.csv": frame[:50].drop("y")})
    frame[:50].select("id", y=pl.lit("jammed")).write_csv(tmp_path / "mine.csv")
    assert medalist.check(tmp_path / "mine.csv", tmp_path / "inspected") == []


def daily(series=100, days=200):
    keys, steps = np.divmod(np.arange(series * days), days)
    dates = pl.Series(np.datetime64("2020-01-01") + steps)
    return pl.DataFrame({"shop": keys % 10, "item": keys // 10, "date": dates, "y": keys + steps / 1000})


@pytest.mark.parametrize("form", ["by series", "by time", "shuffled", "parquet", "frames", "in parts", "no test"])
def test_the_latest_rows_of_every_series_are_kept(tmp_path, form):
    frame = daily()
    is_test = frame["date"] >= frame["date"][195]
    test, train = frame.filter(is_test).drop("y"), frame.filter(~is_test)
    # The first series ends early.
    train = train.filter(~pl.col("y").is_between(0.05, 0.9))
    train = train.sort("date") if form == "by time" else train.sample(fraction=1, shuffle=form == "shuffled", seed=0)
    contents = {"train.csv": train, "test.csv": test}
    if form == "parquet":
        train.write_parquet(content := io.BytesIO())
        contents = {"train.parquet": content.getvalue(), "test.csv": test}
    if form == "in parts":
        parts = {"year": pl.col("date").dt.year(), "month": pl.col("date").dt.month(), "day": pl.col("date").dt.day()}
        contents = {name: half.with_columns(**parts).drop("date") for name, half in contents.items()}
    if form == "no test":
        ids = pl.format("{}_{}_{}", "shop", "item", "date")
        contents = {"train.csv": train, "sample_submission.csv": test.select(id=ids, y=0)}
    options = {"share": 0.2, "metric": "rmse"}
    halves = {"train": train, "test": test}
    competition = read_frames(halves, **options) if form == "frames" else read(tmp_path, contents, **options)
    keys, steps = np.divmod((competition.targets[:, 0] * 1000).round().astype(int), 1000)
    start = steps[keys > 0].min()
    assert 135 < start < 175
    assert (np.bincount(keys)[1:] == 195 - start).all() and steps[keys == 0].max() == 49
    assert (competition.weight == 1).all()
    assert any(f"from {frame['date'][int(start)]} on" in each.value for each in competition.decisions)


@pytest.mark.parametrize("wide", [False, True])
def test_inspect_sees_every_series_over_two_horizons(tmp_path, wide):
    frame = daily(200, 100)
    contents = files(frame, frame["date"] >= frame["date"][90])
    if wide:
        columns = frame.pivot("date", index=["shop", "item"])
        contents = {"train.csv": columns[:, :-10], "sample_submission.csv": columns.drop(columns.columns[2:-10])}
    for name, content in contents.items():
        content.write_csv(tmp_path / name)
    inspection = medalist.inspect(tmp_path)
    assert inspection.validation.kind == "time"
    assert inspection.train_rows % 200 == 0 and 17 <= inspection.train_rows / 200 <= 30


def test_the_latest_rows_of_one_file_with_blank_targets_are_kept(tmp_path):
    frame = daily().with_columns(pl.when(pl.col("date") < pl.col("date").get(195)).then("y"))
    competition = read(tmp_path, {"data.csv": frame}, share=0.2, metric="rmse", target=("y",))
    sizes = np.bincount(competition.targets[:, 0].astype(int))
    assert competition.test_count == 500 and len(sizes) == 100 and 20 < sizes.min() == sizes.max() < 60


def test_the_latest_rows_hold_a_class_of_long_ago(tmp_path):
    frame = daily().with_columns(y=pl.when(pl.col("y") < 0.003).then(2).otherwise(pl.col("shop") % 2))
    competition = read(tmp_path, files(frame, frame["date"] >= frame["date"][195]), share=0.2, metric="accuracy")
    assert (competition.targets == 2).sum() == 3 and (competition.weight == 1).all()
