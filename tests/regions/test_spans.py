"""Answers that are a piece of one of the row's texts."""

import shutil

import numpy as np
import polars as pl
import pytest
from competition.downloads import read
from regions.made_up import FEELINGS, questions, remarks, word_jaccard, write_spans, write_text_encoder

import medalist

QUICK = {"fixed_plan": True, "quiet": True, "folds": 3, "time": 75, "cpus": 1}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("spans")
    truth = write_spans(home / "download", remarks(), "phrase")
    return medalist.run(home / "download", out=home / "run", pretrained=False, **QUICK), home / "download", truth


def test_the_category_says_which_span_and_its_own_characters_come_back(trained):
    run, download, truth = trained
    answers = pl.read_csv(run.submission)["phrase"]
    assert (answers == truth).mean() > 0.9
    assert run.record.metric == "jaccard" and run.cv == pytest.approx(word_jaccard(truth, answers), abs=0.1)
    train = pl.read_csv(download / "train.csv")
    assert run.record.baseline == pytest.approx(word_jaccard(train["phrase"], train["remark"]))
    assert medalist.check(run.submission, download) == []
    page = (run.path / "report.html").read_text("utf-8")
    assert "<mark>" in page and "drawing failed" not in page


def test_new_rows_are_answered_alone_as_they_are_together(trained):
    run, download, _ = trained
    submitted, test = pl.read_csv(run.submission), pl.read_csv(download / "test.csv")
    assert run.predict(download).equals(submitted)
    odd = pl.DataFrame({"id": ["blank", "new"], "remark": [None, "猫"], "mood": ["glad", "other"]})
    assert run.predict(pl.concat([test[7], odd]))["phrase"].to_list()[:2] == [submitted["phrase"][7], None]


def test_a_run_replays_and_resumes_without_its_cache(trained, tmp_path):
    run, download, _ = trained
    assert medalist.replay(run.path, out=tmp_path / "again").submission.read_bytes() == run.submission.read_bytes()
    copy = shutil.copytree(run.path, tmp_path / "copy", ignore=shutil.ignore_patterns("cache", "submission.csv"))
    resumed = medalist.run(download, out=copy, pretrained=False, **QUICK)
    assert resumed.cv == run.cv and resumed.submission.read_bytes() == run.submission.read_bytes()


def test_what_cannot_hold_a_span_refuses(trained, tmp_path):
    run, download, _ = trained
    for attempt in (
        lambda: run.export(tmp_path / "tables"),
        lambda: medalist.blend([run.path, run.path], out=tmp_path / "blend"),
        lambda: medalist.inspect(download, extra=[download / "train.csv"]),
        lambda: medalist.run(download, out=tmp_path / "own", score=lambda *_: 0, higher_is_better=True),
    ):
        with pytest.raises(medalist.InputError, match="a span"):
            attempt()
    assert not any(tmp_path.iterdir())


def test_a_question_finds_its_answer_in_a_long_context(tmp_path):
    truth = write_spans(tmp_path / "download", questions(), "answer")
    run = medalist.run(tmp_path / "download", out=tmp_path / "run", metric="jaccard", pretrained=False, **QUICK)
    assert word_jaccard(truth, pl.read_csv(run.submission)["answer"]) > 0.8


@pytest.mark.slow
def test_an_encoder_points_through_windows_with_no_category_and_may_answer_nothing(tmp_path):
    is_glad = pl.col("remark").str.contains_any(FEELINGS["glad"])
    rows = remarks().with_columns(
        remark=pl.when(pl.int_range(300) % 4 == 0).then(pl.lit("we came home")).otherwise("remark")
    )
    padding = pl.Series(["we went by bus " * (row % 9 if row % 30 != 1 else 70) for row in range(300)])
    phrase = pl.col("remark").str.extract(f"((?:{'|'.join(FEELINGS['glad'])}))")
    rows = rows.select("id", remark=padding + pl.col("remark"), phrase=pl.when(is_glad).then(phrase))
    truth = write_spans(tmp_path / "download", rows, "phrase")
    run = medalist.run(
        tmp_path / "download",
        out=tmp_path / "run",
        metric="jaccard",
        pretrained=write_text_encoder(tmp_path / "encoder"),
        settings={"span-encoder": {"epochs": 5, "learning_rate": 0.8, "batch_size": 8}},
        **QUICK,
    )
    assert {model.name: model.cv > 0.9 for model in run.record.models} == {"span-booster": True, "span-encoder": True}
    assert word_jaccard(truth, pl.read_csv(run.submission)["phrase"]) > 0.9


def test_a_column_of_starts_tells_apart_an_answer_that_the_text_repeats(tmp_path):
    write_spans(tmp_path / "download", rows := questions(80), "answer")
    assert read(tmp_path, metric="jaccard").regions.runs[:, 0].tolist() == rows["answer_start"][:40].to_list()


def test_answers_that_are_not_in_their_text_are_left_out_and_counted(tmp_path):
    rows = remarks()
    rows[3, "phrase"], rows[4, "phrase"], rows[5, "phrase"] = "elsewhere", None, rows[5, "phrase"].upper()
    write_spans(tmp_path, rows, "phrase")
    found = medalist.inspect(tmp_path, pretrained=False)
    assert found.train_rows == 258
    assert [each.value for each in found.decisions if each.subject == "rows left out"] == ["1 of train.csv"] * 2


def test_a_class_that_its_text_names_is_still_a_class(tmp_path):
    write_spans(tmp_path, remarks().with_columns(phrase=pl.col("phrase").str.split("  ").list.first()), "phrase")
    assert medalist.inspect(tmp_path, pretrained=False).metric == "accuracy"


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"phrase": pl.format("it was written in room {}", "id")}, {}, "free text"),
        ({"phrase": pl.format("it was written in room {}", "id")}, {"metric": "jaccard"}, "Free text"),
        ({"remark": pl.col("remark") + pl.Series([" a" * 60_000] + [""] * 299)}, {}, "limit of 100,000"),
        ({}, {"metric": "dice"}, "scores a mask"),
    ],
)
def test_what_is_no_span_or_too_long_is_refused(tmp_path, change, options, message):
    write_spans(tmp_path, remarks().with_columns(**change), "phrase")
    with pytest.raises(medalist.InputError, match=message):
        medalist.inspect(tmp_path, pretrained=False, **options)


def test_with_no_time_the_submission_is_the_whole_text(tmp_path):
    write_spans(tmp_path / "download", remarks(), "phrase")
    with pytest.raises(medalist.MedalistError, match="No model finished"):
        medalist.run(tmp_path / "download", out=tmp_path / "run", time=0.1, pretrained=False, quiet=True)
    assert np.array_equal(pl.read_csv(tmp_path / "run" / "submission.csv")["phrase"], remarks()["remark"][-40:])
