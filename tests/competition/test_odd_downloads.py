"""Downloads whose test rows, sample or side tables are not what their names suggest."""

import numpy as np
import polars as pl
import pytest
from competition.downloads import halves, plain_rows, read, read_frames
from polars.testing import assert_frame_equal

import medalist
from medalist.competition.options import Options
from medalist.competition.roles import sources
from medalist.diagnostics.leaks import find_leaks
from medalist.errors import InputError
from medalist.validation.choice import choose_folds

ROWS = plain_rows(200)
IS_TEST = pl.col("id") % 4 == 3
HALF = pl.when(IS_TEST).then(pl.lit("Test")).otherwise(pl.lit("Train"))
TRAIN, TEST = halves(ROWS).values()
SAMPLE = TEST.select("id", y=0.5)
FILES = {"train.csv": TRAIN, "test.csv": TEST}
QUICK = {"models": "linear", "fixed_plan": True, "report": False, "quiet": True, "time": 60}


def blanked(rows=ROWS, mark=None):
    return rows.with_columns(y=pl.when(IS_TEST).then(pl.lit(mark, pl.String)).otherwise(pl.col("y").cast(pl.String)))


def said(competition, subject):
    return [str(each) for each in competition.decisions if each.subject == subject]


ONE_FILE = {
    "blanks and a sample": {"data.csv": blanked(), "sample_submission.csv": SAMPLE},
    "called train": {"train.csv": blanked(mark="NA"), "sample_submission.csv": SAMPLE},
    "no sample": {"games.csv": blanked(mark="?")},
    "placeholders": {"games.csv": blanked(mark="-1"), "sample_submission.csv": SAMPLE},
    "renamed answer": {"games.csv": blanked().rename({"y": "won"}), "sampleEntry.csv": SAMPLE.rename({"y": "P"})},
    "a split": {"a.csv": blanked(mark="0").with_columns(split=HALF)},
    "a flag": {"a.csv": blanked().rename({"y": "won"}).with_columns(is_test=IS_TEST)},
    "other tables": {"a.csv": blanked(), "b.csv": ROWS.select("id", z="x"), "example_predictions.csv": SAMPLE},
    "labels apart": {"train.csv": ROWS.drop("y"), "labels.csv": TRAIN.drop("x"), "sample_submission.csv": SAMPLE},
}  # fmt: skip


@pytest.mark.parametrize("case", ONE_FILE)
def test_test_rows_are_found_in_the_one_file(tmp_path, case):
    competition = read(tmp_path, ONE_FILE[case])
    assert competition.sheet.ids["id"].cast(int).to_list() == TEST["id"].to_list()
    assert competition.targets[:, 0].tolist() == TRAIN["y"].to_list()
    assert set(competition.schema.names("number", "category")) <= {"x", "z"}


def test_the_sample_says_which_blank_rows_are_test():
    competition = read_frames({"data": blanked(), "sample_submission": SAMPLE[:30]})
    assert (competition.train_count, competition.test_count) == (150, 30)


def test_a_few_blank_targets_are_no_test_set():
    assert read_frames({"data": blanked(ROWS[:20])}).test_count == 0


@pytest.mark.parametrize("with_sample", [True, False])
def test_every_test_row_is_read_beside_a_share(tmp_path, monkeypatch, with_sample):
    monkeypatch.setattr(sources, "SMALL_COST", 1e5)
    rows = blanked(plain_rows(40_000))
    sample = {"sample_submission.csv": rows.filter(IS_TEST).select("id", y=0)} if with_sample else {}
    competition = read(tmp_path, {"data.csv": rows} | sample, share=0.1)
    assert competition.test_count == 10_000
    assert 2000 < competition.train_count < 4500


@pytest.mark.parametrize("filler", [0, -1, "NA", None])
@pytest.mark.parametrize("with_sample", [True, False])
def test_a_placeholder_in_test_is_the_target(tmp_path, filler, with_sample):
    files = {"train.csv": TRAIN.rename({"y": "won"}), "test.csv": TEST.with_columns(won=pl.lit(filler))}
    if with_sample:
        files["train.csv"] = files["train.csv"].with_columns(after=pl.col("x") * 2)
        files["sample_submission.csv"] = SAMPLE.rename({"y": "won"})
    assert read(tmp_path, files).target_names == ("won",)


@pytest.mark.parametrize(
    "name",
    ["sampleEntry", "sample_solution", "sample_sub", "answer_sample", "제출양식", "提出用", "zeros", "test_output"],
)
def test_the_sample_is_known_under_other_names(tmp_path, name):
    competition = read(tmp_path, FILES | {f"{name}.csv": SAMPLE.rename({"id": "Id", "y": "P"})})
    assert competition.layout.header == ("Id", "P")
    assert not competition.schema.links


