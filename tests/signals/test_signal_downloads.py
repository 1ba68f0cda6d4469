"""Each way of shipping signals is recognised, and nothing else is taken for one."""

import numpy as np
import polars as pl
import pytest
import soundfile
from PIL import Image
from signals.recordings import labelled, long_table, readings, sample_of, wave, write_sound, write_tables

import medalist
from medalist.api.inspection import understood
from medalist.competition.new_rows import read_new_rows
from medalist.features.view import Source, find_view

ROWS = labelled(48)
TRAIN, TEST = ROWS[:36], ROWS[36:]
CHANNELS = ["acc_x", "acc_y", "acc_z"]


def viewed(download, new=None, scratch=None, **options):
    """The signals of train and test; or those of `new`, read as `predict` reads them."""
    with understood(download, None, options) as read:
        competition, folds = read.split()
        rows, module = competition.rows, find_view("signals").load()
        built = module.build(Source(competition.schema, rows, competition.train_count, len(rows.main), folds, {}, 0, 1))
    if new is None:
        return built
    rows, _ = read_new_rows(new, competition.schema, competition.layout, competition.stored_sides, scratch)
    return module.transform(built.state, rows)


def long_download(steps=40):
    rows = long_table(ROWS, steps)
    train, test = (rows.filter(pl.col("id").is_in(half["id"].implode())) for half in (TRAIN, TEST))
    return {"X_train": train, "y_train": TRAIN, "X_test": test, "sample_submission": sample_of(TEST)}


def first_readings(view, row):
    return pytest.approx(view.steps[row, :3, :40].T, abs=1e-5)


def expected(row):
    return readings(ROWS["kind"][row], 40 + row % 5, row)[CHANNELS].to_numpy()[:40]


def test_a_long_table_becomes_a_row_for_each_id_whatever_the_order_of_its_readings():
    frames = long_download()
    frames["X_train"] = frames["X_train"].sort("time", "id", descending=[True, False])
    found = medalist.inspect(frames | {"X_train": frames["X_train"].sort("id", "time")})
    assert (found.train_rows, found.test_rows) == (36, 12)
    assert found.columns == {"id": "id", "time": "ignored"} | dict.fromkeys(CHANNELS, "readings")
    view = viewed(frames).view
    assert expected(4) == first_readings(view, 0)
    assert expected(40) == first_readings(view, 40)


def test_a_label_on_every_reading_and_a_setting_of_each_id_are_kept(tmp_path):
    frames = long_download()
    floor = pl.when(pl.col("id") > "r010").then(pl.lit("wood")).otherwise(pl.lit("tile")).alias("floor")
    train = frames.pop("X_train").join(frames.pop("y_train"), on="id").with_columns(floor)
    test = frames.pop("X_test").with_columns(floor)
    write_tables(tmp_path, **frames)
    for name, table in {"train": train, "test": test}.items():
        table.write_csv(tmp_path / f"{name}.csv", separator=";", decimal_comma=True)
    found = medalist.inspect(tmp_path)
    assert (found.train_rows, found.targets, found.columns["floor"]) == (36, ["kind"], "category")
    assert expected(36) == first_readings(viewed(tmp_path, tmp_path / "test.csv", tmp_path / "scratch"), 0)


def test_a_reading_with_no_time_keeps_its_place():
    frames = long_download()
    frames["X_train"] = frames["X_train"].with_columns(pl.when(pl.int_range(pl.len()) != 3).then("time"))
    assert expected(0) == first_readings(viewed(frames).view, 0)


def test_one_long_table_may_hold_both_halves():
    found = medalist.inspect({"train": long_table(ROWS), "labels": TRAIN, "sample_submission": sample_of(TEST)})
    assert (found.train_rows, found.test_rows, found.columns["acc_x"]) == (36, 12, "readings")


def test_a_share_of_a_long_table_keeps_each_id_whole():
    view = viewed(long_download(), share=0.5).view
    assert 20 < len(view.numbers) < 40
    assert view.numbers[:, 0].min() >= 40


def test_readings_that_each_have_an_answer_stay_rows():
    frames = long_download()
    train = frames["X_train"].join(TRAIN, on="id").with_row_index("row_id")
    test = frames["X_test"].with_row_index("row_id", len(train))
    found = medalist.inspect({"train": train, "test": test, "sample_submission": sample_of(test, "row_id")})
    assert (found.train_rows, found.columns["acc_x"]) == (len(train), "number")


