"""`run`: from a download to a run folder, inside a deadline."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

from msgspec import structs

from medalist.api.arguments import Download, PathLike, parse_duration, usable_cpus
from medalist.api.inspection import understood
from medalist.api.own import gather_own_code
from medalist.api.places import choose_folder, path_of, share_read_by
from medalist.api.stored import Run
from medalist.competition.options import Options
from medalist.engine.folder.own_code import OWN
from medalist.engine.running import Request, train
from medalist.engine.session import Session
from medalist.errors import MedalistError
from medalist.features.view import ViewSpec
from medalist.interrupts import OutOfTime, signals_as_interrupts, until
from medalist.planning.capacity import reading_allowance
from medalist.planning.situation import allowed_by
from medalist.registry import offered
from medalist.report.page import write_report
from medalist.training.pretrained.choice import Pretrained

REPORT_SECONDS = 0.4
LEAST_READING_SECONDS = 3
"""Loading the libraries alone can take a smaller budget."""
LATE_READING_SECONDS = 0.5
"""Reading that ends this late still leaves a constant submission within the second that a run may go over."""


def run(
    download: Download,
    *,
    time: str | float = "10m",
    out: PathLike | None = None,
    models: str | Sequence[str] = (),
    cpus: int | None = None,
    cluster: str | None = None,
    ranks: int | None = None,
    pretrained: bool | PathLike | Sequence[PathLike] | None = None,
    config: PathLike | None = None,
    estimators: Mapping[str, Any] | None = None,
    features: Callable[..., Any] | None = None,
    score: Callable[..., float] | None = None,
    higher_is_better: bool | None = None,
    fixed_plan: bool = False,
    all_folds: bool = False,
    report: bool = True,
    quiet: bool = False,
    began: float | None = None,
    **options: Any,
) -> Run:
    """Train, blend and write a submission within `time`, which is seconds or a text such as "45s", "10m" or "2h".

    `options` are the keys of `medalist.toml`, such as `metric`, `target`, `folds` and `seed`. The time counts from
    `began` on the monotonic clock, by default this call. An interrupted run keeps its best submission, and the same
    call resumes it. `cluster` is the address of a Ray cluster to train on, where `ranks` processes share the main
    network. `pretrained=False` forbids pretrained models, and names or folders choose them. `all_folds` demands that
    every model in the blend run every fold, and raises `MedalistError` if the time covers none that does.

    `estimators` are scikit-learn estimators by name, which join the blend; `features` makes new columns from a Polars
    frame of rows; `score` judges answers in place of `metric`, which still says what kind of answer to train for.
    """
    began = monotonic() if began is None else began
    seconds = parse_duration(time)
    names = models.split(",") if isinstance(models, str) else models
    request = Request(
        began=began,
        deadline=began + seconds - REPORT_SECONDS,
        cpus=usable_cpus(cpus),
        models=tuple(name.strip().lower() for name in names if name.strip()),
        quiet=quiet,
        fixed_plan=fixed_plan,
        cluster=cluster,
        ranks=ranks,
        all_folds=all_folds,
    )
    home = path_of(download)
    allowance = reading_allowance(seconds, request.cpus)
    with signals_as_interrupts(), ExitStack() as unpacked:
        try:
            with until(began + max(seconds, LEAST_READING_SECONDS) + LATE_READING_SECONDS):
                options["pretrained"] = pretrained
                read = unpacked.enter_context(understood(download, config, options, allowance, share_read_by(out)))
                request = replace(request, pretrained=allowed_by(read.options))
                code = (estimators, features, score, higher_is_better)
                own = gather_own_code(read.options.custom, None if config is None else Path(config), *code)
                session = Session(home, _with_encoders(read.options, request.pretrained), *read.split(), own)
                folder = choose_folder(out, home, home.name.split(".")[0] if home else "frames", session.fingerprint)
        except OutOfTime:
            raise MedalistError("Reading the download took all the time. Run again with a larger --time.") from None
        try:
            train(session, request, folder)
        except KeyboardInterrupt:
            if report and (folder.path / "ensembles").exists():
                write_report(folder, monotonic() + REPORT_SECONDS)
            raise
    if report:
        # The contract allows a second over, which the report may use but training may not.
        write_report(folder, request.deadline + 2 * REPORT_SECONDS)
    result = Run(folder.path, request.cpus, trust=bool(own.estimators or own.features or own.metric))
    families = {model.family for model in result.record.models}
    if not families or (request.models and not families <= {*request.models, OWN}):
        held = "the submission of an earlier call" if families else "only a constant guess"
        reasons = "; ".join(f"{name}: {reason}" for name, reason in result.record.failures.items())
        raise MedalistError(
            f"No model finished, so {folder.path} holds {held}. "
            + (f"Failures: {reasons}. See workers.log there." if reasons else "Run again with a larger --time.")
        )
    if all_folds and (done := result.record.cv_folds) < len(session.folds):
        raise MedalistError(
            f"--all-folds: no model finished all {len(session.folds)} folds, so the submission in {folder.path} rests "
            f"on {done}. Run again with the same --out, and a larger --time, to finish the rest."
        )
    return result


def _with_encoders(options: Options, pretrained: Pretrained) -> Options:
    """A named encoder makes a view, and so is part of what the run is."""
    views = {
        spec.name: options.views.get(spec.name, {}) | {"pretrained": encoder.name}
        for encoder in pretrained.named
        for spec in offered(ViewSpec)
        if spec.encodes == encoder.reads
    }
    return structs.replace(options, views=options.views | views)
