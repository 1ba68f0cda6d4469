"""Extra rows train every fold whose validation rows they would not give away."""

import numpy as np
from msgspec import structs

from medalist.competition.reading import Competition
from medalist.validation.dealing import codes_by_appearance
from medalist.validation.folds import PARTS, Folds
from medalist.validation.groups import group_codes, row_hashes
from medalist.validation.times import times_of


def folds_with_extra_rows(folds: Folds, competition: Competition) -> Folds:
    """`competition` has training rows past those that `folds` covers."""
    own, count = len(folds.fold), competition.train_count
    if own == count:
        return folds
    # Copies of a validation row, and rows of its group, stay out of its fold.
    kinships = [row_hashes(competition)[:count]]
    column = competition.rows.main[:count].get_column(folds.column or "", default=None)
    if folds.kind == "group" and column is not None:
        kinships.append(group_codes(column))
    trains = np.ones((len(folds), count - own), bool)
    for fold, allowed in enumerate(trains):
        validated = folds.fold == fold
        for kin in kinships:
            allowed &= ~np.isin(kin[own:], kin[:own][validated])
        if folds.kind == "time" and column is not None:
            times = times_of(column)
            allowed &= ~(times[own:] >= np.nanmin(times[:own][validated]))
    return structs.replace(
        folds,
        fold=np.append(folds.fold, np.full(count - own, -1)),
        trains=np.hstack([folds.trains, trains]),
        parts=np.append(folds.parts, codes_by_appearance(kinships[-1][own:]) % PARTS),
    )
