"""The commands that work on finished runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import medalist
from medalist.cli import flags
from medalist.terminal import printable


def report(run: flags.RunPath) -> None:
    """Write a run's report.html again."""
    print(medalist.load(run).write_report())


def runs(
    folders: Annotated[list[Path] | None, Argument(help="Runs, or folders of runs; runs/ by default.")] = None,
    leaderboard: Annotated[
        list[str] | None, Option(metavar="RUN=SCORE", help="Record a run's leaderboard score first.")
    ] = None,
) -> None:
    """Compare runs, and show how well cv tracks the leaderboard."""
    from medalist.api.loop import tracking

    for path, score in (flags.split_pair("--leaderboard", pair) for pair in leaderboard or []):
        try:
            value = float(score)
        except ValueError as error:
            raise medalist.InputError(f"--leaderboard: {score!r} is not a number. Write it as RUN=0.812.") from error
        medalist.load(path).record_leaderboard(value)
    table = medalist.runs(folders) if folders else medalist.runs()
    cells = [
        ["" if cell is None else f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in row]
        for row in table.rows()
    ]
    print_table([table.columns, *cells])
    for line in tracking(table):
        print(printable(line))


def blend(
    folders: Annotated[list[Path], Argument(metavar="RUN RUN ...", help="Runs, or folders of exported predictions.")],
    out: flags.Out = None,
) -> None:
    """Blend runs and teammates' predictions that share their folds."""
    print(medalist.blend(folders, out=out))


def export(
    run: flags.RunPath, out: Annotated[Path, Option(help="The folder to write to.", show_default=False)]
) -> None:
    """Write the folds, the out-of-fold and test predictions, and the feature table as Parquet."""
    print(*medalist.load(run).export(out), sep="\n")


def replay(
    run: flags.RunPath,
    download: Annotated[Path | None, Argument(help="The download, if it has moved since the run.")] = None,
    out: flags.Out = None,
    trust: flags.Trust = False,
) -> None:
    """Train a run's recorded plan again, with no clock, to the same submission."""
    again, original = medalist.replay(run, download, out=out, trust=trust), medalist.load(run).submission
    print(again)
    if again.submission and original:
        if again.submission.read_bytes() != original.read_bytes():
            raise medalist.MedalistError(
                f"It differs from {original}: the machine, a library or that file has changed."
            )
        print(f"identical to {original}")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
