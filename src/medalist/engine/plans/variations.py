"""Other settings for a good recipe, drawn by chance, for when the budget outlasts the plan."""

import math
from typing import Any

import numpy as np

from medalist.engine.plans.recipe import Recipe

Choices = dict[str, tuple[Any, ...]]

FEATURES: Choices = {
    "skip": (("cycle",), ("cross", "aggregate"), ("cross", "cycle", "level"), ("cross", "cycle", "level", "aggregate")),
    "smoothing": (1.5, 5.0, 20.0),
}
BOOSTING = FEATURES | {
    "learning_rate": (0.015, 0.025, 0.04),
    "feature_fraction": (0.1, 0.2, 0.35, 0.7),
    "formulas": (0, 10, 40),
    "follow_metric": (True, False),
}
TABULAR: dict[str, Choices] = {
    "lightgbm": BOOSTING
    | {
        "leaves": (4, 8, 15, 31, 63, 127),
        "leaf_rows": (2, 5, 12, 30, 60),
        "row_fraction": (0.5, 0.8, 1.0),
        "l2": (0.0, 1.0, 10.0),
        "bins": (31, 127, 511),
        "extra_trees": (True, False),
    },
    # CatBoost holds a histogram for each leaf of each column, so depth and bins multiply its memory.
    "catboost": BOOSTING | {"depth": (2, 3, 4, 5, 6, 7), "l2": (0.5, 3.0, 15.0), "bins": (24, 64, 128)},
    "kernel": FEATURES
    | {"shape": ("laplace", "matern", "manhattan"), "width": (0.7, 1.5, 3.0, 8.0), "passes": (2, 3, 5)},
    "network": FEATURES
    | {
        "width": (64, 128, 256),
        "depth": (1, 2, 3, 4),
        "members": (4, 8),
        "ramps": (0, 4, 12, 24),
        "frequencies": (0, 0, 4, 8),
        "frequency_scale": (0.2, 0.5, 1.5),
        "dropout": (0.0, 0.1, 0.2, 0.35),
        "epochs": (150,),
        "learning_rate": (0.002, 0.004, 0.008),
        "weight_decay": (0.02, 0.1, 0.4),
    },
}
TEXTUAL: dict[str, Choices] = {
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


def choices_for(recipe: Recipe, told: dict[str, dict[str, Any]]) -> Choices:
    """`told` are the user's settings, by family, which stay as they are."""
    choices = (TABULAR if recipe.view == "table" else TEXTUAL).get(recipe.family, {})
    return {name: values for name, values in choices.items() if name not in told.get(recipe.family, {})}


def varied_settings(recipe: Recipe, choices: Choices, seed: int) -> dict[str, Any]:
    """Half of its settings changed."""
    random, settings = np.random.default_rng(seed), dict(recipe.settings)
    for name in random.permutation(list(choices)).tolist()[: math.ceil(len(choices) / 2)]:
        others = [value for value in choices[name] if value != settings.get(name)] or choices[name]
        settings[name] = others[random.integers(len(others))]
    return settings
