"""Downloads that could be taken for another kind, or whose regions could be misread."""

import numpy as np
import polars as pl
import pytest
from competition.downloads import read
from PIL import Image
from regions.made_up import encode, questions, save, scenes, write_pictures, write_tables
from regions.test_masks import CLASSES, cells_read, decisions, long_rows

import medalist
from medalist.competition.new_rows import read_new_rows
from medalist.features.view import Source
from medalist.modalities.spans import view as span_view
from medalist.training.fields import whole_machine_claim
from medalist.training.recipe import Situation


def outlines(made, names):
    return pl.Series([encode(made[name][1][0]) for name in names])


def test_masks_that_test_has_too_are_no_target(tmp_path):
    made = scenes(40)
    train, test = (
        pl.DataFrame({"id": names, "ill": np.arange(len(names)) % 2, "outline": outlines(made, names)})
        for names in write_pictures(tmp_path / "download", made)
    )
    assert read(tmp_path, {"train.csv": train, "test.csv": test.drop("ill")}).target_names == ("ill",)


def test_rare_classes_that_name_their_pictures_folders_are_no_spans(tmp_path):
    for at, (name, (picture, _)) in enumerate(scenes(50).items()):
        save(tmp_path / "download" / (f"train/who{at % 30}x" if at < 40 else "test") / f"{name}.png", picture)
    assert len(read(tmp_path).task.heads[0].classes) == 30


def test_the_model_reads_the_pictures_and_never_their_masks_files(tmp_path):
    made = scenes(20)
    for name, (picture, masks) in made.items():
        save(tmp_path / "download" / "drawn" / f"m{name}.png", masks[0])
        save(tmp_path / "download" / "images" / f"{name}.png", picture)
    paths = {"mask_path": [f"drawn/m{name}.png" for name in made], "image": [f"images/{name}.png" for name in made]}
    train = pl.DataFrame(paths).with_columns(rle=outlines(made, made))
    assert read(tmp_path, {"train.csv": train}).schema.regions.column == "image"


@pytest.mark.parametrize(
    ("classes", "path", "table"),
    [
        (("1", "2"), "{kind}/{name}", None),
        (("1", "2"), "{name}_{kind}", None),
        (("big_rock", "tree"), "{name}_{kind}", None),
        (CLASSES, "{kind}/{name}", "long"),
        (CLASSES, "{kind}/{name}", "wide"),
    ],
)
def test_a_file_for_each_mask_that_is_not_empty_is_given_to_its_class(tmp_path, classes, path, table):
    made, download = {name: own for name, own in scenes(40, classes=2).items() if own[1].any()}, tmp_path / "download"
    train, test = write_pictures(download, made)
    rows = []
    for name in train:
        for kind, mask in zip(classes, made[name][1], strict=True):
            if mask.any():
                rows.append((f"{name}.png", kind, f"masks/{path.format(kind=kind, name=name)}.png"))
                save(download / rows[-1][-1], mask * np.uint8(255))
    write_tables(download, sample_submission=long_rows(made, test, classes).with_columns(EncodedPixels=pl.lit("1 1")))
    files = pl.DataFrame(rows, ["image", "class", "mask_path"], orient="row")
    if table == "wide":
        files = files.with_columns(pl.col("class") + " mask").pivot("class", index="image")
    if table:
        write_tables(download, train=files)
    assert cells_read(read(tmp_path)) == long_rows(made, train, classes)["EncodedPixels"].to_list()


def test_shades_that_are_none_of_the_classes_are_refused(tmp_path):
    made = scenes(20, classes=2)
    train, test = write_pictures(tmp_path, made)
    for name in train:
        save(tmp_path / "train_masks" / f"{name}.png", made[name][1][0] * np.uint8(127))
    write_tables(tmp_path, sample_submission=long_rows(made, test, "12").with_columns(EncodedPixels=pl.lit("1 1")))
    with pytest.raises(medalist.InputError, match="every mask is empty"):
        medalist.inspect(tmp_path, pretrained=False)


def test_layers_in_the_pictures_do_not_turn_upright_masks_on_their_side(tmp_path):
    random, made = np.random.default_rng(0), {}
    for row in range(40):
        mask = np.tile(np.arange(24) >= random.integers(4, 20), (24, 1))
        made[f"p{row:03}"] = (random.integers(200, size=(24, 1)) + 30 * mask).astype(np.uint8), [mask]
    train, test = write_pictures(tmp_path / "download", made)
    files = {
        "train.csv": pl.DataFrame({"id": train, "rle": outlines(made, train)}),
        "sample_submission.csv": pl.DataFrame({"id": test, "rle": "1 1"}),
    }
    assert decisions(read(tmp_path, files))["pixel order"].value.startswith("down")


def test_the_metric_finds_the_span_under_any_name_and_its_starts_may_be_written_as_fractions(tmp_path):
    rows = questions(60).with_columns(pl.col("answer_start").cast(pl.Float64))
    files = {
        "train.csv": rows[:40],
        "test.csv": rows[40:].drop("answer", "answer_start"),
        "sample_submission.csv": rows[40:].select("id", PredictionString=None),
    }
    competition = read(tmp_path, files, metric="jaccard")
    assert competition.layout.header == ("id", "PredictionString")
    assert competition.regions.runs[:, 0].tolist() == rows["answer_start"][:40].to_list()


def test_white_is_the_mask_wherever_a_palette_lists_it(tmp_path):
    made = scenes(20)
    train, _ = write_pictures(tmp_path / "download", made)
    (folder := tmp_path / "download" / "train_masks").mkdir()
    for name in train:
        Image.fromarray(made[name][1][0]).convert("RGB").quantize(2).save(folder / f"{name}.png")
    assert cells_read(read(tmp_path)) == outlines(made, train).to_list()


def test_new_rows_for_each_picture_and_class_are_read_as_the_runs_own_were(tmp_path):
    made = scenes(20, classes=2)
    train, test = (long_rows(made, names) for names in write_pictures(tmp_path / "download", made))
    found = read(tmp_path, {"train.csv": train, "test.csv": test.drop("EncodedPixels")})
    _, sheet = read_new_rows(tmp_path / "download", found.schema, found.layout, found.stored_sides, tmp_path / "new")
    assert sheet.ids.equals(found.sheet.ids)


@pytest.mark.parametrize(("cpus", "affordable", "claimed"), [(2, 3, 2), (4, 3, 3), (8, 5, 5), (16, 6, 6)])
def test_a_network_claims_no_more_folds_than_the_time_can_train(cpus, affordable, claimed):
    situation = Situation(None, None, 1000, 100, fold_count=10, seconds=100 * affordable, cpus=cpus)
    assert whole_machine_claim(situation, core_seconds=100 * cpus).folds == claimed


def test_with_no_test_rows_the_answers_place_is_not_read_as_a_category(tmp_path):
    found = read(tmp_path, {"train.csv": questions(200, sentences=2)}, target=("answer",), metric="jaccard")
    source = Source(found.schema, found.rows, found.train_count, found.train_count, None, {}, 0, 1)
    assert "answer_start" in found.schema.names("number") and not span_view.build(source).state.categories
