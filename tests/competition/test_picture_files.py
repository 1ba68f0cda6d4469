import io
import tarfile
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from competition.downloads import read
from PIL import Image

from medalist.errors import InputError
from medalist.files.download import list_download


def png(shades, side=16):
    content = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(shades, size=(side, side), dtype=np.uint8)).save(content, "png")
    return content.getvalue()


def paths(competition, tmp_path):
    column = competition.rows.main[competition.schema.attached[0]]
    return [Path(path).relative_to(tmp_path / "download").as_posix() for path in column]


@pytest.mark.parametrize(
    ("train", "test", "others"),
    [
        ("train_images/{}.png", "test_images/{}.png", ["train_masks/{}.png"]),
        ("train/images/{}.png", "test/images/{}.png", ["train/masks/{}.png", "test/masks/{}.png"]),
        ("scans/{}.png", "scans/{}.png", ["annotations/{}.png", "thumbs/{}.png"]),
        ("train/{}.png", "test/{}.png", ["train_regions/{}.png", "areas/{}.png"]),
        ("scans/{}.png", "scans/{}.png", ["train_regions/{}.png"]),
        ("train/{}.jpg", "test/{}.jpg", ["train/{}.png"]),
        ("all/{}.png", "all/{}.png", ["all/{}.tif", "all/{}.bmp"]),
        ("b/{}.png", "b/{}.png", ["a/{}.png", "c/{}.png"]),
    ],
)
@pytest.mark.parametrize("named", [False, True])
def test_what_accompanies_a_picture_is_not_read_in_its_place(tmp_path, train, test, others, named):
    suffix = Path(train).suffix * named
    expected = [train.format(key) for key in "abcd"] + [test.format("e")]
    files = dict.fromkeys(expected, png(256))
    for other in others:
        keys = "abcd" if other.startswith("train") else "e" if other.startswith("test") else "abcde"
        files |= {other.format(key): png(2) for key in keys}
    files["train.csv"] = "id,y\n" + "".join(f"{key}{suffix},{row % 2}\n" for row, key in enumerate("abcd"))
    files["sample_submission.csv"] = f"id,y\ne{suffix},0\n"
    assert paths(read(tmp_path, files), tmp_path) == expected


def test_a_mask_does_not_stand_in_for_a_missing_picture(tmp_path):
    files = {f"images/{key}.png": b"" for key in "abc"} | {f"masks/{key}.png": b"" for key in "abcd"}
    rows = "".join(f"masks/{key}.png,{key}.png,{row % 2}\n" for row, key in enumerate("abcd"))
    competition = read(tmp_path, files | {"train.csv": "outline,photo,y\n" + rows})
    assert paths(competition, tmp_path) == [f"images/{key}.png" for key in "abc"]


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("train/{0}/{0}{1}.png", "train/masks/{0}{1}.png"),
        ("train/{0}/{1}.png", "train_masks/{0}/{1}.png"),
        ("train/{0}/images/{1}.png", "train/{0}/masks/{1}.png"),
        ("train/{0}/{1}.png", "train/{0}/{1}_mask.png"),
        ("train/images/{0}.{1}.jpg", "train/masks/{0}.{1}.png"),
        ("train/{0}_{1}.png", None),
        ("train/{1}_{0}.png", None),
        ("train/{0}{1}.png", None),
        ("train/{0} ({1}).png", None),
        ("train/part{1}/{0}.{1}.png", None),
    ],
)
def test_labels_come_from_folders_or_names(tmp_path, picture, mask):
    keys = [(label, number) for label in ("cat", "great_dane") for number in range(3)]
    files = {pattern.format(*key): b"" for key in keys for pattern in filter(None, (picture, mask))}
    competition = read(tmp_path, files | {"test/7.png": b"", "sample_submission.csv": "id,label\n7,cat\n"})
    classes = competition.task.heads[0].classes
    labels = dict(zip(paths(competition, tmp_path), (classes[int(y)] for y in competition.targets[:, 0]), strict=False))
    assert labels == {picture.format(*key): key[0] for key in keys}
    assert [name for name, kind in competition.column_kinds().items() if kind != "ignored"] == ["image"]


@pytest.mark.parametrize("classes", [("mask", "no_mask"), ("face", "mask"), ("hat", "mask", "scarf"), ("art", "photo")])
def test_a_class_may_be_called_mask(tmp_path, classes):
    files = {f"train/{label}/{number}.png": b"" for label in classes for number in range(3)}
    assert set(read(tmp_path, files).task.heads[0].classes) == set(classes)


def test_a_camera_is_not_a_class(tmp_path):
    with pytest.raises(InputError, match="no training table"):
        read(tmp_path, {f"train/{make}_{number}.jpg": b"" for make in ("IMG", "DSC") for number in range(5)})


@pytest.mark.parametrize("archive", ["zip", "tar"])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(("cp949", names) for names in ("고양이 강아지", "개 새", "정상 불량", "장미 튤립 해바라기")),
        *(("cp932", names) for names in ("猫 犬", "ねこ イヌ", "表 裏", "正常 異常")),
        *(("gbk", names) for names in ("猫 狗", "苹果 香蕉", "正常 异常", "玫瑰 郁金香", "飞机 汽车")),
        *(("cp437", names) for names in ("café thé", "Äpfel Birnen", "niño niña")),
        ("utf-8", "고양이 犬 café"),
        ("utf-8", unicodedata.normalize("NFD", "고양이 パン")),
    ],
)
def test_names_in_an_archive_that_states_no_encoding(tmp_path, archive, encoding, names):
    members, path = [f"train/{name}/1.png" for name in names.split()], tmp_path / f"download.{archive}"
    if archive == "tar":
        with tarfile.open(path, "w", format=tarfile.GNU_FORMAT, encoding=encoding) as tar:
            for member in members:
                tar.addfile(tarfile.TarInfo(member), io.BytesIO())
    else:
        # zipfile flags any name beyond ASCII, so the names are put in afterwards.
        raws = {letter * len(member.encode(encoding)): member for letter, member in zip("XYZ", members, strict=False)}
        with zipfile.ZipFile(path, "w") as packed:
            for stand_in in raws:
                packed.writestr(stand_in, b"")
        for stand_in, member in raws.items():
            path.write_bytes(path.read_bytes().replace(stand_in.encode(), member.encode(encoding)))
    found = {image.name.parent.name for image in list_download(path, tmp_path / "scratch").attachments}
    assert found == set(unicodedata.normalize("NFC", names).split())


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["{}/front/{}.png", "{}/side/{}.png"], ["image front", "image side"]),
        (["{}/{}.png", "{}/{}_lesion.png"], ["image"]),
    ],
)
def test_further_pictures_are_read_if_test_has_them_too(tmp_path, names, expected):
    keys = {"train": range(20), "test": range(20, 30)}
    files = {name.format(half, key): png(256) for half in keys for key in keys[half] for name in names}
    files = {name: content for name, content in files.items() if not ("lesion" in name and "test" in name)}
    files["train.csv"] = "id,y\n" + "".join(f"{key},{key % 2}\n" for key in keys["train"])
    files["sample_submission.csv"] = "id,y\n" + "".join(f"{key},0\n" for key in keys["test"])
    competition = read(tmp_path, files)
    assert competition.schema.attached == expected
    assert not any(competition.rows.main[name].has_nulls() for name in expected)