def test_a_side_table_is_a_signal_only_if_it_is_sampled_in_time():
    random, count = np.random.default_rng(0), 30 * len(ROWS)
    bought = pl.DataFrame(
        {
            "id": ROWS["id"].gather(np.arange(count) // 30),
            "position": np.arange(count) % 30,
            "share": -np.sort(-random.random((len(ROWS), 30))).ravel(),
            "price": random.random(count),
        }
    )
    frames = {"train": TRAIN, "test": TEST.select("id"), "basket": bought, "sensor": long_table(ROWS)}
    assert {link.table: link.channels for link in medalist.inspect(frames).links} == {
        "basket": (),
        "sensor": tuple(CHANNELS),
    }
    assert expected(40) == first_readings(viewed(frames).view, 40)
    # Readings may come after a row's own date.
    dated = {name: frames[name].with_columns(day=pl.lit("2024-03-01")) for name in ("train", "test")}
    assert not any(link.channels for link in medalist.inspect(frames | dated).links)


@pytest.mark.parametrize("transposed", [False, True])
def test_arrays_are_read_along_their_axis_of_time_and_damaged_ones_are_marked(tmp_path, transposed):
    write_tables(tmp_path, train=TRAIN, sample_submission=sample_of(TEST))
    (tmp_path / "arrays").mkdir()
    for row, (key, kind) in enumerate(ROWS.rows()):
        values = readings(kind, 40 + row % 5, row)[CHANNELS].to_numpy()
        np.save(tmp_path / "arrays" / key, values.T if transposed else values)
    (tmp_path / "arrays/r001.npy").write_bytes((tmp_path / "arrays/r001.npy").read_bytes()[:200])
    np.save(tmp_path / "arrays/r002", np.array(["a", "b"], object))
    np.save(tmp_path / "arrays/r003", np.zeros((40, 7)))
    built = viewed(tmp_path)
    assert np.flatnonzero(built.broken).tolist() == [1, 2, 3]
    assert expected(40) == first_readings(built.view, 40)


@pytest.mark.parametrize("by_class", [False, True])
def test_a_table_for_each_row_is_read_in_a_run_and_for_new_rows(tmp_path, by_class):
    folder = write_tables(tmp_path / "download", sample_submission=sample_of(TEST))
    write_tables(folder, **{} if by_class else {"train": TRAIN})
    for row, (key, kind) in enumerate(ROWS.rows()):
        place = "test" if row >= 36 else f"train/{kind}" if by_class else "train"
        write_tables(folder / place, **{key: readings(kind, 40 + row % 5, row)})
    last = folder / "test/r047.csv"
    last.write_text(last.read_text().replace("-", "−"), "utf-8")
    assert medalist.inspect(folder).train_rows == 36
    assert expected(47) == first_readings(viewed(folder).view, 47)
    for new in (folder, folder / "test"):
        assert expected(47) == first_readings(viewed(folder, new, tmp_path / "scratch"), 11)


def test_quick_changes_of_a_long_signal_survive_its_shortening(tmp_path):
    write_tables(tmp_path, train=TRAIN, sample_submission=sample_of(TEST))
    for row, (key, kind) in enumerate(ROWS.rows()):
        np.save(tmp_path / key, wave(kind, 20_000, row, cycle=10))
    steps = viewed(tmp_path).view.steps
    assert steps.shape[2] <= 512
    strongest = steps[:, 1:].mean(2).argmax(1).reshape(-1, 3)
    assert (strongest == strongest[0]).all() and len(set(strongest[0])) > 1


def curves(prefix="t", columns=40):
    values = np.stack([wave(kind, columns, row) for row, kind in enumerate(ROWS["kind"])])
    return pl.DataFrame(values, schema=[f"{prefix}{at}" for at in range(columns)])


def test_a_curve_is_found_in_the_order_of_its_numbers_and_stays_in_the_table():
    curve = curves()
    frames = {"train": ROWS.hstack(curve.select(sorted(curve.columns)))}
    with understood(frames, None, {"target": "kind"}) as read:
        assert len(read.competition.schema.names("number")) == 40
    assert viewed(frames, target="kind").view.steps[5, 0] == pytest.approx(curve.row(5), abs=1e-5)


def test_other_numbered_columns_are_no_curve_unless_they_are_told_to_be():
    random = np.random.default_rng(0)
    alike = pl.DataFrame(random.normal(size=(48, 1)) + random.normal(0, 0.3, (48, 40)), [f"v{at}" for at in range(40)])
    for features in (alike, alike.hstack(curves())):
        assert "curve" not in medalist.inspect({"train": ROWS.hstack(features)}, target="kind").columns.values()
    told = dict.fromkeys(alike.columns, "curve")
    assert medalist.inspect({"train": ROWS.hstack(alike)}, target="kind", columns=told).columns["v3"] == "curve"


def test_a_row_may_have_a_picture_and_a_sound_of_one_name(tmp_path):
    write_tables(tmp_path, train=TRAIN, sample_submission=sample_of(TEST))
    for row, (key, kind) in enumerate(ROWS.rows()):
        write_sound(tmp_path / f"media/{key}.wav", kind, row)
        Image.new("L", (4, 4)).save(tmp_path / f"media/{key}.png")
    assert medalist.inspect(tmp_path).columns == {"id": "id", "image": "image", "sound": "sound"}
    assert not viewed(tmp_path).broken.any()


def test_speakers_in_the_names_of_files_sorted_into_classes_stay_whole(tmp_path):
    for row, (key, kind) in enumerate(ROWS.rows()):
        speaker = ["ann", "bo", "cy", "di"][row % 4]
        write_sound(
            tmp_path / (f"train/{kind}/{speaker}_{row // 12}.wav" if row < 36 else f"test/{key}.wav"), kind, row
        )
    found = medalist.inspect(tmp_path)
    assert (found.validation.kind, found.validation.folds, found.test_rows) == ("group", 4, 12)


@pytest.mark.parametrize(("period", "kind"), [(2, "group"), (3, "stratified")])
def test_a_few_subjects_that_only_train_names_stay_whole_unless_they_are_the_classes(period, kind):
    frames = long_download()
    frames["y_train"] = TRAIN.with_columns(subject=pl.int_range(36) % period)
    assert medalist.inspect(frames).validation.kind == kind


@pytest.mark.parametrize(
    ("suffix", "write", "cause"),
    [
        ("wav", lambda path: soundfile.write(path, np.zeros(7000), 10), "past the limit of 600"),
        ("npy", lambda path: np.save(path, np.zeros((300, 400), np.int8)), "300 channels is past the limit of 256"),
        ("npy", lambda path: np.save(path, np.zeros((8, 8, 3))), "more than two axes"),
    ],
)
def test_files_past_a_limit_are_refused_by_it(tmp_path, suffix, write, cause):
    write_tables(tmp_path, train=TRAIN, sample_submission=sample_of(TEST))
    for key in ROWS["id"]:
        write(tmp_path / f"{key}.{suffix}")
    with pytest.raises(medalist.InputError, match=cause):
        medalist.inspect(tmp_path)
