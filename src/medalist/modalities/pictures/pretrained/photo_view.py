"""What the `photos` view holds. It is read without torch."""

import numpy as np
from markupsafe import Markup
from msgspec import structs

from medalist.competition.schema import Rows
from medalist.features.view import Embedding
from medalist.modalities.pictures.images import Files
from medalist.modalities.pictures.picture_view import Size


class Photos(Embedding, frozen=True, kw_only=True):
    model: str
    size: Size
    files: Files | None
    thumbnails: np.ndarray
    """For the report, by when an archive's files are gone."""

    def moved(self, rows: Rows) -> Photos:
        return structs.replace(self, files=self.files and self.files.moved(rows))

    def markup(self, row: int) -> Markup:
        from medalist.modalities.pictures.thumbnail import thumbnail

        return thumbnail(self.thumbnails[row])

    def mapped(self, rows: np.ndarray) -> tuple[str, np.ndarray]:
        return "encoded pictures", self.columns[rows]
