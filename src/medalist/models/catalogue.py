"""Every model family, without importing any."""

from medalist.models import pictures, sentence, tabular, text
from medalist.models.family import Family

FAMILIES: tuple[Family, ...] = (*tabular.FAMILIES, *pictures.FAMILIES, *text.FAMILIES, *sentence.FAMILIES)


def find_family(name: str, view: str) -> Family:
    return next(family for family in FAMILIES if family.name == name and view in family.views)
