"""Series on evenly spaced steps, which test asks to continue."""

from typing import Any

from medalist.features.view import ViewSpec
from medalist.training.family import Family
from medalist.training.recipe import Planner


def _family(name: str, about: str, **traits: Any) -> Family:
    return Family(name=name, views=("series",), module=f"{__name__}.{name.replace('-', '_')}", about=about, **traits)


OFFERS = (
    Planner(f"{__name__}.recipes:offers"),
    ViewSpec(
        "series",
        f"{__name__}.view",
        view_type=f"{__name__}.rows:SeriesRows",
        with_history=f"{__name__}.view:with_history",
    ),
    _family("last-value", "each series' last value", yardstick=True),
    _family("seasonal-naive", "each series' value a season earlier", yardstick=True),
    _family("factors", "level, growth and seasons shared across series"),
    _family("smoothing", "each series' own exponential smoothing, with a damped trend"),
    _family("last-year", "last year's values, denoised across series"),
    _family("lightgbm", "boosted trees on the lags of all series"),
    _family("network", "a neural network on the lags of all series", runtime="torch", gpu=True),
)
