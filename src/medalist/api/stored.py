"""A run folder, opened. Each method imports its own machinery, so that a command pays for no other's."""

import html
import io
import math
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from msgspec import structs

from medalist import storage
from medalist.api.arguments import PathLike, usable_cpus
from medalist.engine.folder import summary
from medalist.engine.folder.record import IMPORTED, RunRecord
from medalist.engine.folder.store import RunFolder
from medalist.errors import InputError
from medalist.terminal import printable

if TYPE_CHECKING:
    from medalist.engine.predictor import Predictor


class Run:
    """The result of `run` or `load`."""

    def __init__(self, path: Path, cpus: int | None, trust: bool) -> None:
        self.path, self._cpus, self._trust = path, cpus, trust
        self._folder = RunFolder(path.absolute())
        self.record: RunRecord = self._folder.load_record()
        """What `run.json` holds."""

    @property
    def cv(self) -> float | None:
        """The estimate of the submission's test score."""
        return self.record.cv

    @property
    def submission(self) -> Path | None:
        """None where the download had no test rows."""
        return self.path / self.record.submission if self.record.submission else None

    def predict(self, rows: Any, out: PathLike | None = None) -> pl.DataFrame:
        """The submission for new test rows: a file, a folder, or a pandas or Polars frame. Also written to `out`."""
        from medalist.competition.submission.sheet import submission_bytes

        source = Path(rows) if isinstance(rows, str | os.PathLike) else rows
        if out is not None and isinstance(source, Path) and Path(out).resolve().is_relative_to(source.resolve()):
            raise InputError(f"--out: writing {out} would change the input {source}. Name a file outside it.")
        frame = self._predictor.predict(source)
        if out is not None:
            _write_output(Path(out), submission_bytes(self._predictor.reading.layout, frame))
        return frame

    def write_report(self) -> Path:
        """Write `report.html` again, with no deadline."""
        from medalist.report.page import write_report

        return write_report(self._folder)

    def export(self, out: PathLike) -> list[Path]:
        """Write the folds, the out-of-fold and test predictions, and the feature table as Parquet files in `out`."""
        from medalist.engine.blending.exchange import export_tables

        tables = {Path(out) / f"{name}.parquet": table for name, table in export_tables(self._folder).items()}
        if taken := [path for path in tables if path.exists()]:
            raise InputError(f"--out: {taken[0]} already exists. Name another folder.")
        for path, table in tables.items():
            table.write_parquet(content := io.BytesIO())
            _write_output(path, content.getvalue())
        return list(tables)

    def record_leaderboard(self, score: float) -> None:
        """Note what the leaderboard gave this submission, for `runs` to compare with `cv`."""
        if not math.isfinite(score):
            raise InputError(f"--leaderboard: {score} is not a score. Give the number that the leaderboard shows.")
        with self._folder.claimed(self.record.fingerprint):
            self.record = structs.replace(self._folder.load_record(), leaderboard=score)
            self._folder.save_record(self.record)

    def _repr_html_(self) -> str:
        lines, page = f"<pre>{html.escape(str(self))}</pre>", self.path / "report.html"
        if not page.exists():
            return lines
        content = html.escape(page.read_text("utf-8"))
        return f'{lines}<iframe sandbox style="width:100%;height:720px;border:0" srcdoc="{content}"></iframe>'

    def __str__(self) -> str:
        record = self.record
        lines = list(map(str, record.decisions))
        lines += [f"warning: {finding.message} {finding.advice}" for finding in record.findings]
        lines += [f"failed: {name}: {reason}" for name, reason in record.failures.items()]
        used = sorted((model for model in record.models if model.weight > 0), key=lambda model: -model.weight)
        if used:
            shares = ", ".join(f"{model.name} {model.weight:.0%}" for model in used)
            lines.append(
                f"stacked: {', '.join(model.name for model in record.models)}" if record.stacked else f"blend: {shares}"
            )
        lines += summary.rows_trained(record)
        if record.cv is not None:
            weighted = record.cv_plain not in (None, record.cv)
            plain = f"; {record.cv_plain:.5g} before weighting for shift" if weighted else ""
            score = f"{record.cv:.5g} {summary.spread(record)}".strip()
            lines.append(f"cv {record.metric}: {score}, on {record.cv_rows:,} rows{plain}")
        if baseline := summary.baseline(record):
            lines.append(f"baseline: {baseline}")
        lines += filter(None, [summary.ending(record)])
        lines.append(f"submission: {self.submission or 'none, as there are no test rows; use `medalist predict`'}")
        if (self.path / "report.html").exists():
            lines.append(f"report: {self.path / 'report.html'}")
        lines.append(f"run folder: {self.path}")
        return printable("\n".join(lines))

    @cached_property
    def _predictor(self) -> Predictor:
        from medalist.engine.predictor import Predictor

        if not self.record.models:
            raise InputError(f"{self.path} has no trained model. Repeat its `run` command to finish it.")
        if self.record.models[0].family == IMPORTED:
            raise InputError(f"{self.path} is a blend of predictions and holds no model. Predict with one of its runs.")
        return Predictor(self._folder, usable_cpus(self._cpus), self._trust)


def load(run: PathLike, *, cpus: int | None = None, trust: bool = False) -> Run:
    """Open a run folder. Nothing in it is executed, unless it holds its maker's own code and you `trust` that."""
    return Run(Path(run), cpus, trust)


def _write_output(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        storage.write_atomically(path, content)
    except OSError as error:
        raise InputError(f"--out: cannot write {path} ({error.strerror}). Name another file.") from error
