"""Other settings for a good recipe, drawn by chance or by Optuna, for when the budget outlasts the plan."""

import math
from typing import Any

import numpy as np

from medalist.training.family import Ranges, family_of
from medalist.training.recipe import Recipe

FEWEST_TRIALS = 8
"""With fewer results for a family, Optuna too would draw by chance."""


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


def tuned_settings(choices: Ranges, trials: list[tuple[dict[str, Any], float]], seed: int) -> dict[str, Any]:
    """What Optuna's TPE would try next, given the settings and the error of each of a family's models."""
    import optuna  # Only a long run has the time that this takes.

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    spaces = {
        name: optuna.distributions.CategoricalDistribution(range(len(values))) for name, values in choices.items()
    }
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=0, seed=seed))
    for settings, error in trials:
        places = {
            name: values.index(settings[name]) for name, values in choices.items() if settings.get(name) in values
        }
        known: dict[str, Any] = {name: spaces[name] for name in places}
        study.add_trial(optuna.trial.create_trial(params=places, distributions=known, value=error))
    asked: dict[str, Any] = spaces
    return {name: choices[name][place] for name, place in study.ask(asked).params.items()}
