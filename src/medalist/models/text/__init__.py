"""Models that read text."""

from medalist.models.family import Family

FAMILIES: tuple[Family, ...] = ()
