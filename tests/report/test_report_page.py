"""What the page says about each kind of run."""

import base64
import io
import shutil
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from msgspec import structs
from PIL import Image

import medalist
from medalist.diagnostics.finding import Finding
from medalist.engine.folder.store import RunFolder, replace_value
from medalist.modalities.side_tables.sentence.weights import Settings, Weights
from medalist.report import page as page_module
from medalist.report.sections import Section
from medalist.training.attention import Attention, Example
from medalist.training.fitting import Piece
from medalist.training.job import CurvePoint


def training_file(folder):
    return pl.read_csv(folder.path.parent / "download" / "train.csv", infer_schema=False)


def test_the_page_agrees_with_the_run(run_of, page_of):
    folder = run_of("markup")
    page, record = page_of(folder), folder.load_record()
    assert f"{record.cv:.5g} ± {record.cv_spread:.2g} over parts of two folds" in page.text
    assert all(decision.reason in page.text for decision in record.decisions)
    assert {row[0] for row in page.rows("Leaderboard")} == {"blend", *(model.name for model in record.models)}
    counts = np.array([[int(count or 0) for count in row[1:]] for row in page.rows("Confusions")[1:]])
    assert counts.sum() == record.cv_rows
    assert counts.trace() / counts.sum() == pytest.approx(record.cv_plain)
    assert page.rows("Linked tables")[0][:3] == ["visits (id)", "train (id)", "summaries of 800 rows"]
    assert len(page.card("Map").findall(".//circle")) == 300
    assert any(title.startswith("Learning curve: lightgbm") for title in page.cards)
    assert {"Score against time", "Calibration: <i>kind"} < set(page.cards)


def test_users_text_stays_text(run_of, page_of):
    folder = run_of("markup")
    page, train = page_of(folder), training_file(folder)
    assert not {"script", "img", "i"} & {element.tag for element in page.root.iter()}
    assert {page.words(item) for item in page.card("Map").iter("li")} > {"소설 {{7*7}}", "</svg>日本語"}
    assert {row[0] for row in page.rows("Feature importance")[:3]} > {"<b>크기</b>", "a:b[0]"}
    for row, truth, _, key, note, *_ in page.rows("Worst"):
        written = train.row(int(row) - 1, named=True)
        assert (key, note, truth) == (written["id"], written["note"], written["<i>kind"])


def test_time_folds_and_several_numbers(run_of, page_of):
    folder = run_of("series")
    page = page_of(folder)
    assert (folder.load_problem().folds.fold < 0).any()
    assert {"Residuals: sales", "Residuals: returns", "Target: returns (2 of 2)"} < set(page.cards)
    assert page.rows("Worst")[0][0] == "291"
    assert "sales (log scale)" in page.text
    assert ["day", "2020-01-01 to 2020-10-26"] in [[row[0], row[-1]] for row in page.rows("Columns")]


def test_several_labels_are_counted_one_by_one(run_of, page_of):
    folder = run_of("labels")
    page, train = page_of(folder), training_file(folder)
    expected = {name: str((train[name] == "1").sum()) for name in ("big", "good")}
    assert {row[0]: row[1] for row in page.rows("Errors by label")} == expected
    assert "Calibration: all labels" in page.cards


def test_ordered_classes_with_no_test_rows(run_of, page_of):
    page = page_of(run_of("grades_without_test"))
    assert "there is no submission" in page.text
    assert [row[0] for row in page.rows("Confusions")[1:]] == ["3", "4", "5"]


def test_pictures_are_shown_with_their_own_labels(run_of, page_of):
    page = page_of(run_of("pixels"))
    figures = page.card("Gallery").findall(".//figure")
    assert {page.words(figure) for figure in figures} == {"0", "1", "2"}
    for figure in figures:
        picture = Image.open(io.BytesIO(base64.b64decode(figure.find("img").get("src").split(",")[1])))
        assert np.asarray(picture).sum(1).argmax() == 5 * int(page.words(figure)) + 2
    assert page.card("Worst").findall(".//img")


def test_many_classes_list_their_commonest_confusions(run_of, page_of):
    page = page_of(run_of("doodles"))
    pairs = [row[0].split(" → ") for row in page.rows("Confusions")]
    assert len(pairs) == 12
    assert all(truth != answer for truth, answer in pairs)
    assert {path.get("d").count("L") for path in page.card("Worst").iter("path")} == {3}
    assert len(page.card("Map").findall(".//li")) == 10


@pytest.mark.parametrize("name", ["markup", "pixels"])
def test_without_the_cache_it_says_what_is_missing(name, copy_of, page_of):
    folder = copy_of(name)
    shutil.rmtree(folder.path / "cache")
    page = page_of(folder)
    assert "Not shown (the worst rows): this folder has no cache/" in page.text
    assert not {"Map", "Gallery"} & set(page.cards)
    assert page.rows("Confusions")


