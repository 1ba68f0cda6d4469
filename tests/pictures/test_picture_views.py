import struct
import zlib

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from medalist import storage
from medalist.errors import InputError
from medalist.modalities.pictures import images
from medalist.modalities.strokes import view as strokes
from medalist.modalities.strokes.raster import rasterize


@pytest.fixture
def save(tmp_path):
    def write(name, pixels, **options):
        Image.fromarray(pixels).save(tmp_path / name, **options)
        return str(tmp_path / name)

    return write


def test_malformed_drawings_are_marked_and_blank(source_of, polygons, tmp_path):
    texts = [None, "[[[1, 2], [3", *polygons[0] * 5]
    built = strokes.build(source_of(texts, "strokes"))
    storage.save(tmp_path / "view", built.view)
    view = storage.load(tmp_path / "view", strokes.View)
    assert np.flatnonzero(built.broken).tolist() == [0, 1]
    expected = rasterize([texts[1100], "[]", texts[2]]).reshape(3, -1)
    assert view.matrix(np.array([1100, 1, 2])) == pytest.approx(expected / 255)


@pytest.mark.parametrize("shape", [(6, 9, 1), (6, 9, 3)])
def test_files_and_a_pixel_column_give_the_same_view(source_of, save, shape):
    pixels = np.random.default_rng(0).integers(256, size=(4, *shape), dtype=np.uint8)
    paths = [save(f"{row}.png", picture.squeeze()) for row, picture in enumerate(pixels)]
    for source in (source_of(paths, "image"), source_of(pl.Series(pixels.reshape(4, -1)), "pixel", shape)):
        built = images.build(source)
        assert np.array_equal(built.view.pictures(np.arange(4)), pixels)
        assert np.array_equal(images.transform(built.state, source.rows).pixels, pixels)


def test_a_null_pixel_row_is_marked(source_of):
    built = images.build(source_of(pl.Series([[1, 2, 3, 4], None], dtype=pl.Array(pl.UInt8, 4)), "pixel", (2, 2, 1)))
    assert built.broken.tolist() == [False, True]
    assert built.view.pixels.reshape(2, 4).tolist() == [[1, 2, 3, 4], [0, 0, 0, 0]]


def test_unreadable_files_are_marked_and_the_rest_take_one_shape(source_of, save, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(40, 40), dtype=np.uint8)
    paths = [save("a.png", noise), save("b.png", noise), save("small.jpg", noise[:9]), save("cut.png", noise)]
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:500])
    built = images.build(source_of([*paths, str(tmp_path / "absent.png"), None], "image"))
    assert built.state.shape == (40, 40, 1)
    assert built.broken.tolist() == [False] * 3 + [True] * 3
    assert built.view.pixels.any(axis=(1, 2, 3)).tolist() == [True] * 3 + [False] * 3


def test_no_readable_file_is_an_error(source_of, tmp_path):
    with pytest.raises(InputError, match="absent"):
        images.build(source_of([str(tmp_path / "absent.png")], "image"))


def test_deep_transparent_and_turned_files_show_what_a_viewer_would(source_of, save):
    left_half = np.arange(8)[None].repeat(8, 0) < 4
    upside_down = Image.Exif()
    upside_down[ExifTags.Base.Orientation] = 3
    paths = [
        save("deep.png", left_half * np.uint16(200 << 8)),
        save("ink.png", left_half[..., None] * np.uint8([0, 0, 0, 255])),
        save("turned.png", left_half * np.uint8(255), exif=upside_down),
    ]
    pixels = images.build(source_of(paths, "image")).view.pixels
    assert pixels[:, 0, [0, 7], 0].tolist() == [[200, 0], [0, 128], [0, 255]]


def test_large_files_shrink_and_keep_their_proportions(source_of, save):
    paths = [save("wide.jpg", np.full((300, 600, 3), (200, 10, 10), np.uint8))]
    view = images.build(source_of(paths, "image")).view
    assert view.pixels.shape == (1, 112, 224, 3)
    assert view.matrix(np.arange(1)).shape == (1, 28 * 56 * 3)
    assert images.build(source_of(paths, "image", side=50)).state.shape == (25, 50, 3)


@pytest.mark.parametrize(
    ("dtype", "black", "white", "suffix"),
    [
        (np.float32, 0, 1, "tif"),
        (np.float32, -1000, 3000, "tif"),
        (np.int32, -1000, 3000, "tif"),
        (np.uint16, 0, 4095, "png"),
        (np.uint16, 0, 200, "tif"),
    ],
)
def test_deep_files_keep_their_contrast_and_their_brightness(source_of, save, dtype, black, white, suffix):
    shares = np.random.default_rng(0).random((6, 12, 12)) / 2 + np.arange(6)[:, None, None] % 2 / 2
    values = (black + shares * (white - black)).astype(dtype)
    if dtype == np.float32:
        values[:, 0, :2], shares[:, 0, :2] = (np.nan, -99999), 0
    source = source_of([save(f"{row}.{suffix}", picture) for row, picture in enumerate(values)], "image")
    built = images.build(source)
    assert built.view.pixels[..., 0] == pytest.approx(255 * shares, abs=4)
    assert np.array_equal(images.transform(built.state, source.rows).pixels, built.view.pixels)


def test_colour_with_12_of_16_bits(source_of, tmp_path):
    values = np.random.default_rng(0).integers(4096, size=(12, 12, 3)).astype(">u2")
    with (tmp_path / "deep.png").open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        PngImagePlugin.putchunk(file, b"IHDR", struct.pack(">IIBBBBB", 12, 12, 16, 2, 0, 0, 0))
        PngImagePlugin.putchunk(file, b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in values)))
        PngImagePlugin.putchunk(file, b"IEND")
    built = images.build(source_of([str(tmp_path / "deep.png")] * 4, "image"))
    assert built.view.pixels[0] == pytest.approx(values / 4095 * 255, abs=3)
