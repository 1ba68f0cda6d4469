"""Each series' value a season earlier: a day, a week or a year, as its step suggests."""

from msgspec import Struct

from medalist.modalities.series import last_value
from medalist.modalities.series.cycles import periods
from medalist.modalities.series.panel import Panel, fit_panels
from medalist.modalities.series.rows import SeriesRows
from medalist.training.bounds import Count
from medalist.training.job import Fit, Job


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    period: Count | None = None
    """In steps."""


Weights, predict = last_value.Weights, last_value.predict


def fit(job: Job[SeriesRows], settings: Settings) -> Fit[last_value.Weights]:
    return fit_panels(job, lambda panel, job: settings.period or _season(panel))


def _season(panel: Panel) -> int:
    shortest = periods(panel)[0]
    return shortest if shortest > 1 else max(panel.view.forecast.grid.year, 1)