def test_random_answers_make_a_sample_but_measurements_do_not(tmp_path):
    files = {"random_benchmark.csv": TEST.select("id", P="x"), "sample_results.csv": ROWS.select("id", ph="x")}
    competition = read(tmp_path, FILES | files)
    assert competition.layout.header == ("id", "P")
    assert [link.table for link in competition.schema.links] == ["sample_results"]


def test_a_sample_without_test_rows_is_refused(tmp_path):
    with pytest.raises(InputError, match="there is no test table"):
        read(tmp_path, {"train.csv": TRAIN, "sample_submission.csv": SAMPLE})


TWO = ROWS.with_columns(y=pl.col("x") * 10, y_max=pl.col("x") * -10)
LONG = TWO.filter(IS_TEST).unpivot(["y", "y_max"], index="id").sample(fraction=1, shuffle=True, seed=0)
STACKED = {
    "id first": LONG.select(row=pl.format("{}_{}", "id", "variable"), value=0),
    "name first": LONG.select(row=pl.format("{}_{}", "variable", "id"), value=0),
    "two columns": LONG.select("id", "variable", value=0),
}


@pytest.mark.parametrize("case", STACKED)
def test_a_row_for_each_target_is_read_as_columns(tmp_path, case):
    files = {"train.csv": TWO.filter(~IS_TEST), "test.csv": TEST, "sample_submission.csv": STACKED[case]}
    competition = read(tmp_path, files)
    assert sorted(competition.target_names) == ["y", "y_max"]
    download = tmp_path / "download"
    assert medalist.check(download / "sample_submission.csv", download) == []
    STACKED[case].with_columns(value=pl.Series(["0"] * 99 + ["high"])).write_csv(tmp_path / "bad.csv")
    assert medalist.check(tmp_path / "bad.csv", download)[0].startswith("Row 100:")


def test_a_row_for_each_class_must_sum_to_one(tmp_path):
    classes = pl.DataFrame({"class": ["a", "b", "c"]})
    sample = TEST.join(classes, how="cross").select(id=pl.format("{}_{}", "id", "class"), p=1 / 3)
    train = TRAIN.with_columns(y=classes["class"].gather(np.arange(150) % 3))
    competition = read(tmp_path, FILES | {"train.csv": train, "sample_submission.csv": sample})
    assert [column.writes for column in competition.layout.answers] == ["probability"] * 3
    download = tmp_path / "download"
    assert medalist.check(download / "sample_submission.csv", download) == []
    sample.with_columns(p=0.5).write_csv(tmp_path / "bad.csv")
    assert "sum to 1.5" in medalist.check(tmp_path / "bad.csv", download)[0]


def test_one_file_with_a_row_for_each_target_runs_and_predicts(tmp_path):
    rows = TWO.with_columns(pl.when(~IS_TEST).then(pl.col("y", "y_max")))
    read(tmp_path, {"data.csv": rows, "sample_output.csv": STACKED["id first"]})
    run = medalist.run(download := tmp_path / "download", out=tmp_path / "run", metric="rmse", **QUICK)
    written = pl.read_csv(run.submission)
    assert written["row"].equals(STACKED["id first"]["row"])
    assert np.allclose(written["value"], LONG["value"], atol=0.5)
    assert medalist.check(run.submission, download) == []
    assert_frame_equal(run.predict(download), written, abs_tol=1e-3)
    assert_frame_equal(run.predict(download / "data.csv"), written, abs_tol=1e-3, check_row_order=False)


def patients(shared=True):
    rng = np.random.default_rng(0)
    patient = rng.integers(60, size=600)
    y = rng.integers(2, size=60)[patient] if shared else rng.integers(2, size=600)
    return plain_rows(600, y=y, patient_id=patient, note=[None] * 300 + [1.5, 2.5] * 150)


@pytest.mark.parametrize("renumbered", [0, 1000])
def test_a_stub_decides_nothing(renumbered):
    train = patients()
    competition = read_frames({"train": train, "test": train[:25].drop("y").with_columns(pl.col("id") + renumbered)})
    folds = choose_folds(competition, Options())
    assert competition.test_is_stub
    assert (folds.kind, folds.column) == ("group", "patient_id")
    assert competition.column_kinds()["note"] == "number"
    assert not [each for each in find_leaks(competition, folds) if each.message.startswith("25 test rows")]


def test_a_small_test_of_new_rows_is_no_stub():
    assert read_frames({"train": TRAIN, "test": TEST[:12]}).has_real_test


def test_groups_are_found_in_train_alone_only_where_rows_are_alike():
    prefixed = patients().select("x", "y", id=pl.format("p{}_{}", "patient_id", "id"))
    kinds = [choose_folds(read_frames({"train": rows}), Options()).kind for rows in (prefixed, patients(shared=False))]
    assert kinds == ["group", "stratified"]


