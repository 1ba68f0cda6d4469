"""The plan for text: many quick models that err differently, for the stacker to combine."""

from typing import Any

from medalist.training.recipe import LARGE_ROWS, Claim, Offer, Recipe, Situation

CHARACTERS_A_SECOND = 80_000
"""With more text than this for each core-second, the n-gram models cannot all run every fold."""

WEIGHTED: dict[str, Any] = {"ratio_power": 1.0, "rarity_power": 0.3}
PROBE = Recipe("linear-words", "linear", "words", {"longest": 2}, Claim(1.5), refit="beside", nested=True)


def offers(situation: Situation) -> list[Offer]:
    if not situation.schema.names("text"):
        return []
    plan = _ngram_recipes()
    if situation.named:
        plan.append(Recipe("bag", "bag", "content-words", claim=Claim(3), refit="never"))
    if situation.train_count > LARGE_ROWS and situation.text_bytes > CHARACTERS_A_SECOND * situation.core_seconds:
        plan = [recipe.claiming(folds=min(situation.cpus, situation.fold_count)) for recipe in plan]
    encoders = _pretrained_recipes(situation) if situation.named or situation.pretrained.insists_on("text") else []
    # Beside side tables the table is wide already.
    replaced = ("text",) if situation.schema.side_columns else ()
    return [Offer(plan, [PROBE], replaces=replaced, extras=encoders, finishes_early=True)]


def _ngram_recipes() -> list[Recipe]:
    """In order of what each adds for its cost. A model's errors matter more than its own score."""
    return [
        _recipe("naive-bayes", "words", weight=3),
        _recipe("linear", "words", "weighted", **WEIGHTED),
        _recipe("language-model", "words", "single", order=1),
        _recipe("language-model", "words", concentration=30.0, growth=0.3),
        _recipe("linear", "characters", "weighted", weight=3, **WEIGHTED),
        _recipe("language-model", "characters", growth=0.6),
        _recipe("linear", "characters", "short", weight=3, longest=3, cost=0.3, smoothing=1.0, **WEIGHTED),
        _recipe("ngram-network", "characters", "short", weight=2, longest=3),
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
    family: str, view: str, variant: str = "", weight: float = 1, spare: bool = False, **settings: Any
) -> Recipe:
    # Rare n-grams decide much, so one model that has seen every row beats the mean of the folds' models.
    name = "-".join(filter(None, (family, view, variant)))
    return Recipe(name, family, view, settings, Claim(weight, spare), refit="only")


def _pretrained_recipes(situation: Situation) -> list[Recipe]:
    tuned = {"pretrained": situation.pretrained.choose("text", "") or ""}
    return [
        Recipe("frozen-encoder", "frozen-encoder", "embeddings", claim=Claim(2), refit="never"),
        Recipe("tuned-encoder", "tuned-encoder", "raw-text", tuned, Claim(2, spare=True), refit="never"),
    ]
