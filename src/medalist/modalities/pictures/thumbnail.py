"""A picture as markup that needs no other file."""

import base64
import io

import numpy as np
from markupsafe import Markup
from PIL import Image

LONGEST_SIDE = 128
LONGEST_LOSSLESS_SIDE = 48


def thumbnail(pixels: np.ndarray) -> Markup:
    """Of uint8 (height, width, channels)."""
    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    form, content = "png" if max(image.size) <= LONGEST_LOSSLESS_SIDE else "jpeg", io.BytesIO()
    image.save(content, form)
    encoded = base64.b64encode(content.getvalue()).decode()
    return Markup('<img class="picture" alt="" src="data:image/{};base64,{}">').format(form, encoded)
