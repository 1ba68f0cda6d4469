"""Spans: the answer is a piece of one of the row's texts."""

from medalist.features.view import ViewSpec
from medalist.metrics.regions import AnswerKind
from medalist.training.family import NETWORK, Family
from medalist.training.recipe import Planner

OFFERS = (
    AnswerKind("span", ("jaccard",), "span-tokens", f"{__name__}.cells", holds=f"{__name__}.cells:holds_spans"),
    Planner(f"{__name__}.recipes:offers", regions="span"),
    ViewSpec("span-tokens", f"{__name__}.view"),
    Family(
        name="span-booster",
        views=("span-tokens",),
        module=f"{__name__}.models.booster",
        about="LightGBM on each word, for whether a span starts or ends there",
        regions=True,
        ranges={"leaves": (15, 31, 127), "rounds": (100, 300)},
    ),
    Family(
        name="span-encoder",
        views=("span-tokens",),
        module=f"{__name__}.models.encoder",
        about="A pretrained text encoder, tuned to point at a span",
        regions=True,
        **NETWORK,
    ),
)
