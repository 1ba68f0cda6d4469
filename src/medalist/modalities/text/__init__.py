"""Text: n-grams and their models, pretrained encoders, and a summary for the table."""

from typing import Any

from medalist.features.steps import Step
from medalist.features.view import ViewSpec
from medalist.metrics.task import total_width
from medalist.modalities.text.encoders import ENGLISH, MULTILINGUAL
from medalist.training.family import NETWORK, Family, Ranges
from medalist.training.pretrained.heads import head_families
from medalist.training.recipe import Planner, Situation

BYTES_A_CHARACTER = {
    "words": 6,
    "characters": 15,
    "stems": 6,
    "skeletons": 15,
    "skips": 15,
    "content-words": 6,
    "word-pairs": 60,
}
"""What building each n-gram view takes."""
MOST_COUNTED_HEADS, MOST_COUNTED_CLASSES = 4, 100
RANGES: dict[str, Ranges] = {
    "linear": {
        "cost": (0.1, 0.3, 1.0, 4.0),
        "longest": (1, 2, 3, 4, 9),
        "rarity_power": (0.0, 0.5, 1.0, 2.0),
        "ratio_power": (0.0, 0.5, 1.0, 1.5),
        "smoothing": (0.05, 0.2, 1.0),
    },
    "language-model": {
        "order": (1, 2, 3, 4, 5, 9),
        "discount": (0.6, 0.8, 0.95),
        "growth": (0.2, 0.5, 0.8),
        "concentration": (1.0, 10.0, 100.0),
    },
    "ngram-network": {
        "units": (32, 64),
        "epochs": (3.0, 6.0),
        "input_dropout": (0.3, 0.6, 0.8),
        "rarity_power": (0.5, 1.0, 2.0),
        "longest": (1, 2, 3, 4, 9),
    },
}


def _has_few_classes(situation: Situation) -> bool:
    """Counting models take one head, and much of their work one class, at a time."""
    counts = situation.task.class_counts
    return len(counts) <= MOST_COUNTED_HEADS and total_width(counts) <= MOST_COUNTED_CLASSES


def _family(name: str, module: str, about: str, *views: str, **traits: Any) -> Family:
    return Family(
        name=name,
        views=views or tuple(BYTES_A_CHARACTER),
        module=f"{__name__}.models.{module}",
        about=about,
        memory=lambda situation, view: BYTES_A_CHARACTER.get(view, 0) * situation.text_bytes,
        ranges=RANGES.get(name, {}),
        **traits,
    )


OFFERS = (
    Planner(f"{__name__}.recipes:offers"),
    *(ViewSpec(name, f"{__name__}.views.ngram_views:{name.replace('-', '_')}") for name in BYTES_A_CHARACTER),
    ViewSpec("raw-text", f"{__name__}.views.raw_text"),
    ViewSpec(
        "embeddings", f"{__name__}.views.embeddings", view_type="medalist.features.view:Embedding", encodes="text"
    ),
    Step("text", f"{__name__}.views.summary"),
    _family(
        "naive-bayes",
        "naive_bayes",
        "Naive Bayes that learns how far to trust each kind of n-gram",
        affordable=_has_few_classes,
    ),
    _family("linear", "linear", "SVM or ridge regression on n-grams, plain or weighted by naive Bayes", joint=True),
    _family(
        "language-model", "language_model", "A Kneser-Ney language model for each class", affordable=_has_few_classes
    ),
    _family("ngram-network", "network", "One hidden layer on sparse n-grams", joint=True),
    _family(
        "bag", "bag", "The classic baseline: averaged word embeddings and a dense layer", "content-words", **NETWORK
    ),
    *(rung.encoder for rung in (*ENGLISH, *MULTILINGUAL)),
    *head_families("embeddings"),
    _family(
        "tuned-encoder", "tuned_encoder", "A pretrained encoder, fine-tuned", "raw-text", trains_as_team=True, **NETWORK
    ),
)
