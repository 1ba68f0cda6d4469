"""Answers that are some of a picture's pixels."""

import numpy as np
import polars as pl
import pytest
from competition.downloads import read
from regions.made_up import (
    encode,
    pixel_dice,
    save,
    scenes,
    write_masks,
    write_pictures,
    write_tables,
)
from tiny_encoders import save_picture_encoder

import medalist

QUICK = {"fixed_plan": True, "quiet": True, "folds": 4, "time": 90, "cpus": 1}
SMALL = {"unet": {"epochs": 14, "side": 48, "batch_size": 8}}
CLASSES = ("big rock", "tree")


def decisions(found):
    return {decision.subject: decision for decision in found.decisions}


def cells_read(competition):
    """Each training row's masks, as Kaggle spells them if train does."""
    regions, rows = competition.regions, range(competition.train_count)
    runs = [regions.at(row, head) + np.array([1, 0]) for row in rows for head in range(regions.heads)]
    return [" ".join(map(str, each.ravel())) or None for each in runs]


def long_rows(made, names, classes=CLASSES, **counting):
    rows = [
        (f"{name}.png", kind, encode(mask, **counting))
        for name in names
        for kind, mask in zip(classes, made[name][1], strict=True)
    ]
    return pl.DataFrame(rows, ["image", "class", "EncodedPixels"], orient="row")