def test_a_unit_that_only_train_names_makes_the_groups():
    train = patients(shared=False)
    competition = read_frames({"train": train[:400], "test": train[400:].drop("y", "patient_id")})
    assert choose_folds(competition, Options()).column == "patient_id"


def test_blank_targets_leave_folds_and_leak_checks_working():
    rows = ROWS.with_columns(z=pl.when(pl.col("id") % 3 == 0).then("y"))
    competition = read_frames({"train": rows}, target=("z", "y"), metric="auc")
    competition.targets[1::3, 0] = np.nan
    folds = choose_folds(competition, Options())
    assert set(folds.fold) == set(range(5))
    assert "leak" not in [each.kind for each in find_leaks(competition, folds)]


def clips(**more):
    rows = ROWS.select("id", "y", **more, file=pl.format("clips/c{}.wav", "id"))
    files = {f"{name}.csv": half for name, half in halves(rows).items()}
    return files | dict.fromkeys(rows["file"], b"0" * 100)


def test_unused_sound_is_said_first_and_its_names_are_not_learned(tmp_path):
    competition = read(tmp_path, clips(x="x"))
    assert "MOST OF THE DOWNLOAD IS NOT USED: 200 sound files" in str(competition.decisions[0])
    assert competition.column_kinds()["file"] == "ignored"


def test_file_names_alone_are_refused(tmp_path):
    with pytest.raises(InputError, match="200 sound files"):
        read(tmp_path, clips())


def test_a_table_for_each_row_is_said_to_be_unused(tmp_path):
    readings = {f"{name[:-4]}/{key}.csv": "t,v\n0,1\n1,2\n" for name, half in FILES.items() for key in half["id"]}
    competition = read(tmp_path, FILES | readings)
    assert competition.train_count == 150
    assert "200 tables of one row each" in competition.decisions[0].value


def test_a_large_unlinked_table_is_said_to_be_unused(tmp_path):
    log = pl.DataFrame({"level": np.random.default_rng(0).random(10_000)})
    assert "the table log" in read(tmp_path, FILES | {"log.csv": log}).decisions[0].value


NAMED = ROWS.with_columns(id=pl.format("r{}x", "id"))
KNOWN = halves(NAMED)["train"].select("id", found="y")


@pytest.mark.parametrize("side", [KNOWN, pl.concat([KNOWN, KNOWN.with_columns(pl.col("found") + 2)])])
def test_a_side_table_of_train_alone_is_not_used(side):
    competition = read_frames(halves(NAMED) | {"findings": side})
    assert not competition.schema.links
    assert "0% of the test rows" in said(competition, "not used")[0]


def test_a_side_column_that_is_blank_for_test_is_not_used():
    side = (
        NAMED.select("id", size="x")
        .join(KNOWN, on="id", how="left")
        .with_columns(pl.col("found").cast(str).fill_null("NA"))
    )
    competition = read_frames(halves(NAMED) | {"details": side})
    assert competition.schema.names("number", "category") == ["x", "size"]


def test_beside_a_stub_only_trains_own_side_table_is_suspect():
    train = halves(NAMED)["train"]
    sides = {"train_metadata": KNOWN, "details": train.select("id", size="x")}
    competition = read_frames({"train": train, "test": train[:3].drop("y")} | sides)
    assert [link.table for link in competition.schema.links] == ["details"]


def test_na_among_codes_is_a_class():
    competition = read_frames({"data": ROWS.with_columns(y=pl.Series(["EU", "NA", "AS", "SA"] * 50))})
    assert (competition.train_count, competition.test_count) == (200, 0)


def test_labelled_rows_with_the_samples_ids_are_not_test():
    train = ROWS.with_columns(y=pl.col("id") // 100)
    with pytest.raises(InputError, match="there is no test table"):
        read_frames({"train": train, "sample_submission": train[:50].select("id", y=0)})


def test_a_small_real_test_is_no_stub_beside_a_share(tmp_path):
    tables = halves(plain_rows(3000), pl.int_range(3000, eager=True) >= 2920)
    assert not read(tmp_path, {f"{name}.csv": rows for name, rows in tables.items()}, share=0.5).test_is_stub


def test_a_column_that_test_withholds_is_no_feature_and_constant_weights_are_no_sample(tmp_path):
    tables = halves(plain_rows(after=range(120)))
    tables["test"] = tables["test"].with_columns(after=-999)
    tables["test_weights"] = tables["test"].select("id", weight=1)
    competition = read(tmp_path, {f"{name}.csv": rows for name, rows in tables.items()}, target=("y",))
    assert competition.column_kinds()["after"] == "ignored"
    assert not competition.layout.from_sample
