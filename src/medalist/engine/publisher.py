"""Writes a verdict to the run folder: the ensemble, the submission and `run.json`, each in one step."""

import shutil
import time
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from medalist import storage
from medalist.competition.submission import Layout, Sheet, submission_bytes, submission_frame
from medalist.engine.judge import Verdict
from medalist.engine.record import Ensemble, Moment, Problem, RunRecord
from medalist.engine.store import RunFolder, replace_value
from medalist.ensemble.rules import answer
from medalist.metrics.space import Space
from medalist.metrics.task import Task


def answer_sheet(
    predictions: np.ndarray, ensemble: Ensemble, task: Task, space: Space, layout: Layout, sheet: Sheet
) -> pl.DataFrame:
    """The submission's rows for blended predictions."""
    return submission_frame(layout, sheet, task, answer(sheet.pool(predictions), task, space, ensemble.blend.rules))


class Edition(NamedTuple):
    verdict: Verdict
    submission: bytes | None


class Publisher:
    def __init__(
        self, folder: RunFolder, record: RunRecord, problem: Problem, layout: Layout, sheet: Sheet, began: float
    ) -> None:
        self.record = record
        self._folder, self._problem, self._layout, self._sheet = folder, problem, layout, sheet
        self._zero = began - record.seconds

    def prepare(self, verdict: Verdict) -> Edition:
        """The slow half of publishing, which touches no file."""
        if not self._problem.test_count:
            return Edition(verdict, None)
        task, space = self._problem.task, self._problem.space
        frame = answer_sheet(verdict.test, verdict.ensemble, task, space, self._layout, self._sheet)
        return Edition(verdict, submission_bytes(self._layout, frame))

    def publish(self, edition: Edition) -> None:
        verdict, name = edition.verdict, str(int(self.record.ensemble or 0) + 1)
        replace_value(self._folder.ensemble(name), verdict.ensemble)
        submission = "" if edition.submission is None else f"submission{self._layout.suffix}"
        if edition.submission is not None:
            storage.write_atomically(self._folder.path / submission, edition.submission)
        moments = [Moment(round(time.monotonic() - self._zero, 2), verdict.estimate.cv)] if verdict.roster else []
        self.note(
            **verdict.estimate._asdict(),
            stacked=verdict.ensemble.blend.stacker is not None,
            models=verdict.models,
            roster=verdict.roster,
            timeline=self.record.timeline + moments,
            submission=submission,
            ensemble=name,
        )
        for older in self._folder.ensemble(name).parent.iterdir():
            if older.name != name:
                shutil.rmtree(older, ignore_errors=True)

    def note(self, **changes: Any) -> None:
        self.record = structs.replace(self.record, seconds=round(time.monotonic() - self._zero, 2), **changes)
        self._folder.save_record(self.record)