def joined(rows):
    return rows.select(pl.format("{}_{}", "image", "class").alias("Image_Label"), "EncodedPixels")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A row for each picture and class, pictures of unequal sizes, and runs along rows from 0."""
    home, made = tmp_path_factory.mktemp("masks"), scenes(90, ((24, 32), (36, 40)), classes=2)
    train, test = (
        joined(long_rows(made, names, order="C", origin=0)) for names in write_pictures(home / "download", made)
    )
    write_tables(home / "download", train=train, sample_submission=test.with_columns(EncodedPixels=pl.lit("1 1")))
    (home / "download" / "train_images" / "p003.png").write_bytes(b"not a picture")
    (home / "download" / "test_images" / "p089.png").write_bytes(b"")
    run = medalist.run(home / "download", out=home / "run", pretrained=False, settings=SMALL, **QUICK)
    return run, home / "download", test


def test_masks_are_learned_and_written_as_train_writes_them(trained):
    run, download, truth = trained
    submitted = pl.read_csv(run.submission)
    assert submitted["Image_Label"].equals(truth["Image_Label"])
    score = pixel_dice(truth["EncodedPixels"][:-2], submitted["EncodedPixels"][:-2])
    assert score > 0.8 and run.cv == pytest.approx(score, abs=0.12) and run.record.baseline < 0.5
    assert medalist.check(run.submission, download) == []
    assert run.predict(download).equals(submitted)
    page = (run.path / "report.html").read_text("utf-8")
    assert page.count('class="picture"') >= 24 and "drawing failed" not in page


def test_damaged_pictures_are_counted_and_get_empty_masks(trained):
    run, _, _ = trained
    assert "damaged" in decisions(run.record)["rows left out"].reason
    assert any("1 in test" in finding.message for finding in run.record.findings)
    assert pl.read_csv(run.submission)["EncodedPixels"][-2:].is_null().all()


@pytest.mark.parametrize("cell", ["1 2 3", "9 2 1 2", "1 5 3 5", "760 9", "3 0", "-1", "1.5 2"])
def test_check_refuses_a_cell_that_is_not_runs_inside_the_picture(trained, tmp_path, cell):
    run, download, _ = trained
    submitted = pl.read_csv(run.submission)
    submitted[1, "EncodedPixels"] = cell
    submitted.write_csv(tmp_path / "bad.csv")
    [problem] = medalist.check(tmp_path / "bad.csv", download)
    assert problem.startswith("Row 2") and cell in problem


def test_a_run_replays(trained, tmp_path):
    run, _, _ = trained
    assert medalist.replay(run.path, out=tmp_path / "again").submission.read_bytes() == run.submission.read_bytes()


def test_folders_of_pictures_and_masks_need_no_table(tmp_path):
    made = scenes()
    train, test = write_pictures(tmp_path / "download", made)
    for name in train:
        save(tmp_path / "download" / "train_masks" / f"{name}.png", made[name][1][0] * np.uint8(255))
    competition = read(tmp_path)
    assert cells_read(competition) == [encode(made[name][1][0]) for name in train]
    assert competition.sheet.ids.to_series().to_list() == test


def test_mask_files_train_a_pretrained_encoder(tmp_path):
    made, download = scenes(), tmp_path / "download"
    train, test = write_pictures(download, made)
    for name in train:
        save(download / "train_masks" / f"{name}_mask.png", made[name][1][0])
    write_tables(download, sample_submission=pl.DataFrame({"img": [f"{name}.png" for name in test], "rle_mask": "1 1"}))
    encoder = save_picture_encoder(tmp_path / "encoder", "resnet")
    run = medalist.run(download, out=tmp_path / "run", pretrained=encoder, settings=SMALL, **QUICK)
    assert decisions(run.record)["pixel order"].guess
    assert pixel_dice([encode(made[name][1][0]) for name in test], pl.read_csv(run.submission)["rle_mask"]) > 0.7


@pytest.mark.parametrize("size", [(24, 32), (28, 28)])
@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("origin", [0, 1])
def test_the_order_and_origin_of_run_lengths_come_from_train(tmp_path, size, order, origin):
    write_masks(tmp_path, scenes(110, [size]), order=order, origin=origin)
    found = decisions(medalist.inspect(tmp_path, pretrained=False))
    assert found["pixel order"].value.startswith({"F": "down", "C": "along"}[order]) and not found["pixel order"].guess
    assert found["first pixel"].value == f"counting from {origin}" and not found["first pixel"].guess


@pytest.mark.parametrize("with_files", [False, True])
def test_where_the_pictures_cannot_settle_the_counting_mask_files_do_or_else_it_is_kaggles(tmp_path, with_files):
    made = {name: (0 * picture, masks) for name, (picture, masks) in scenes(sizes=[(28, 28)], inside=True).items()}
    write_masks(tmp_path, made, order="C", origin=0)
    for name in list(made)[: 50 * with_files]:
        save(tmp_path / "train_masks" / f"{name}.png", made[name][1][0])
    found = decisions(medalist.inspect(tmp_path, pretrained=False))
    expected = (
        ["along each row in turn", "counting from 0"] if with_files else ["down each column in turn", "counting from 1"]
    )
    assert [(found[each].value, found[each].guess) for each in ("pixel order", "first pixel")] == [
        (value, not with_files) for value in expected
    ]


@pytest.mark.parametrize("layout", ["long", "long with test", "only filled", "wide", "no sample", "folders", "shades"])
def test_every_layout_of_several_classes_gives_the_same_masks(tmp_path, layout):
    made, download = scenes(classes=2), tmp_path / "download"
    for _, masks in made.values():
        masks[0] &= ~masks[1]
    names, classes = write_pictures(download, made), ("1", "2") if layout == "shades" else CLASSES
    train, sample = (long_rows(made, each, classes) for each in names)
    sample = sample.with_columns(EncodedPixels=pl.lit("1 1"))
    tables = {"train": train, "sample_submission": sample}
    if layout == "long with test":
        tables["test"] = sample.drop("EncodedPixels")
    elif layout == "only filled":
        tables["train"] = train.drop_nulls()
    elif layout == "wide":
        tables = {name: table.pivot("class", index="image") for name, table in tables.items()}
    elif layout == "no sample":
        del tables["sample_submission"]
    elif layout != "long":
        del tables["train"]
        for name in names[0]:
            masks = made[name][1]
            files = {f"{name}.png": masks[0] + np.uint8(2) * masks[1]}
            if layout == "folders":
                files = {f"{kind}/{name}.png": mask for kind, mask in zip(classes, masks, strict=True)}
            for path, pixels in files.items():
                save(download / "train_masks" / path, pixels)
    write_tables(download, **tables)
    competition = read(tmp_path)
    assert competition.target_names == classes and competition.test_count == 10
    pictures = competition.train_ids.to_series().str.head(4)
    assert sorted(pictures) == names[0]
    assert cells_read(competition) == long_rows(made, pictures, classes)["EncodedPixels"].to_list()


def test_a_column_may_name_the_mask_files_and_bad_ones_are_counted(tmp_path):
    made, download = scenes(), tmp_path / "download"
    train, test = write_pictures(download, made)
    for at, name in enumerate(train):
        save(download / "drawn" / f"{at}.png", made[name][1][0][: 5 if at == 1 else None])
    (download / "drawn" / "0.png").write_bytes(b"damaged")
    files = pl.DataFrame({"id": train, "mask_path": [f"drawn/{at}.png" for at in range(50)]})
    write_tables(download, train=files, sample_submission=pl.DataFrame({"id": test, "rle": "1 1"}))
    competition = read(tmp_path)
    assert cells_read(competition) == [encode(made[name][1][0]) for name in train[2:]]
    assert decisions(competition)["rows left out"].value == "2 of train.csv"


def test_with_no_time_every_mask_is_empty_as_train_spells_that(tmp_path):
    write_masks(download := tmp_path / "download", scenes())
    write_tables(download, train=pl.read_csv(download / "train.csv").fill_null("-1"))
    with pytest.raises(medalist.MedalistError, match="No model finished"):
        medalist.run(download, out=tmp_path / "run", time=0.1, pretrained=False, quiet=True)
    assert pl.read_csv(tmp_path / "run" / "submission.csv")["outline"].to_list() == [-1] * 10


def test_masks_beside_the_labels_that_are_asked_for_are_no_target(tmp_path):
    write_masks(tmp_path, scenes())
    train, sample = (pl.read_csv(tmp_path / f"{name}.csv") for name in ("train", "sample_submission"))
    write_tables(
        tmp_path,
        train=train.with_columns(ill=pl.col("outline").is_null()),
        sample_submission=sample.select("id", ill=False),
    )
    assert medalist.inspect(tmp_path, pretrained=False).targets == ["ill"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda train: pl.concat([train, train[:9]]).with_row_index("number"), "separate instances"),
        (lambda train: train.with_columns(outline=pl.format("{} 9 4 6", pl.int_range(50) + 9)), "bounding boxes"),
        (lambda train: train.with_columns(outline=pl.lit("9000 5 9100 5 9200 5")), "size of their masks"),
    ],
)
def test_instances_boxes_and_masks_of_other_pictures_are_refused(tmp_path, change, message):
    write_masks(tmp_path, scenes())
    write_tables(tmp_path, train=change(pl.read_csv(tmp_path / "train.csv")))
    with pytest.raises(medalist.InputError, match=message):
        medalist.inspect(tmp_path, metric="dice", pretrained=False)


def test_a_file_for_each_instance_is_refused(tmp_path):
    for name, (picture, masks) in scenes(9).items():
        save(tmp_path / "train" / name / "images" / f"{name}.png", picture)
        for instance in "ab":
            save(tmp_path / "train" / name / "masks" / f"{name[::-1]}{instance}.png", masks[0])
    with pytest.raises(medalist.InputError, match="separate instances"):
        medalist.inspect(tmp_path, metric="dice", pretrained=False)


def test_a_huge_picture_is_refused(tmp_path):
    write_masks(tmp_path, scenes())
    save(tmp_path / "train_images" / "p000.png", np.zeros((5001, 5000), bool))
    with pytest.raises(medalist.InputError, match="limit of 25,000,000"):
        medalist.inspect(tmp_path, pretrained=False)
