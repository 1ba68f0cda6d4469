"""What side tables add to the table's plan: a ridge on their names, and the sentence model."""

from msgspec import structs

from medalist.modalities.table import recipes as table
from medalist.training.recipe import Claim, Offer, Recipe, Situation

BOOSTERS = ("lightgbm", "catboost")
FULL_SENTENCE_SECONDS = 300
"""In core-seconds."""

NAMES = Recipe("linear-names", "linear", "names", claim=Claim(0.3), refit="beside", nested=True)
"""A sparse linear model stands in for thousands of names."""


def offers(situation: Situation) -> list[Offer]:
    schema = situation.schema
    has_names = any(column.kind in {"category", "text"} for side in schema.side_columns.values() for column in side)
    extras = [_narrow_sentence(situation)] if schema.side_columns else []
    if "sentence" in situation.named and (schema.names(*table.TABLE_KINDS) or schema.side_columns):
        extras = _named_sentence(situation)
    return [Offer([], [NAMES] if has_names else [], extras=extras)]


def _named_sentence(situation: Situation) -> list[Recipe]:
    """It feeds the boosters that are named with it."""
    view = "sentence" if situation.core_seconds >= FULL_SENTENCE_SECONDS else "brief-sentence"
    boosters = [recipe for recipe in table.recipes(situation) if recipe.name in set(BOOSTERS) & set(situation.named)]
    fed = [
        structs.replace(each, name=f"{each.name}-sentence", inputs=("sentence",), refit="never") for each in boosters
    ]
    return [Recipe("sentence", "sentence", view, claim=Claim(8), refit="never", nested=bool(fed)), *fed]


def _narrow_sentence(situation: Situation) -> Recipe:
    """Weak alone, it helps the blend by erring in its own way. As a booster's feature it adds nothing."""
    claim = Claim(1.5, spare=situation.core_seconds < FULL_SENTENCE_SECONDS)
    return Recipe("sentence", "sentence", "brief-sentence", {"width": 32}, claim, refit="never")
