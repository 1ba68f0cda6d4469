"""Views of the text columns."""

VIEWS = {
    "words": "medalist.features.text.ngram_views:words",
    "characters": "medalist.features.text.ngram_views:characters",
    "skeletons": "medalist.features.text.ngram_views:skeletons",
    "stems": "medalist.features.text.ngram_views:stems",
    "skips": "medalist.features.text.ngram_views:skips",
    "content-words": "medalist.features.text.ngram_views:content_words",
    "raw-text": "medalist.features.text.raw_text",
    "embeddings": "medalist.features.text.embeddings",
}
