"""Writes a blended to the run folder: the ensemble, the submission and `run.json`, each in one step."""

import re
import shutil
import time
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from medalist import storage
from medalist.competition.submission.layout import Layout
from medalist.competition.submission.sheet import Sheet, answer_frame, as_submitted, cell_frame, submission_bytes
from medalist.decision import Decision
from medalist.engine.blending.blender import BlendResult
from medalist.engine.folder.record import Ensemble, Moment, Problem, RunRecord
from medalist.engine.folder.store import RunFolder, replace_value
from medalist.ensemble.rules import answer
from medalist.metrics.task import Answers


def sheet_answers(predictions: np.ndarray, ensemble: Ensemble, problem: Problem, sheet: Sheet) -> Answers:
    """From blended predictions of test rows to an answer for each row of the submission."""
    return answer(sheet.pool(predictions), problem.task, problem.space, ensemble.blend.rules)


class Edition(NamedTuple):
    blended: BlendResult
    submission: bytes | None


class Publisher:
    def __init__(
        self, folder: RunFolder, record: RunRecord, problem: Problem, layout: Layout, sheet: Sheet, began: float
    ) -> None:
        self.record = record
        self._folder, self._problem, self._layout, self._sheet = folder, problem, layout, sheet
        self._zero = began - record.seconds

    def prepare(self, blended: BlendResult) -> Edition:
        """The slow half of publishing, which touches no file."""
        if not self._problem.test_count:
            return Edition(blended, None)
        if blended.cells is not None:
            return Edition(
                blended, submission_bytes(self._layout, cell_frame(self._layout, self._sheet, blended.cells))
            )
        predictions, frames = np.asarray(blended.ensemble.test), []
        for sheet in map(self._sheet.part, storage.row_chunks(len(self._sheet), predictions.shape[1])):
            answers = sheet_answers(predictions, blended.ensemble, self._problem, sheet)
            frames.append(answer_frame(self._layout, sheet, self._problem.task, answers))
        frame = as_submitted(self._layout, self._sheet, pl.concat(frames))
        return Edition(blended, submission_bytes(self._layout, frame))

    def publish(self, edition: Edition) -> None:
        blended, name = edition.blended, str(int(self.record.ensemble or 0) + 1)
        replace_value(self._folder.ensemble(name), blended.ensemble)
        submission = "" if edition.submission is None else f"submission{self._layout.suffix}"
        path, leaderboard = self._folder.path / submission, self.record.leaderboard
        if edition.submission is not None:
            if leaderboard is not None and not (path.exists() and path.read_bytes() == edition.submission):
                leaderboard = None
            storage.write_atomically(path, edition.submission)
        moments = (
            [Moment(round(time.monotonic() - self._zero, 2), blended.estimate.cv, blended.estimate.cv_rows)]
            if blended.roster
            else []
        )
        self.note(
            **blended.estimate._asdict(),
            decisions=[self._as_run(decision, blended.estimate.cv_folds) for decision in self.record.decisions],
            stacked=blended.ensemble.blend.is_stacked,
            models=blended.models,
            roster=blended.roster,
            timeline=self.record.timeline + moments,
            submission=submission,
            ensemble=name,
            leaderboard=leaderboard,
        )
        for older in self._folder.ensemble(name).parent.iterdir():
            if older.name != name:
                shutil.rmtree(older, ignore_errors=True)

    def _as_run(self, decision: Decision, folds: int) -> Decision:
        """The decision on the folds says how many of them `cv` rests on, where that is not all."""
        if decision.subject != "validation":
            return decision
        planned = re.sub(r"^\d+ of ", "", decision.value)
        return structs.replace(
            decision, value=f"{folds} of {planned}" if 0 < folds < len(self._problem.folds) else planned
        )

    def note(self, **changes: Any) -> None:
        self.record = structs.replace(self.record, seconds=round(time.monotonic() - self._zero, 2), **changes)
        self._folder.save_record(self.record)
