"""The plan for text: many quick models that err differently, for the stacker to combine."""

from typing import Any

from msgspec import structs

from medalist.engine.plans.recipe import Recipe, Situation
from medalist.metrics.task import total_width

MOST_OTHER_COLUMNS = 2
COUNTING_FAMILIES = ("naive-bayes", "language-model")
MOST_COUNTED_HEADS = 4
MOST_COUNTED_CLASSES = 100

WEIGHTED: dict[str, Any] = {"ratio_power": 1.0, "rarity_power": 0.3}


def text_dominates(situation: Situation) -> bool:
    """Whether the table has little to add. With several texts it has much: it holds how alike they are."""
    return len(situation.schema.names("text")) == 1 and _little_but_text(situation)


def recipes(situation: Situation) -> list[Recipe]:
    if not situation.schema.names("text"):
        return []
    plan = _ngram_recipes()
    if situation.named:
        plan.append(Recipe("bag", "bag", "content-words", share=3, refit="never"))
        return plan + _pretrained_recipes(situation)
    counts = situation.task.class_counts
    if len(counts) > MOST_COUNTED_HEADS or total_width(counts) > MOST_COUNTED_CLASSES:
        # These take one head, and much of their work one class, at a time.
        plan = [recipe for recipe in plan if recipe.family not in COUNTING_FAMILIES]
    if not _little_but_text(situation):
        plan = [structs.replace(recipe, share=0.2) for recipe in plan if recipe.name == "linear-words"]
    return plan + (_pretrained_recipes(situation) if situation.pretrained is not None else [])


def _little_but_text(situation: Situation) -> bool:
    schema = situation.schema
    return (
        len(schema.names("number", "category", "datetime", "colour")) + len(schema.side_columns) <= MOST_OTHER_COLUMNS
    )


def _ngram_recipes() -> list[Recipe]:
    """In order of what each adds for its cost. A model's errors matter more than its own score."""
    return [
        _recipe("naive-bayes", "words", share=3),
        _recipe("linear", "words", "weighted", **WEIGHTED),
        _recipe("language-model", "words", "single", order=1),
        _recipe("language-model", "words", concentration=30.0, growth=0.3),
        _recipe("linear", "characters", "weighted", share=3, **WEIGHTED),
        _recipe("language-model", "characters", growth=0.6),
        _recipe("linear", "characters", "short", share=3, longest=3, cost=0.3, smoothing=1.0, **WEIGHTED),
        _recipe("ngram-network", "characters", "short", share=2, longest=3),
        _recipe("linear", "words"),
        _recipe("linear", "skips", "weighted", spare=True, **WEIGHTED),
        _recipe("naive-bayes", "content-words", spare=True),
        _recipe("language-model", "characters", "short", spare=True, order=3, concentration=30.0),
        _recipe("naive-bayes", "stems", spare=True),
        _recipe("ngram-network", "stems", spare=True),
        _recipe("linear", "skeletons", "weighted", spare=True, **WEIGHTED),
        _recipe("linear", "characters", spare=True, cost=0.5),
        _recipe("naive-bayes", "skeletons", spare=True),
        _recipe("naive-bayes", "skips", spare=True),
    ]


def _recipe(
    family: str, view: str, variant: str = "", share: float = 1, spare: bool = False, **settings: Any
) -> Recipe:
    # Rare n-grams decide much, so one model that has seen every row beats the mean of the folds' models.
    name = "-".join(filter(None, (family, view, variant)))
    return Recipe(name, family, view, settings, share, refit="only", spare=spare)


def _pretrained_recipes(situation: Situation) -> list[Recipe]:
    tuned = {"pretrained": situation.pretrained or ""}
    return [
        Recipe("frozen-encoder", "frozen-encoder", "embeddings", share=2, refit="never"),
        Recipe("tuned-encoder", "tuned-encoder", "raw-text", tuned, share=2, refit="never", spare=True),
    ]
