"""Views of the text columns."""

VIEWS = {
    "words": "medalist.features.text.words",
    "characters": "medalist.features.text.characters",
    "skeletons": "medalist.features.text.skeletons",
    "content-words": "medalist.features.text.content_words",
    "raw-text": "medalist.features.text.raw_text",
}
