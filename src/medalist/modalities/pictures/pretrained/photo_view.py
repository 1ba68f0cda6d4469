"""What the `photos` view holds. It is read without torch."""

import numpy as np
from markupsafe import Markup

from medalist.features.view import Embedding
from medalist.modalities.pictures.images import Files
from medalist.modalities.pictures.picture_view import Size


class Photos(Embedding, frozen=True, kw_only=True):
    model: str
    size: Size
    files: Files | None

    def markup(self, row: int) -> Markup:
        from medalist.modalities.pictures.thumbnail import thumbnail

        if not self.files:
            return Markup()
        # A file that has moved since the run is shown blank.
        return thumbnail(self.files.state.decoded([self.files.paths[row]], self.size)[0][0])

    def mapped(self, rows: np.ndarray) -> tuple[str, np.ndarray]:
        return "encoded pictures", self.columns[rows]
