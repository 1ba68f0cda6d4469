"""What training and replaying share: the run's identity, and its folder made ready for units and verdicts."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from pathlib import Path

import msgspec
import numpy as np
from msgspec import structs

from medalist import storage
from medalist.competition.options import Options, with_paths
from medalist.competition.reading import Competition
from medalist.competition.schema import Rows, Schema
from medalist.diagnostics.finding import Finding
from medalist.diagnostics.leaks import find_leaks
from medalist.diagnostics.shift import Shift, find_shift
from medalist.engine.blending.blender import Blender
from medalist.engine.blending.publisher import Publisher
from medalist.engine.blending.region_blender import RegionBlender
from medalist.engine.folder.fingerprint import fingerprint
from medalist.engine.folder.own_code import PYTHON, OwnCode, with_new_columns
from medalist.engine.folder.reading import Reading
from medalist.engine.folder.record import FORMAT, Origin, Problem, RunRecord
from medalist.engine.folder.store import REST, RunFolder, replace_value
from medalist.errors import InputError
from medalist.features.plain_text import plain_features
from medalist.features.view import find_view
from medalist.interrupts import OutOfTime, until
from medalist.metrics.registry import find_metric
from medalist.metrics.space import choose_space
from medalist.validation.folds import Folds


def stacker_features(schema: Schema, rows: Rows) -> np.ndarray:
    return plain_features(rows.main, schema.names("text"))


@dataclass(frozen=True)
class Session:
    download: Path | None
    options: Options
    competition: Competition
    folds: Folds
    own: OwnCode

    @cached_property
    def rows(self) -> Rows:
        return self.own.with_features(self.competition.rows)

    @cached_property
    def schema(self) -> Schema:
        return with_new_columns(self.competition.schema, self.rows)

    @cached_property
    def problem(self) -> Problem:
        competition, options = self.competition, self.options
        if (
            self.own.metric
            and np.ptp(competition.weight)
            and "sample_weight" not in signature(self.own.metric.function).parameters
        ):
            raise InputError("score: the rows have weights, so the function needs a sample_weight parameter. Add one.")
        if (form := competition.schema.regions) and (self.own.metric or self.own.estimators):
            raise InputError(f"Your own score or estimators cannot judge or predict a {form.kind}. Leave them out.")
        for view in options.views:
            find_view(view)
        return Problem(
            task=competition.task,
            space=choose_space(competition.task, competition.targets),
            folds=self.folds,
            targets=competition.targets,
            weight=competition.weight,
            test_count=competition.test_count,
            seed=options.seed,
            train_only=options.train_only,
            view_settings=options.views,
            regions=competition.regions,
        )

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.competition, self.problem, self.own.digest(self.schema, self.rows))

    @property
    def learns_from_test(self) -> bool:
        return self.competition.has_real_test and not (self.options.train_only or self.competition.regions)

    def diagnose(self, deadline: float) -> tuple[np.ndarray, list[Finding]]:
        """Each training row's likeness to the test rows, and the findings, as far as they come by `deadline`."""
        shift, leaks = Shift(np.ones(self.competition.train_count), []), []
        try:
            with until(deadline):
                # Time folds already mirror how later rows differ, and an own metric may take no weights.
                if self.learns_from_test and not (self.folds.kind == "time" or self.own.metric):
                    shift = find_shift(self.schema, self.rows.main, self.competition.train_count)
                leaks = find_leaks(self.competition, self.folds)
        except OutOfTime:
            leaks = [Finding("unchecked", "The checks for leaks and shift ran out of time.", "Give a larger --time.")]
        return shift.weight, leaks + shift.findings

    @contextmanager
    def opened(self, folder: RunFolder, began: float, cpus: int) -> Iterator[Publisher]:
        """Claim the folder, and store what its units and its later readers need."""
        competition = self.competition
        reading = Reading(
            competition.schema, competition.layout, competition.sheet, competition.stored_sides, competition.train_ids
        )
        with folder.claimed(self.fingerprint):
            if not (folder.path / "run.json").exists():
                metric = self.own.metric_name or competition.task.metric
                higher = (self.own.metric or find_metric(competition.task.metric)).higher_is_better
                folder.save_record(
                    RunRecord(format=FORMAT, metric=metric, higher_is_better=higher, fingerprint=self.fingerprint)
                )
            for name, value in (("problem", self.problem), ("reading", reading)):
                if not (folder.path / name).exists():
                    storage.save(folder.path / name, value)
            self.own.save(folder)
            # Written afresh, since the paths of attached files move with the download.
            replace_value(folder.cached("rows"), (self.schema, self.rows))
            shutil.rmtree(folder.cached(REST), ignore_errors=True)
            if competition.rest:
                storage.save(folder.cached(REST), competition.rest)
            for view in folder.built_views():
                if find_view(view).names_files and (cached := folder.cached(view)).exists():
                    moved = cached.with_name(f"moved-{view}")
                    replace_value(moved, storage.load(cached, find_view(view).load_view_type()).moved(self.rows))
                    shutil.rmtree(cached)
                    moved.rename(cached)
            options = with_paths(
                msgspec.to_builtins(structs.replace(self.options, custom={})),
                lambda path: _relative(path.resolve(), folder.path),
            )
            origin = Origin(_relative(self.download, folder.path) if self.download else None, options, cpus, PYTHON)
            record = structs.replace(
                folder.load_record(), format=FORMAT, decisions=competition.decisions, finished=False, origin=origin
            )
            folder.save_record(record)
            publisher = Publisher(folder, record, self.problem, reading.layout, reading.sheet, began)
            try:
                yield publisher
            finally:
                findings = publisher.record.findings + _view_findings(folder, competition.train_count)
                publisher.note(findings=list(dict.fromkeys(findings)))

    def empty_rows(self) -> None:
        """Free this process's copy of the rows, whoever refers to it. Workers read the stored one."""
        for rows in (self.rows, self.competition.rows):
            for frame in (rows.main, *rows.sides.values(), *self.competition.stored_sides.values()):
                for name in frame.columns:
                    frame.drop_in_place(name)

    def blender(self, folder: RunFolder, shift: np.ndarray) -> Blender:
        if form := self.schema.regions:
            return RegionBlender(folder, self.problem, form, self.rows.main[form.column])
        plain = stacker_features(self.schema, self.rows)
        return Blender(folder, self.problem, plain, shift, self.own.metric)


def _relative(path: Path, start: Path) -> str:
    """Paths on different Windows drives have no relative form."""
    start = start.resolve()
    return Path(os.path.relpath(path, start) if path.anchor == start.anchor else path).as_posix()


def _view_findings(folder: RunFolder, train_count: int) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for notes in map(folder.load_notes, folder.built_views()):
        findings |= {finding.message: finding for finding in notes.findings}
        if notes.broken is not None and notes.broken.any():
            in_train = notes.broken[:train_count].sum()
            message = (
                f"Unreadable files or cells: {in_train} in train, left out of the models that read them, and "
                f"{notes.broken.sum() - in_train} in test, predicted as blank."
            )
            findings[message] = Finding("unreadable", message, "Download the files again if there are many.")
    return list(findings.values())
