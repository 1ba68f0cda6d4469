import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medalist.modalities.pictures.chunks import CHUNK_ROWS
from medalist.modalities.strokes.parse import MOST_POINTS, parse
from medalist.modalities.strokes.raster import rasterize

LINE = "[[[0, 255], [128, 128]]]"


@pytest.mark.parametrize("size", [1, 2, 28, 97, 256])
def test_a_level_line_lays_one_pen_width_of_ink_in_every_column(size):
    image = rasterize([LINE], size)[0]
    assert image.shape == (size, size) and image.dtype == np.uint8
    assert image.sum(0) / 255 == pytest.approx(max(size / 28, 1), abs=0.02)
    assert abs(np.average(np.arange(size) + 0.5, weights=image.sum(1)) - size / 2) < 0.6


def test_slopes_are_anti_aliased_and_either_axis_draws_alike():
    shallow, steep = rasterize(["[[[0, 255], [0, 100]]]", "[[[0, 100], [0, 255]]]"])
    assert len(np.unique(shallow)) > 10
    assert (shallow == steep.T).all()


def test_single_points_show_and_strokes_are_not_joined():
    image = rasterize(["[[[0], [0]], [[255], [255]]]"])[0]
    assert np.argwhere(image).tolist() == [[0, 0], [27, 27]]


def test_nothing_to_draw_is_blank():
    assert rasterize([]).shape == (0, 28, 28)
    assert not rasterize(["[]", "[[[], []]]"]).any()


def test_a_raw_drawing_is_aligned_scaled_and_simplified():
    side = np.linspace(0, 1, 40)
    x, y = -300.5 + 1020 * np.r_[side, side * 0 + 1], 7e3 + 400 * np.r_[side * 0, side]
    drawings, malformed = parse([json.dumps([[x.tolist(), y.tolist(), list(range(10**12, 10**12 + 80))]]), LINE])
    assert not malformed.any()
    assert drawings.points[:3].tolist() == [[0, 0, 0, 1], [255, 0, 39, 0], [255, 100, 79, 0]]
    assert drawings.offsets.tolist() == [0, 3, 5]


def test_numbers_and_spaces_are_read_as_json_spells_them():
    assert (rasterize(["\n[ [ [0.0 ,2.55e2],\t[1280E-1,128 ] ] ]\r"]) == rasterize([LINE])).all()


def test_raw_drawings_of_any_extent_stay_on_the_canvas():
    texts = ["[[[-5], [900]]]", "[[[-1e18, 1e18], [0, 1]]]", "[[[0, 1e-44], [0, 0]]]", "[[[1, 1], [2, 2], [0, 5]]]"]
    drawings, malformed = parse(texts)
    assert not malformed.any()
    assert ((drawings.points[:, :2] >= 0) & (drawings.points[:, :2] <= 255)).all()


@pytest.mark.parametrize(
    "text",
    [
        *(None, 3, "", "null", "[", "[[]]", "[1]", "[[1, 2]]", "[[[1]]]", "[[[[1]], [1]]]", "[] []", "[]\0", "[]é"),
        *(
            "[[[1, 2], [1]]]",
            "[[[1], [1, 2]]]",
            "[[[1], [1], [1], [1]]]",
            "[[[1,], [1]]]",
            "[[[1] [1]]]",
            "[[[1], [1]],]",
        ),
        *("[[[1 2], [1 2]]]", "[[[-], [1]]]", "[[[1.], [1]]]", "[[[1e], [1]]]", "[[[1e999], [1]]]", "[[[NaN], [1]]]"),
        pytest.param(json.dumps([[[1] * (MOST_POINTS + 1)] * 2]), id="too many points"),
    ],
)
def test_a_malformed_drawing_is_named_by_its_position(text):
    with pytest.raises(ValueError, match=f"position {CHUNK_ROWS + 1} "):
        rasterize([LINE] * (CHUNK_ROWS + 1) + [text, LINE, text])


@pytest.mark.parametrize(("drawings", "size"), [(LINE, 28), ([LINE], 0), ([LINE], 2.5)])
def test_wrong_arguments_are_refused(drawings, size):
    with pytest.raises(ValueError):
        rasterize(drawings, size)


@settings(deadline=None, database=None, derandomize=True)
@given(st.integers(0, len(LINE)), st.text('[],-.e19 "\0é', max_size=6), st.integers(0, 4))
def test_damage_is_never_read_as_a_drawing_nor_spreads_to_the_next(place, inserted, removed):
    text = LINE[:place] + inserted + LINE[place + removed :]
    drawings, malformed = parse([text, LINE])
    assert drawings.take(np.array([1])).points.tolist() == [[0, 128, 0, 1], [255, 128, 0, 0]]
    if malformed[0]:
        assert drawings.offsets[1] == 0
    else:
        # Leading zeros are the one thing accepted that JSON forbids.
        strokes = json.loads(text.replace("0", "1"))
        assert all(len(stroke) in (2, 3) and len(set(map(len, stroke))) == 1 for stroke in strokes)
