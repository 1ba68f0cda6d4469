"""What only looks like a signal, a channel, a clock or a speaker is not taken for one."""

import numpy as np
import polars as pl
import pytest
import soundfile
from signals.recordings import labelled, long_table, readings, sample_of, write_sound, write_tables
from signals.test_signal_downloads import ROWS, TEST, TRAIN, expected, first_readings, long_download, viewed

import medalist


def labelled_readings(**columns):
    frames = long_download()
    train = frames["X_train"].join(TRAIN, on="id", maintain_order="left").with_columns(**columns)
    return {"train": train, "test": frames["X_test"]}


def test_rows_whose_target_changes_within_an_id_are_not_gathered():
    frames = labelled_readings(clicked=pl.int_range(pl.len()) % 2)
    frames["sample_submission"] = TEST.select("id", prediction=0.5)
    assert medalist.inspect(frames, target="clicked").train_rows == len(frames["train"])


@pytest.mark.parametrize("answers", [{"low": 0.4, "middle": 0.3, "high": 0.3}, {"prediction": pl.lit("low")}])
def test_a_note_on_each_reading_does_not_stop_their_gathering(answers):
    frames = labelled_readings(phase=pl.int_range(pl.len()) % 2)
    frames["sample_submission"] = TEST.select("id", **answers)
    assert medalist.inspect(frames).train_rows == len(TRAIN)


def test_a_channel_that_is_blank_in_test_is_not_read():
    frames = long_download()
    frames["X_test"] = frames["X_test"].with_columns(acc_x=pl.lit(None, pl.Float64))
    assert viewed(frames).state.reader.channels == ("acc_y", "acc_z")


def test_a_column_that_only_trains_files_have_is_no_channel(tmp_path):
    write_tables(tmp_path, train=TRAIN, sample_submission=sample_of(TEST))
    for row, (key, kind) in enumerate(ROWS.rows()):
        table = readings(kind, 40, row)
        write_tables(
            tmp_path / "runs", **{key: table.with_columns(event=pl.col("acc_x").sign()) if row < 36 else table}
        )
    built = viewed(tmp_path)
    assert not built.broken.any()
    assert expected(40) == first_readings(built.view, 40)


def test_a_note_in_place_of_a_reading_moves_no_other():
    frames = long_download()
    noted = pl.when(pl.int_range(pl.len()) == 3).then(pl.lit("no data")).otherwise(pl.col("acc_x").cast(pl.String))
    frames["X_train"] = frames["X_train"].with_columns(acc_x=noted)
    assert viewed(frames).view.steps[0, 0, 4:40] == pytest.approx(expected(0)[4:, 0], abs=1e-5)


@pytest.mark.parametrize("shuffled", [False, True])
def test_neither_an_hour_that_starts_again_nor_a_rows_number_sorts_the_readings(shuffled):
    frames, place = long_download(), pl.int_range(pl.len()).over("id")
    for name in ("X_train", "X_test"):
        table = frames[name].filter(place < 24)
        if shuffled:
            frames[name] = table.sort("id", "acc_x").with_row_index("reading_id")
        else:
            frames[name] = table.select((place + 7).mod(24).alias("hour"), pl.all())
    assert pytest.approx(expected(0)[:24], abs=1e-5) == viewed(frames).view.steps[0, :3].T


def test_long_runs_may_be_shuffled():
    frames = long_download(1300)
    frames["X_train"] = frames["X_train"].sample(fraction=1, shuffle=True, seed=0)
    assert medalist.inspect(frames).train_rows == len(TRAIN)


def test_silence_stays_silent_and_the_shortest_clips_are_read(tmp_path):
    write_tables(tmp_path, train=TRAIN, sample_submission=sample_of(TEST))
    for row, (key, kind) in enumerate(ROWS.rows()):
        write_sound(tmp_path / f"{key}.wav", kind, row)
    for row, samples in enumerate([np.zeros(2000), [0.5], []]):
        soundfile.write(tmp_path / f"r00{row}.wav", samples, 8000)
    built = viewed(tmp_path)
    assert np.flatnonzero(built.broken).tolist() == [2]
    assert built.view.steps[0].max() < 1e-3
    assert np.isfinite(built.view.numbers[:2]).all()


def test_no_new_rows_give_an_empty_view():
    frames = long_download()
    assert viewed(frames, frames["X_test"].clear()).steps.shape[0] == 0


def test_rows_that_a_side_table_lacks_are_not_damaged():
    built = viewed({"train": TRAIN, "test": TEST.select("id"), "sensor": long_table(ROWS[4:])})
    assert built.broken is None
    assert np.isnan(built.view.numbers[:, 0]).tolist() == [True] * 4 + [False] * 44


@pytest.mark.parametrize(
    ("name", "folds"),
    [
        (lambda row: f"{'fm'[row % 2]}_{row}", None),
        (lambda row: f"{'fm'[row % 2]}_{'abcd'[row % 4]}_{row}", 4),
        (lambda row: f"{'abcd'[row % 4] if row < 8 else 'clip'}_{row}", None),
    ],
)
def test_a_sex_or_a_batch_in_the_names_of_files_is_no_speaker(tmp_path, name, folds):
    for row, (key, kind) in enumerate(ROWS.rows()):
        write_sound(tmp_path / (f"train/{kind}/{name(row)}.wav" if row < 36 else f"test/{key}.wav"), kind, row)
    found = medalist.inspect(tmp_path).validation
    assert (found.folds if found.kind == "group" else None) == folds


def test_folders_of_labels_are_no_speakers_where_there_are_several_labels(tmp_path):
    rows = labelled(60).with_columns(file=pl.col("id") + ".wav")
    for row, (_, kind, file) in enumerate(rows.rows()):
        write_sound(tmp_path / (f"train/{kind}" if row < 48 else "test") / file, kind, row)
    kinds = {kind: (pl.col("kind") == kind).cast(pl.Int8) for kind in ("low", "middle", "high")}
    rows = rows.select("file", **kinds, shrill=kinds["high"])
    write_tables(tmp_path, train=rows[:48], sample_submission=rows[48:].with_columns(pl.exclude("file") * 0))
    assert medalist.inspect(tmp_path).validation.kind != "group"
