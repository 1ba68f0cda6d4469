"""Public holidays, where a column names each series' country."""

from functools import cache

import numpy as np
import polars as pl

from medalist.files.names import plain, words
from medalist.modalities.series.rows import UNDATED
from medalist.validation.grid import DAY, Grid

FURTHEST_DAYS = 15
"""A holiday further off than this says nothing."""


def country_column(series: pl.DataFrame, grid: Grid) -> str | None:
    if grid.steps_in(7 * DAY) < 1:
        return None
    for column in series.select(pl.col(pl.String)):
        names = column.drop_nulls().unique()
        # Short codes could as well be states or shops, so they count only under a heading that says so.
        if not {"country", "nation"} & set(words(column.name)):
            names = names.clear() if len(names) > 300 or (names.str.len_chars() <= 3).mean() == 1 else names
        if len(names) and np.mean([plain(name) in _country_codes() for name in names]) > 0.7:
            return column.name
    return None


def columns(countries: pl.Series, series: np.ndarray, steps: np.ndarray, grid: Grid) -> dict[str, np.ndarray]:
    """For each row, the days since its country's last holiday and until its next; 0 on the day."""
    import holidays

    days = grid.days(np.where(steps == UNDATED, 0, steps))
    since, until = np.full((2, len(steps)), FURTHEST_DAYS, np.float32)
    for name in countries.drop_nulls().unique():
        rows = countries.eq_missing(name).to_numpy()[series]
        if not rows.any() or (code := _country_codes().get(plain(name))) is None:
            continue
        years = np.unique(days[rows].astype("datetime64[Y]").astype(np.int64)) + 1970
        dates = holidays.country_holidays(code, years={int(year) + near for year in years for near in (-1, 0, 1)})
        marks = np.concatenate([[-np.inf], np.array(sorted(dates), "datetime64[D]").astype(np.float64), [np.inf]])
        today = days[rows].astype(np.float64)
        since[rows] = np.minimum(today - marks[np.searchsorted(marks, today, "right") - 1], FURTHEST_DAYS)
        until[rows] = np.minimum(marks[np.searchsorted(marks, today)] - today, FURTHEST_DAYS)
    return {f"{countries.name} (days since a holiday)": since, f"{countries.name} (days to a holiday)": until}


@cache
def _country_codes() -> dict[str, str]:
    from holidays.registry import COUNTRIES

    return {plain(name): names[1] for names in COUNTRIES.values() for name in names}
