"""The plan for each column of pictures."""

from typing import Any, Literal

from msgspec import structs

from medalist.errors import InputError
from medalist.features.view import numbered
from medalist.modalities.pictures.pretrained.choice import Prospect, is_asked_for, prospect
from medalist.modalities.pictures.pretrained.recipes import with_frozen
from medalist.training.family import family_of
from medalist.training.recipe import Claim, Offer, Recipe, Situation

KINDS = ("pixel", "image")
BASELINES = ("mlp", "lenet", "forest")
MOST_THREADS = 4
"""Beyond this, more networks gain more than faster ones."""
MOST_TUNED_READING = 0.12
"""An encoder is fine-tuned where reading every picture takes no more of the budget, which leaves a few epochs."""
NESTED_ROWS_A_SECOND = 25
"""With more rows for each core-second, the SVM cannot be fitted inside every fold for the table to read."""


def offers(situation: Situation) -> list[Offer]:
    return column_offers(situation, KINDS, "images", "image-summary", {}, "photos")


def column_offers(
    situation: Situation, kinds: tuple[str, ...], view: str, summary: str, further: dict[str, float], photos: str = ""
) -> list[Offer]:
    """One for each column of these kinds. `further` are more networks, with their weights.

    `photos` is the view of a frozen encoder, for kinds that may be photographs.
    """
    columns = situation.schema.names(*kinds)
    several = len(situation.schema.special) > 1
    told = situation.view_settings.get(view, {}).get("column")
    if told is not None and told not in columns:
        raise InputError(f"views: {told!r} is not a column of kind {' or '.join(kinds)}; choose from {columns}.")
    found = []
    for position, column in enumerate(each for each in situation.schema.columns if each.kind in kinds):
        if told in (None, column.name):
            encoder = prospect(situation, column) if photos or is_asked_for(situation) else None
            offer = _offer(situation, numbered(view, position), numbered(summary, position), further, several, encoder)
            found.append(
                with_frozen(offer, situation, numbered(photos, position), column, encoder)
                if encoder and photos
                else offer
            )
    return found


def _offer(
    situation: Situation, view: str, summary: str, further: dict[str, float], several: bool, encoder: Prospect | None
) -> Offer:
    threads = min(max(situation.cpus // 2, 1), MOST_THREADS)
    at_once = situation.gpus or situation.cpus // threads
    folds = min(max(at_once - 1, 1), situation.fold_count)

    def recipe(family: str, weight: float, **settings: Any) -> Recipe:
        # On one core, a refit would halve the time of a fold that already has most of the rows.
        refit: Literal["beside", "never"] = "beside" if situation.cpus > 1 else "never"
        # The table has a forest too.
        clashes = family == "forest" and situation.schema.names("number", "category", "text", "datetime", "colour")
        name = f"{family}-{view}" if several or clashes else family
        return Recipe(name, family, view, settings, Claim(weight, folds=folds, threads=threads), refit)

    svm, cnn = recipe("hog", 0.25).claiming(threads=1), recipe("cnn", 1.0)
    plan = [svm, *(recipe(family, weight) for family, weight in further.items()), cnn]
    if encoder and (encoder.reading <= MOST_TUNED_READING or is_asked_for(situation)):
        plan.insert(1, recipe("backbone", 3.0))
    plan = [*(recipe(family, 0.5) for family in BASELINES if family in situation.named), *plan]
    if not family_of(svm).affordable(situation):
        probe = structs.replace(cnn, name=f"{cnn.name}-brief", refit="never").claiming(weight=0.15, folds=1)
    elif situation.train_count + situation.test_count <= NESTED_ROWS_A_SECOND * situation.core_seconds:
        probe = structs.replace(svm, nested=True, refit="beside").claiming(folds=None)
    else:
        probe = svm
    return Offer(plan, [probe], embeddings=(summary,), encoders={"backbone": encoder.name} if encoder else {})
