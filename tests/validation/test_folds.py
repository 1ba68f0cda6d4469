from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from competition.downloads import halves, plain_rows, read_frames

from medalist.api.inspection import understood
from medalist.competition.options import Options
from medalist.errors import InputError
from medalist.validation.choice import choose_folds


def split(tables, **options):
    competition = read_frames(tables, **options)
    return competition.rows.main[: competition.train_count], choose_folds(competition, Options(**options))


def stay_together(keys, folds):
    frame = pl.DataFrame({"key": keys, "fold": folds.fold, "part": folds.parts})
    return frame.n_unique() == frame["key"].n_unique()


def days(offsets):
    return [datetime(2020, 1, 1) + timedelta(int(offset)) for offset in offsets]


def test_sorted_classes_are_stratified_by_the_seed():
    tables = {"train": plain_rows(100, y=[0] * 75 + [1] * 25)}
    _, folds = split(tables)
    assert folds.kind == "stratified"
    assert np.bincount(folds.fold[75:]).tolist() == [5] * 5
    assert np.array_equal(folds.trains, folds.fold != np.arange(5)[:, None])
    assert len(set(zip(folds.fold, folds.parts, strict=True))) == 25
    assert np.array_equal(folds.fold, split(tables)[1].fold)
    assert not np.array_equal(folds.fold, split(tables, seed=1)[1].fold)


def test_a_class_of_one_row():
    _, folds = split({"train": plain_rows(41, y=[0] * 20 + [1] * 20 + [2])})
    assert sorted(np.bincount(folds.fold)) == [8, 8, 8, 8, 9]


def test_groups_only_when_test_has_new_ones():
    rows = plain_rows(400, user=np.arange(400) // 5 * 7)
    train, folds = split(halves(rows, pl.col("user") % 4 == 1))
    assert (folds.kind, folds.column, train["user"].dtype) == ("group", "user", pl.String)
    assert stay_together(train["user"], folds)
    assert split(halves(rows))[1].kind == "stratified"


def test_a_key_inside_the_id():
    rows = plain_rows(400, id=[f"{row // 2:04}_{row % 2:02}" for row in range(400)])
    train, folds = split(halves(rows, pl.Series(np.arange(400) // 2 % 3 == 0)))
    assert (folds.kind, folds.column) == ("group", "id")
    assert stay_together(train["id"].str.head(4), folds)


def test_few_groups_give_fewer_folds():
    train, folds = split({"train": plain_rows(168, y=np.arange(168) % 8, site=list("abc") * 56)}, group="site")
    assert (len(folds), "3 folds" in folds.reason) == (3, True)
    assert stay_together(train["site"], folds)


@pytest.mark.parametrize("within", ["all", "series", "month"])
def test_time_folds_train_on_the_past_only(within):
    step, town = np.arange(720) // 2, np.arange(720) % 2
    rows = plain_rows(720, day=days(step + town * 500 * (within == "series")), town=np.array(["a", "b"])[town])
    train, folds = split(halves(rows, pl.col("day").dt.day() > 20 if within == "month" else pl.Series(step >= 300)))
    assert (folds.kind, folds.column, folds.series) == ("time", "day", ("town",))
    block = {"all": pl.lit(0), "series": pl.col("town"), "month": pl.col("day").dt.month()}[within]
    for _, positions in train.with_columns(block=block).with_row_index().group_by("block"):
        at, when = positions["index"].to_numpy(), positions["day"].to_numpy()
        assert folds.fold[at][when.argmax()] == 0
        for fold in range(len(folds)):
            assert when[folds.trains[fold, at]].max() < when[folds.fold[at] == fold].min()


def test_mixed_dates_do_not_make_time_folds():
    assert split(halves(plain_rows(400, day=days(range(400)))))[1].kind == "stratified"


def test_copies_share_a_fold_but_chance_repeats_do_not():
    rows = plain_rows(400, x=np.arange(400) // 2 + 0.5)
    train, folds = split(halves(rows, pl.Series(np.arange(400) // 2 % 4 == 0)))
    assert stay_together(train["x"], folds)
    train, folds = split(halves(plain_rows(400, x=np.arange(400) % 13)))
    assert not stay_together(train["x"], folds)


def test_a_fold_file(tmp_path):
    path, tables = tmp_path / "folds.csv", {"train": plain_rows(30)}
    written = pl.DataFrame({"id": range(30), "fold": np.arange(30) % 3 + 1}).reverse()
    written.write_csv(path)
    assert split(tables, folds=str(path))[1].fold.tolist() == [0, 1, 2] * 10
    written[1:].write_csv(path)
    with pytest.raises(InputError, match="no fold for 29"):
        split(tables, folds=str(path))


def test_a_fold_file_that_cannot_match_a_blank_id_says_so(tmp_path):
    pl.DataFrame({"id": range(30), "fold": np.arange(30) % 3}).write_csv(tmp_path / "folds.csv")
    with pytest.raises(InputError, match="no fold for a blank id"):
        split({"train": plain_rows(30, id=[None, *range(1, 30)])}, folds=str(tmp_path / "folds.csv"))


@pytest.mark.parametrize("other", [{"validation": "kfold"}, {"group": "x"}])
def test_a_time_column_is_never_silently_overruled(other):
    with pytest.raises(InputError, match="--time-column asks for time"):
        split(halves(plain_rows(day=days(range(120)))), time_column="day", **other)


def with_extra(tmp_path, tables, extra):
    extra.write_csv(tmp_path / "more.csv")
    with understood(tables, None, {"extra": [tmp_path / "more.csv"]}) as read:
        return read.split()


def test_the_parts_of_extra_pictures_follow_their_order_and_not_their_hashes(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(140, 64))
    rows = plain_rows(140).hstack(pl.DataFrame(pixels, schema=[f"pixel{at}" for at in range(64)]))
    _, folds = with_extra(tmp_path, halves(rows[:120]), rows[120:])
    assert folds.parts[-20:].tolist() == [0, 1, 2, 3, 4] * 4


def test_extra_rows_with_blank_one_hot_targets_are_left_out(tmp_path):
    rows = plain_rows(y=["a", "b", "c"] * 40).to_dummies("y")
    tables = halves(rows, target=["y_a", "y_b", "y_c"])
    tables["sample_submission"] = tables["test"].select("id", y_a=0, y_b=0, y_c=0)
    extra = pl.DataFrame({"x": [0.25, 0.75], "y_a": [None, 0], "y_b": [None, 0], "y_c": [None, 1]})
    competition, _ = with_extra(tmp_path, tables, extra)
    assert competition.targets[90:].tolist() == [[2]]
