"""The commands."""

import contextlib
import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import medalist
from medalist.cli import flags, loop
from medalist.terminal import printable

app = typer.Typer(
    help="A competition download in, a valid and strong submission out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
@flags.taking(flags.READING | flags.SPLITTING)
def run(
    download: flags.Download,
    time: Annotated[str, Option(help="The deadline for the whole process: 45s, 10m, 2h.")] = "10m",
    out: flags.Out = None,
    models: Annotated[str | None, Option(metavar="A,B", help="Use only these; see `medalist models`.")] = None,
    cpus: flags.Cpus = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Train on a Ray cluster: HOST:PORT or auto.")] = None,
    ranks: Annotated[int | None, Option(help="Train the main network on this many of the cluster's processes.")] = None,
    pretrained: flags.Pretrained = None,
    no_pretrained: flags.NoPretrained = False,
    train_only: Annotated[bool, Option("--train-only", help="Learn nothing from the test rows.")] = False,
    fixed_plan: Annotated[
        bool, Option("--fixed-plan", help="Run the plan as it is: no repeats, no model dropped.")
    ] = False,
    all_folds: Annotated[bool, Option("--all-folds", help="Blend only models that ran every fold.")] = False,
    quiet: Annotated[bool, Option("--quiet", help="Show no progress.")] = False,
    **options: Any,
) -> None:
    """Train, blend, and write a submission and a report before the deadline."""
    try:
        result = medalist.run(
            download,
            time=time,
            out=out,
            models=models or (),
            cpus=cpus,
            cluster=cluster,
            ranks=ranks,
            pretrained=flags.as_wish(pretrained, no_pretrained),
            train_only=train_only or None,  # Without the flag, medalist.toml decides.
            fixed_plan=fixed_plan,
            all_folds=all_folds,
            quiet=quiet,
            began=medalist.IMPORTED_AT,
            **flags.as_options(options),
        )
    except KeyboardInterrupt:
        # After SIGHUP there is no terminal to write to.
        with contextlib.suppress(OSError):
            print("medalist: interrupted. The best submission so far is kept; run it again to resume.", file=sys.stderr)
        raise
    print(result)


@app.command()
@flags.taking(flags.READING | flags.SPLITTING)
def inspect(
    download: flags.Download,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    time: Annotated[str, Option(help="The run's deadline, which decides its pretrained models.")] = "10m",
    pretrained: flags.Pretrained = None,
    no_pretrained: flags.NoPretrained = False,
    **options: Any,
) -> None:
    """Say what was understood and why; train nothing."""
    inspection = medalist.inspect(
        download, time=time, pretrained=flags.as_wish(pretrained, no_pretrained), **flags.as_options(options)
    )
    print(printable(inspection.to_json()) if json else inspection)


@app.command()
def predict(
    run: flags.RunPath,
    rows: Annotated[Path, Argument(metavar="FOLDER_OR_FILE", help="New test rows.", show_default=False)],
    out: Annotated[Path, Option(help="The submission file to write.", show_default=False)],
    cpus: flags.Cpus = None,
    trust: flags.Trust = False,
) -> None:
    """Predict new test rows, in the run's submission layout."""
    frame = medalist.load(run, cpus=cpus, trust=trust).predict(rows, out)
    print(f"{len(frame):,} rows written to {out}")


@app.command()
@flags.taking(flags.READING)
def check(
    submission: Annotated[Path, Argument(help="The file to upload.", show_default=False)],
    download: flags.Download,
    **options: Any,
) -> None:
    """Say whether the leaderboard would accept a submission."""
    if problems := medalist.check(submission, download, **flags.as_options(options)):
        raise medalist.InputError("\n  ".join([f"{submission} would be refused:", *problems]))
    print(f"{submission} is valid")


for command in (loop.report, loop.runs, loop.blend, loop.export, loop.replay):
    app.command()(command)


@app.command()
def models() -> None:
    """List the models, what each reads, and whether it is installed."""
    from medalist.registry import offered
    from medalist.training.family import Family

    rows = [("name", "reads", "installed", "")]
    alike: dict[tuple[str, str], list[Family]] = {}
    for family in offered(Family):
        alike.setdefault((family.name, family.module), []).append(family)
    for first, *others in alike.values():
        views = ", ".join(view for family in (first, *others) for view in family.views)
        rows.append((first.name, views, "yes" if first.installed else "no", first.about))
    loop.print_table(rows)


@app.command()
def demo(
    time: Annotated[str, Option(help="The deadline.")] = "20s",
    out: flags.Out = None,
    save: Annotated[Path | None, Option(metavar="FOLDER", help="Only write the demo's download there.")] = None,
) -> None:
    """Do the whole job on the breast cancer data that ships with scikit-learn."""
    from medalist.api.demo import grade_demo, write_demo

    if save:
        write_demo(save)
        print(f"download: {save}")
        return
    with tempfile.TemporaryDirectory(prefix="medalist-") as scratch:
        answers = write_demo(download := Path(scratch) / "demo")
        result = medalist.run(download, time=time, metric="auc", out=out, began=medalist.IMPORTED_AT)
    assert result.submission
    print(f"{result}\nheld-back test rows: auc {grade_demo(result.submission, answers):.5g}")
