"""The plan for each column of signals."""

import math
from typing import Any

from msgspec import structs

from medalist.features.view import numbered
from medalist.modalities.signals import EMBEDDINGS, SIGNALS, SOUND_ENCODER
from medalist.modalities.signals.sources.origins import origins
from medalist.training.pretrained.heads import MOST_KERNEL_ROWS
from medalist.training.pretrained.speed import encoding_power
from medalist.training.recipe import Claim, Offer, Recipe, Situation

VALIDATED_ROWS = 3000
"""The costly models run only as many folds as validate this many rows."""
MOST_NETWORK_FOLDS, FEW_ROWS_A_SECOND = 5, 3
"""The network runs more folds only with no more rows than this for each core-second."""
NESTED_ROWS_A_SECOND = 25
"""With more rows for each core-second, a probe cannot be fitted inside every fold for the table to read."""
ENCODING_SHARE = 0.4
CLIPS_A_SECOND = 150
"""What a core embeds of the shortest excerpts, with a margin."""
FOREST: dict[str, Any] = {"extra_trees": True, "trees": 200}
BOOSTED: dict[str, Any] = {"leaves": 15, "learning_rate": 0.08, "feature_fraction": 0.15, "extra_trees": True}


def offers(situation: Situation) -> list[Offer]:
    found = origins(situation.schema)
    return [_offer(situation, position, origin.kind, len(found)) for position, origin in enumerate(found)]


def _offer(situation: Situation, position: int, kind: str, signals: int) -> Offer:
    view, embeddings = numbered(SIGNALS, position), numbered(EMBEDDINGS, position)
    enough = max(math.ceil(VALIDATED_ROWS * situation.fold_count / situation.train_count), situation.cpus)
    folds, rows = min(enough, situation.fold_count), situation.train_count + situation.test_count
    encoder = _encoder(situation, rows * signals) if kind == "sound" else None

    def own(family: str, weight: float) -> Recipe:
        return Recipe(numbered(family, position), family, view, claim=Claim(weight, folds=folds))

    def head(family: str, weight: float, spare: bool) -> list[Recipe]:
        recipe = Recipe(f"{family}-{embeddings}", family, embeddings, claim=Claim(weight, spare, folds))
        return [recipe] if encoder else []

    def on_summary(family: str, weight: float, settings: dict[str, Any], spare: bool = False) -> Recipe:
        return Recipe(f"{family}-{view}", family, view, settings, Claim(weight, spare, folds))

    probes = [on_summary("kernel", 0.6, {}), *head("frozen-kernel", 0.7, spare=False)]
    is_small = situation.train_count <= FEW_ROWS_A_SECOND * situation.core_seconds
    plan = [
        *probes,
        own("convolutions", 1.5),
        on_summary("forest", 0.8 if kind == "sound" else 2.5, FOREST),
        own("signal-network", 6).claiming(
            folds=folds if is_small else min(folds, max(MOST_NETWORK_FOLDS, situation.cpus))
        ),
        *head("frozen-encoder", 0.5, spare=situation.train_count < MOST_KERNEL_ROWS),
        on_summary("lightgbm", 1, BOOSTED, spare=True),
        on_summary("linear", 0.3, {}, spare=True),
    ]
    if rows <= NESTED_ROWS_A_SECOND * situation.core_seconds:
        probes = [structs.replace(probe, nested=True, refit="beside").claiming(folds=None) for probe in probes]
    return Offer(
        plan,
        probes,
        embeddings=(view, embeddings) if encoder else (view,),
        encoders={embeddings: encoder} if encoder else {},
        view_shares={embeddings: ENCODING_SHARE / signals} if encoder else {},
    )


def _encoder(situation: Situation, clips: int) -> str | None:
    asked = situation.pretrained.insists_on("sound") or any(name.startswith("frozen-") for name in situation.named)
    is_quick = clips <= CLIPS_A_SECOND * ENCODING_SHARE * encoding_power(situation)
    return situation.pretrained.choose("sound", SOUND_ENCODER.name) if asked or is_quick else None
