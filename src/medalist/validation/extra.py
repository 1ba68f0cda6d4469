"""Extra rows train every fold whose validation rows they would not give away."""

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.reading import Competition
from medalist.files.expressions import applied
from medalist.files.numbers import as_key
from medalist.validation.copies import row_hashes
from medalist.validation.dealing import codes_by_appearance
from medalist.validation.folds import PARTS, Folds
from medalist.validation.groups import ID_PARTS, group_codes
from medalist.validation.times import times_of


def folds_with_extra_rows(folds: Folds, competition: Competition) -> Folds:
    """`competition` has training rows past those that `folds` covers."""
    own, count = len(folds.fold), competition.train_count
    if own == count:
        return folds
    # Copies of a validation row, and rows of its group, stay out of its fold.
    kinships = [row_hashes(competition)[:count]]
    column = (competition.rows.main[:count].to_dict() | competition.train_extras.to_dict()).get(folds.column or "")
    if folds.kind == "group" and column is not None:
        keys = [column.cast(pl.String), *(column.cast(pl.String).str.extract(part) for part in ID_PARTS.values())]
        codes = [group_codes(applied(as_key, cells)) for cells in keys]
        # The groups may be a part of the column, and then it is one that no fold splits.
        kinships += sorted((each for each in codes if _is_whole(each[:own], folds)), key=lambda each: -each.max())
    trains = np.ones((len(folds), count - own), bool)
    for fold, allowed in enumerate(trains):
        validated = folds.fold == fold
        for kin in kinships:
            allowed &= ~np.isin(kin[own:], kin[:own][validated])
        if folds.kind == "time" and column is not None:
            times = times_of(column)
            allowed &= ~(times[own:] >= np.nanmin(times[:own][validated]))
            if folds.forecast and folds.forecast.gap:
                allowed &= ~(times[own:] > np.nanmax(times[:own][folds.trains[fold]]))
    return structs.replace(
        folds,
        fold=np.append(folds.fold, np.full(count - own, -1)),
        trains=np.hstack([folds.trains, trains]),
        parts=np.append(folds.parts, codes_by_appearance(kinships[-1][own:]) % PARTS),
    )


def _is_whole(groups: np.ndarray, folds: Folds) -> bool:
    return len(np.unique(groups * (len(folds) + 1) + folds.fold)) == len(np.unique(groups))
