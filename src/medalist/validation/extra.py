"""Extra rows train every fold whose validation rows they would not give away."""

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.reading import Competition
from medalist.files.expressions import applied
from medalist.files.numbers import key_part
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
        codes = [_codes(column, pattern) for pattern in unsplit_keys(column[:own], folds)]
        kinships += sorted(codes, key=lambda each: -each.max())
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


def unsplit_keys(column: pl.Series, folds: Folds) -> list[str | None]:
    """The groups are the column, as None, or a part of it, as its pattern: in either case one that no fold splits."""
    return [pattern for pattern in (None, *ID_PARTS.values()) if _is_whole(_codes(column, pattern), folds)]


def _codes(column: pl.Series, pattern: str | None) -> np.ndarray:
    return group_codes(applied(lambda cells: key_part(cells, pattern), column))


def _is_whole(groups: np.ndarray, folds: Folds) -> bool:
    return len(np.unique(groups * (len(folds) + 1) + folds.fold)) == len(np.unique(groups))
