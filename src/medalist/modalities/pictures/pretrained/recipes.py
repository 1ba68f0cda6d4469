"""The plan for photographs: a frozen encoder leads, and the other models take the time that it leaves."""

import math

from msgspec import structs

from medalist.competition.schema import Column
from medalist.modalities.pictures.pretrained.choice import USUAL_SIDE, Prospect
from medalist.training.pretrained.heads import MOST_KERNEL_ROWS
from medalist.training.recipe import Claim, Offer, Recipe, Situation

LEADING_SHARE, LOOKING_TWICE_SHARE, FOLLOWING_SHARE, BEFORE_TUNING_SHARE = 0.75, 0.58, 0.25, 0.25
"""Of the time left, what encoding may take: alone, before a second look, beside a table, and before fine-tuning."""
MOST_COLUMNS_BESIDE = 4
"""With no more other columns than this, the pictures are taken to be what the task is about."""
SECOND_LOOK_SIDE = 0.8 * USUAL_SIDE
"""Pictures that are encoded smaller gain from a second look."""
SECOND_LOOK_ROWS = 1700
"""It runs as many folds as validate these."""
MOST_THREADS = 8


def with_frozen(offer: Offer, situation: Situation, view: str, column: Column, encoder: Prospect) -> Offer:
    if not (encoder.is_affordable or situation.named):
        return offer
    schema = situation.schema
    beside = [each for each in schema.columns if each.kind not in {"id", "ignored"} and each.name not in schema.special]
    leads = len(beside) <= MOST_COLUMNS_BESIDE and not schema.side_columns
    tunes = any(recipe.family == "backbone" for recipe in offer.recipes)
    can_look_twice = column.kind == "image" and all(situation.task.class_counts)
    looks_twice = can_look_twice and leads and not tunes and encoder.side_within(LEADING_SHARE) < SECOND_LOOK_SIDE
    share = (
        BEFORE_TUNING_SHARE
        if tunes
        else LOOKING_TWICE_SHARE
        if looks_twice
        else LEADING_SHARE
        if leads
        else FOLLOWING_SHARE
    )

    def head(family: str, variant: str = "", **settings: bool) -> Recipe:
        name = "-".join(filter(None, (family, view, variant)))
        return Recipe(name, family, view, settings, Claim(), "only" if family != "frozen-encoder" else "never")

    heads = [head("frozen-kernel"), *[head("frozen-kernel", "last", last_layer=True)] * (not looks_twice)]
    if looks_twice or (can_look_twice and "second-look" in situation.named):
        folds = min(math.ceil(SECOND_LOOK_ROWS * situation.fold_count / situation.train_count), situation.fold_count)
        heads.append(head("second-look").claiming(folds=folds, threads=min(situation.cpus, MOST_THREADS)))
    network = head("frozen-encoder").claiming(weight=0.2, spare=situation.train_count < MOST_KERNEL_ROWS)
    others = [
        recipe if recipe.family == "backbone" else recipe.claiming(spare=True, weight=2 * recipe.claim.weight)
        for recipe in sorted(offer.recipes, key=lambda recipe: recipe.family == "hog")
    ]
    return structs.replace(
        offer,
        recipes=[*heads, *others, network],
        probes=heads[:1],
        embeddings=(view,),
        encoders=offer.encoders | {view: encoder.name},
        view_shares={view: min(max(share, encoder.least_share), LEADING_SHARE) / len(schema.special) ** 0.5},
    )
