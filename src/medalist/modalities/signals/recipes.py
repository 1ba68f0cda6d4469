"""The plan for each column of signals."""

import math
from typing import Any

from msgspec import structs

from medalist.features.view import numbered
from medalist.modalities.signals import SIGNALS
from medalist.modalities.signals.sources.origins import origins
from medalist.training.recipe import Claim, Offer, Recipe, Situation

VALIDATED_ROWS = 3000
"""The costly models run only as many folds as validate this many rows."""
MOST_NETWORK_FOLDS = 5
NESTED_ROWS_A_SECOND = 25
"""With more rows for each core-second, the convolutions cannot be fitted inside every fold for the table to read."""
FOREST: dict[str, Any] = {"extra_trees": True, "trees": 300}
BOOSTED: dict[str, Any] = {"leaves": 15, "learning_rate": 0.08, "feature_fraction": 0.15, "extra_trees": True}


def offers(situation: Situation) -> list[Offer]:
    return [_offer(situation, position) for position in range(len(origins(situation.schema)))]


def _offer(situation: Situation, position: int) -> Offer:
    view = numbered(SIGNALS, position)
    enough = max(math.ceil(VALIDATED_ROWS * situation.fold_count / situation.train_count), situation.cpus)
    folds = min(enough, situation.fold_count)

    def recipe(family: str, weight: float, settings: dict[str, Any] | None = None, spare: bool = False) -> Recipe:
        return Recipe(f"{family}-{view}", family, view, settings or {}, Claim(weight, spare, folds))

    convolutions = structs.replace(recipe("convolutions", 1.2), name=numbered("convolutions", position))
    network = structs.replace(recipe("signal-network", 6), name=numbered("signal-network", position))
    plan = [
        recipe("forest", 0.8, FOREST),
        convolutions,
        recipe("kernel", 0.6),
        network.claiming(folds=min(folds, max(MOST_NETWORK_FOLDS, situation.cpus))),
        recipe("lightgbm", 1, BOOSTED, spare=True),
        recipe("linear", 0.3, spare=True),
    ]
    probe = convolutions
    if situation.train_count + situation.test_count <= NESTED_ROWS_A_SECOND * situation.core_seconds:
        probe = structs.replace(probe, nested=True, refit="beside").claiming(folds=None)
    return Offer(plan, [probe], embeddings=(view,))
