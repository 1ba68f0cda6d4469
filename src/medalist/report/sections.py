"""The sections after the summary, in the order in which they are worth their time."""

from collections.abc import Callable
from typing import NamedTuple

from medalist.report.facts import attention, columns, errors, examples, models, projection, regions, targets, times
from medalist.report.stored import StoredRun

CHAPTERS = ("Data", "Models", "Errors", "Attention")


class Section(NamedTuple):
    chapter: str
    title: str
    template: str
    facts: Callable[[StoredRun], object]
    """Gives None or an empty list where the section does not apply."""
    seconds: float = 0.02
    """It starts only if this much time is left."""


SECTIONS = (
    Section("Models", "the leaderboard", "leaderboard", models.leaderboard),
    Section("Data", "the targets", "targets", targets.distributions, 0.05),
    Section("Data", "the folds in time", "drawn", times.folds_in_time),
    Section("Models", "some series", "drawn", times.some_series, 0.06),
    Section("Errors", "errors in time", "drawn", times.errors_in_time, 0.05),
    Section("Errors", "confusions", "confusions", errors.confusions, 0.04),
    Section("Errors", "errors by label", "labels", errors.label_errors),
    Section("Errors", "residuals", "residuals", errors.residuals, 0.05),
    Section("Data", "the gallery", "gallery", examples.gallery, 0.04),
    Section("Data", "the columns", "columns", columns.columns, 0.05),
    Section("Data", "linked tables", "links", columns.links),
    Section("Models", "importance", "importance", models.importance),
    Section("Errors", "the worst rows", "worst", examples.worst, 0.04),
    Section("Errors", "calibration", "calibration", errors.calibrations),
    Section("Models", "score against time", "progress", models.progress),
    Section("Models", "learning curves", "curves", models.curves, 0.04),
    Section("Data", "the map", "map", projection.projection, 0.08),
    Section("Attention", "attention", "attention", attention.attention, 0.03),
)
_ON_ANY_ANSWER = {"leaderboard", "columns", "links", "progress"}
REGION_SECTIONS = (
    Section("Errors", "validation rows", "regions", regions.examples, 0.05),
    *(section for section in SECTIONS if section.template in _ON_ANY_ANSWER),
    Section("Errors", "the rows' scores", "row-scores", regions.row_scores, 0.05),
)
"""Where the answers are regions."""
