"""Kinds of data register themselves, and work together."""

import numpy as np
import polars as pl
import pytest
from contests import read_submission, table, write_contest
from PIL import Image

import medalist

RANDOM = np.random.default_rng(0)


def save_picture(path, bright_top):
    pixels = RANDOM.uniform(0, 120, (16, 16))
    pixels[slice(0, 8) if bright_top else slice(8, 16)] += 120
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(path)


def test_a_kind_of_data_in_one_module_runs_end_to_end(tmp_path, monkeypatch):
    monkeypatch.setenv("MEDALIST_MODALITIES", "engine.toy_kind")
    throws = RANDOM.integers(1, 7, (200, 5))
    features = table(200)[0].select("id", throw=pl.Series([f"<{' '.join(map(str, row))}>" for row in throws]))
    contest = write_contest(tmp_path / "download", features, {"total": throws.sum(1)})
    assert medalist.inspect(contest.folder).columns["throw"] == "dice"
    run = medalist.run(contest.folder, metric="rmse", cpus=1, fixed_plan=True, out=tmp_path / "run", quiet=True)
    np.testing.assert_allclose(read_submission(run)["total"], contest.answers["total"], atol=0.01)
    assert run.predict(pl.DataFrame({"id": ["a"], "throw": ["<6 6 6 6 5>"]}))["total"][0] == pytest.approx(29, abs=0.01)
    assert "sixes</b>" in run.write_report().read_text("utf-8")


@pytest.mark.slow
def test_a_target_may_need_a_picture_and_a_column_together(tmp_path):
    features, tops = table(700)[0].drop("shop"), RANDOM.random(700) < 0.5
    contest = write_contest(
        tmp_path / "download", features, {"y": (tops != (features["size"].to_numpy() > 0)).astype(int)}
    )
    for name, top in zip(features["id"], tops, strict=True):
        save_picture(contest.folder / "images" / f"{name}.png", top)
    run = medalist.run(contest.folder, time=30, metric="accuracy", folds=3, out=tmp_path / "run", quiet=True)
    assert (read_submission(run)["y"] == contest.answers["y"]).mean() > 0.9
    assert run.predict(contest.folder)["y"].cast(int).equals(read_submission(run)["y"])


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        (["{id}_kitchen", "{id}_living_room"], ["image kitchen", "image living_room"]),
        (["{id}", "{id}-back"], ["image", "image back"]),
        (["{id}/1", "{id}/2"], ["image 1", "image 2"]),
        (["{id}/a{id}", "{id}/b{id}"], ["image #1", "image #2"]),
    ],
)
def test_each_of_a_rows_files_is_a_column(tmp_path, names, columns):
    features = pl.DataFrame({"id": range(1, 41)})
    contest = write_contest(tmp_path / "download", features, {"y": np.arange(40) % 2})
    for key in features["id"]:
        for name in names:
            save_picture(contest.folder / "photos" / f"{name.format(id=key)}.png", key % 2)
    assert [name for name, kind in medalist.inspect(contest.folder).columns.items() if kind == "image"] == columns


def test_the_second_picture_of_a_row_is_learned_from(tmp_path):
    labels, features = RANDOM.integers(2, size=120), pl.DataFrame({"id": range(120)})
    contest = write_contest(tmp_path / "download", features, {"y": labels})
    for key, label in enumerate(labels):
        save_picture(contest.folder / "photos" / f"{key}_frontal.png", RANDOM.random() < 0.5)
        save_picture(contest.folder / "photos" / f"{key}_kitchen.png", label)
    options = {"models": "forest", "fixed_plan": True, "folds": 2, "cpus": 1, "quiet": True}
    run = medalist.run(contest.folder, metric="accuracy", out=tmp_path / "run", **options)
    assert run.predict(contest.folder)["y"].cast(int).equals(contest.answers["y"])
