"""Which changes to a download make it another run's."""

from medalist.api.inspection import understood
from medalist.engine.own_code import OwnCode
from medalist.engine.session import Session


def test_a_folder_of_images_counts_by_its_images_alone(tmp_path):
    for folder in ("train/cat", "train/dog", "test"):
        (tmp_path / folder).mkdir(parents=True)
        for row in range(6):
            (tmp_path / folder / f"{folder[-3:]}{row}.png").touch()

    def fingerprint():
        with understood(tmp_path, None, {}) as read:
            return Session(None, read.options, *read.split(), OwnCode()).fingerprint

    first = fingerprint()
    for left_by_a_file_browser in (".DS_Store", "Thumbs.db"):
        (tmp_path / "train/cat" / left_by_a_file_browser).touch()
    assert fingerprint() == first
    (tmp_path / "train/cat/cat0.png").write_bytes(b"another picture")
    assert fingerprint() != first
