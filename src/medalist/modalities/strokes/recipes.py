"""The plan for each column of drawings: that of pictures, and a network along the pen's path."""

from medalist.modalities.pictures.recipes import column_offers
from medalist.training.recipe import Offer, Situation


def offers(situation: Situation) -> list[Offer]:
    return column_offers(situation, ("strokes",), "strokes", "stroke-summary", {"sequence": 0.5})
