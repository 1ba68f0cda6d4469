"""The plan for series: the yardsticks, then the quick statistical models, then the global ones."""

from typing import Any

from medalist.metrics.task import total_width
from medalist.training.recipe import LARGE_ROWS, Claim, Offer, Recipe, Situation

MOST_OUTPUTS = 30
"""Each class of each target is forecast apart."""
QUICK_WEIGHT = 0.6
"""A statistical model takes what it needs, whatever the clock says, and leaves the rest."""
ROWS_A_SECOND = 15_000
"""With more training rows than this for each core-second, only the latest fold is run."""
TABLE_ROWS_A_SECOND = 4000
"""With more, the table's features would cost more time and memory than its models repay."""
LEAST_KEPT, MANY_COVARIATES = 0.2, 25
"""The other kinds of data keep part of their claim on the time, which grows with what is known ahead."""


def offers(situation: Situation) -> list[Offer]:
    forecast = situation.forecast
    if forecast is None or (total_width(situation.task.class_counts) > MOST_OUTPUTS and not situation.named):
        return []
    plan = [
        _recipe("last-value", "last-value"),
        _recipe("seasonal-naive", "seasonal-naive"),
        _recipe("factors", "factors", multiplicative=True),
        _recipe("smoothing", "smoothing"),
        *[_recipe("last-year", "last-year")] * (forecast.grid.year > 1),
        _recipe("factors-flat", "factors", multiplicative=True, growth=False),
        _recipe("factors-additive", "factors"),
        _recipe("lightgbm-lags", "lightgbm", weight=3),
        _recipe("network-lags", "network", weight=2),
    ]
    folds = 1 if situation.train_count > ROWS_A_SECOND * situation.core_seconds else None
    is_large = situation.train_count > TABLE_ROWS_A_SECOND * situation.core_seconds > LARGE_ROWS
    kept = 0 if is_large else min(LEAST_KEPT + len(forecast.known) / MANY_COVARIATES, 1)
    return [Offer([recipe.claiming(folds=folds) for recipe in plan], others_keep=kept)]


def _recipe(name: str, family: str, weight: float = QUICK_WEIGHT, **settings: Any) -> Recipe:
    return Recipe(name, family, "series", settings, Claim(weight), refit="only")
