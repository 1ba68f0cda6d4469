"""Other settings for a good recipe, drawn by chance, for when the budget outlasts the plan."""

import math
from typing import Any

import numpy as np

from medalist.training.family import Ranges, family_of
from medalist.training.recipe import Recipe


def choices_for(recipe: Recipe, told: dict[str, dict[str, Any]]) -> Ranges:
    """`told` are the user's settings, by family, which stay as they are."""
    return {
        name: values for name, values in family_of(recipe).ranges.items() if name not in told.get(recipe.family, {})
    }


def varied_settings(recipe: Recipe, choices: Ranges, seed: int) -> dict[str, Any]:
    """Half of its settings changed."""
    random, settings = np.random.default_rng(seed), dict(recipe.settings)
    for name in random.permutation(list(choices)).tolist()[: math.ceil(len(choices) / 2)]:
        others = [value for value in choices[name] if value != settings.get(name)] or choices[name]
        settings[name] = others[random.integers(len(others))]
    return settings
