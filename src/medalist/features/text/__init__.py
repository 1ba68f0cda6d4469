"""Views of the text columns."""

VIEWS = {
    "words": "medalist.features.text.words",
    "characters": "medalist.features.text.characters",
    "skeletons": "medalist.features.text.skeletons",
    "stems": "medalist.features.text.stems",
    "skips": "medalist.features.text.skips",
    "content-words": "medalist.features.text.content_words",
    "raw-text": "medalist.features.text.raw_text",
    "embeddings": "medalist.features.text.embeddings",
}