@pytest.mark.parametrize("name", ["labels", "pixels"])
def test_a_blend_of_runs(name, copy_of, page_of, tmp_path):
    blended = medalist.blend([copy_of(name, "mine").path, copy_of(name, "yours").path], out=tmp_path / "both")
    page = page_of(RunFolder(blended.path))
    assert [row[1] for row in page.rows("Leaderboard")[1:]] == ["imported", "imported"]
    assert page.rows("Worst")
    assert "Map" in page.cards if name == "labels" else "Not shown (the gallery)" in page.text


def test_a_run_with_no_model_gives_its_reasons(copy_of, page_of):
    folder = copy_of("labels")
    trouble = {"failures": {"linear": "<MemoryError>"}, "findings": [Finding("leak", "size leaks.", "Ignore size.")]}
    blank = {"models": [], "roster": [], "timeline": [], "ensemble": "", "cv": None, "cv_spread": None}
    folder.save_record(structs.replace(folder.load_record(), **blank, **trouble))
    page = page_of(folder)
    assert "No model finished" in page.text
    assert "size leaks. What to do: Ignore size." in page.text
    assert "linear: <MemoryError> What to do:" in page.text
    assert "Labels" in page.cards
    assert "Leaderboard" not in page.cards


@pytest.mark.parametrize(
    ("valid", "chosen", "warned"),
    [
        ([1, 0.5, 0.5, 0.7, 0.9], {}, True),
        ([1, 0.6, 0.5, 0.52, 0.5], {}, False),
        ([1, 0.5, 0.5, 0.7, 0.9], {"n": 2}, False),
    ],
    ids=["rising", "level", "stopped at its best"],
)
def test_overfitting_is_named_only_where_it_reached_the_model(valid, chosen, warned, copy_of, page_of):
    folder = copy_of("labels")
    model = folder.load_record().models[0]
    curve = [CurvePoint(step, 1 / step, loss) for step, loss in enumerate(valid, 1)]
    for fold in range(model.folds):
        result = structs.replace(folder.load_result(model.name, fold), curve=curve, chosen=chosen)
        replace_value(folder.result(model.name, fold), result)
    assert ("ended with a validation loss 60% above its lowest" in page_of(folder).text) == warned


def test_attention_is_shaded_over_tokens(copy_of, page_of):
    folder = copy_of("labels")
    record = folder.load_record()
    model = structs.replace(record.models[0], family="sentence", folds=1)
    folder.save_record(structs.replace(record, models=[model]))
    example = Example(4, ["<shop>", "가게", "<size>"], ["shop", "shop", "size"], [0.125, 0.5, 0.375])
    weights = Weights(Settings(), 3, 2, (2, 2), {}, Attention({"size": 0.3, "shop": 0.7}, [example]))
    replace_value(folder.weights(model.name, 0), [[Piece(weights, np.ones(4), np.zeros(4))]])
    page = page_of(folder)
    assert page.rows("By field") == [["shop", "", "70%"], ["size", "", "30%"]]
    shades = {span.text: span.get("style") for span in page.card("Over example rows").iter("span")}
    assert shades == {"<shop>": "--share: 0.25", "가게": "--share: 1.0", "<size>": "--share: 0.75"}


def test_past_the_deadline_only_the_summary_is_written(copy_of, page_of):
    folder = copy_of("labels")
    page = page_of(folder, deadline=time.monotonic())
    assert len(page.cards) == 2
    assert page.text.count("medalist report RUN adds them") == 1
    assert "adds them" not in page_of(folder).text


def test_a_failing_section_is_named_and_spares_the_others(copy_of, monkeypatch, caplog):
    failing = Section("Data", "the map", "map", lambda run: 1 / 0)
    monkeypatch.setattr(page_module, "SECTIONS", (failing, *page_module.SECTIONS))
    html = page_module.write_report(copy_of("labels")).read_text(encoding="utf-8")
    assert "drawing failed (ZeroDivisionError" in html
    assert "Leaderboard" in html
    assert "could not draw the map" in caplog.text


def test_no_slow_library_is_imported(every_run):
    script = (
        "import pathlib, sys; from medalist.engine.folder.store import RunFolder; from medalist.report import page\n"
        "for path in sys.argv[1:]: page.write_report(RunFolder(pathlib.Path(path)))\n"
        "print(*{'matplotlib', 'lightgbm', 'numba', 'pandas', 'scipy', 'sklearn', 'torch'} & set(sys.modules))"
    )
    paths = [folder.path for folder in every_run]
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True)
    assert (done.stdout.strip(), done.stderr) == ("", "")


def test_an_axis_says_what_was_taken_off_a_large_target(run_of, page_of):
    page = page_of(run_of("years"))
    for title in ("Target: year", "Truth against prediction"):
        centre = page.words(page.card(title)).split(" − ")[1].split()[0]
        assert float(centre.replace(",", "")) == pytest.approx(2000, abs=0.1)
