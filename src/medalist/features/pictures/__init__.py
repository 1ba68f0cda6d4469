"""Views of pixel columns, image files and pen strokes."""

VIEWS = {"images": "medalist.features.pictures.images", "strokes": "medalist.features.pictures.strokes"}
