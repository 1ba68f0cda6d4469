"""A row's picture as markup that needs no other file."""

import base64
import io

import numpy as np
from markupsafe import Markup

from medalist.features.pictures.drawings import CANVAS, STARTS, Drawings, X, Y

LONGEST_SIDE = 128
LONGEST_LOSSLESS_SIDE = 48
MOST_POINTS = 400


def thumbnail(picture: np.ndarray | Drawings) -> Markup:
    """Of uint8 (height, width, channels), or of one drawing."""
    return _drawing(picture.points) if isinstance(picture, Drawings) else _image(picture)


def _drawing(points: np.ndarray) -> Markup:
    kept = points[:, STARTS] > 0
    kept[:: 1 + len(points) // MOST_POINTS] = True
    places = points[kept][:, [X, Y]]
    if len(places):
        places = places + (CANVAS - places.max(0) - places.min(0)) / 2
    # Each stroke opens with a line of no length, so that a lone point shows as a dot.
    path = "".join(
        f"M{x:.0f} {y:.0f}h0" if starts else f"L{x:.0f} {y:.0f}"
        for (x, y), starts in zip(places.tolist(), points[kept, STARTS].tolist(), strict=True)
    )
    return Markup('<svg class="picture" viewBox="-20 -20 {0} {0}"><path d="{1}"/></svg>').format(CANVAS + 40, path)


def _image(pixels: np.ndarray) -> Markup:
    from PIL import Image  # Tables never need it.

    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    form, content = "png" if max(image.size) <= LONGEST_LOSSLESS_SIDE else "jpeg", io.BytesIO()
    image.save(content, form)
    encoded = base64.b64encode(content.getvalue()).decode()
    return Markup('<img class="picture" alt="" src="data:image/{};base64,{}">').format(form, encoded)
