"""Which changes to a download make it another run's."""

import os
import shutil

from contests import binary_contest

from medalist.api.inspection import understood
from medalist.engine.folder.own_code import OwnCode
from medalist.engine.session import Session


def fingerprint_of(download):
    with understood(download, None, {}) as read:
        return Session(None, read.options, *read.split(), OwnCode()).fingerprint


def test_a_folder_of_images_counts_by_its_images_alone(tmp_path):
    for folder in ("train/cat", "train/dog", "test"):
        (tmp_path / folder).mkdir(parents=True)
        for row in range(6):
            (tmp_path / folder / f"{folder[-3:]}{row}.png").touch()

    first = fingerprint_of(tmp_path)
    for left_by_a_file_browser in (".DS_Store", "Thumbs.db"):
        (tmp_path / "train/cat" / left_by_a_file_browser).touch()
    assert fingerprint_of(tmp_path) == first
    (tmp_path / "train/cat/cat0.png").write_bytes(b"another picture")
    assert fingerprint_of(tmp_path) != first


def test_a_large_file_counts_by_its_content_and_not_its_date(tmp_path, monkeypatch):
    monkeypatch.setattr("medalist.engine.folder.fingerprint.MOST_HASHED_BYTES", 1000)
    monkeypatch.setattr("medalist.engine.folder.fingerprint.BLOCK_BYTES", 16)
    download = binary_contest(tmp_path / "download").folder
    first = fingerprint_of(download)
    os.utime(train := download / "train.csv", (0, 0))
    assert fingerprint_of(shutil.copytree(download, tmp_path / "copy", copy_function=shutil.copy)) == first
    assert fingerprint_of(download) == first
    train.write_text(train.read_text().replace("shop a", "shop b", 1))
    assert fingerprint_of(download) != first
