"""Additions to the plan for data with side tables: ridges that feed the tabular models, and the sentence model."""

from msgspec import structs

from medalist.engine.plans.recipe import Recipe, Situation
from medalist.engine.plans.tabular import TABLE_KINDS
from medalist.models.tabular.design import FeatureChoice

BOOSTERS = ("lightgbm", "catboost")
READERS = (*BOOSTERS, "kernel", "network")
FULL_SENTENCE_SECONDS = 300
"""In core-seconds."""
SENTENCE_ROWS_A_SECOND = 100
"""With more rows than this for each core-second, the sentence model runs only when it is named."""


def extend(plan: list[Recipe], situation: Situation) -> list[Recipe]:
    named, schema = situation.named, situation.schema
    columns = [column for side in schema.side_columns.values() for column in side]
    if any(column.kind in {"category", "text"} for column in columns) and (not named or "linear" in named):
        plan = _with_ridges(plan, situation)
    if "sentence" in named and (schema.names(*TABLE_KINDS) or schema.side_columns):
        plan = _with_sentence(plan, situation)
    elif schema.side_columns and not named:
        plan = _with_narrow_sentence(plan, situation)
    return plan


def _with_ridges(plan: list[Recipe], situation: Situation) -> list[Recipe]:
    """Sparse linear models stand in for thousands of names and words. The first model does not wait for them."""
    kept = [recipe for recipe in plan if recipe.name != "linear-words"]
    first, rest = kept[:1], kept[1:]
    if not any(recipe.family in READERS and not recipe.spare for recipe in rest):
        return plan
    ridges = [Recipe("linear-names", "linear", "names", share=0.3, refit="beside", nested=True)]
    if situation.schema.names("text"):
        ridges.append(structs.replace(ridges[0], name="linear-words", view="words", settings={"longest": 2}))
    return [*first, *ridges, *(_fed(recipe, ridges) if recipe.family in READERS else recipe for recipe in rest)]


def _with_sentence(plan: list[Recipe], situation: Situation) -> list[Recipe]:
    view = "sentence" if situation.seconds * situation.cpus >= FULL_SENTENCE_SECONDS else "brief-sentence"
    nested = any(name in BOOSTERS for name in situation.named)
    sentence = Recipe("sentence", "sentence", view, share=8, refit="never", nested=nested)
    firsts = {recipe.family: recipe for recipe in reversed(plan) if recipe.family in BOOSTERS}
    fed = [structs.replace(_fed(first, [sentence]), name=f"{family}-sentence") for family, first in firsts.items()]
    return [*plan, sentence, *fed]


def _with_narrow_sentence(plan: list[Recipe], situation: Situation) -> list[Recipe]:
    """Weak alone, it helps the blend by erring in its own way. As a booster's feature it adds nothing."""
    budget = situation.seconds * situation.cpus
    if situation.train_count > SENTENCE_ROWS_A_SECOND * budget:
        return plan
    spare = budget < FULL_SENTENCE_SECONDS
    sentence = Recipe("sentence", "sentence", "brief-sentence", {"width": 32}, share=1.5, refit="never", spare=spare)
    place = next((at for at, recipe in enumerate(plan) if recipe.spare), len(plan))
    return [*plan[:place], sentence, *plan[place:]]


def _fed(recipe: Recipe, sources: list[Recipe]) -> Recipe:
    settings = recipe.settings
    if any(source.view == "words" for source in sources):
        # Beside the ridge's prediction, the text's summary is mostly noise.
        settings = settings | {"skip": (*settings.get("skip", FeatureChoice().skip), "text")}
    inputs = (*recipe.inputs, *(source.name for source in sources))
    # A refit reads the refits of its sources.
    refit = "never" if any(source.refit == "never" for source in sources) else recipe.refit
    return structs.replace(recipe, settings=settings, inputs=inputs, refit=refit)
