"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from medalist.errors import InputError

Download = Annotated[Path, Argument(help="The competition's folder or zip, or one labelled file.", show_default=False)]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.", show_default=False)]
Out = Annotated[Path | None, Option(help="The run folder; by default a new one under runs/.")]
Trust = Annotated[bool, Option("--trust", help="Run the estimators and functions stored in the run.")]
Config = Annotated[Path | None, Option(help="A medalist.toml; by default the download's own.")]
Metric = Annotated[str | None, Option(help="The leaderboard's metric, such as auc, rmsle or map@3. Guessed if absent.")]
Target = Annotated[list[str] | None, Option(metavar="COLUMN", help="The column to predict; repeat for several.")]
Id = Annotated[list[str] | None, Option("--id", metavar="COLUMN", help="Identifies rows; repeat for several.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out; repeat for several.")]
ColumnKinds = Annotated[list[str] | None, Option("--column", metavar="NAME=KIND", help="Set a column's kind.")]
Weight = Annotated[str | None, Option(help="A column of sample weights.")]
File = Annotated[str | None, Option(metavar="FILE", help="The file in that role, where the guess is wrong.")]
Extra = Annotated[list[str] | None, Option(metavar="FILE", help="More labelled rows, to train on but never validate.")]
Folds = Annotated[str | None, Option(metavar="N|FILE", help="The number of folds, or a team's fold file.")]
Validation = Annotated[str | None, Option(metavar="KIND", help="stratified, kfold, group or time.")]
Group = Annotated[str | None, Option(help="Keep rows that share this column's value in one fold.")]
TimeColumn = Annotated[str | None, Option(help="Validate on the latest rows by this column.")]
RowsPerClass = Annotated[int | None, Option(help="Read at most this many rows from each class file.")]
Share = Annotated[float | None, Option(help="The part of train to read, up to 1; by default what the time covers.")]
Seed = Annotated[int | None, Option(help="Decides the folds and the models' chance; 0 by default.")]
Cpus = Annotated[int | None, Option(help="Cores to use; by default all that this process may.")]


def as_options(flags: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments as the keyword arguments of the Python interface."""
    options = {name: value for name, value in flags.items() if value not in (None, [], ()) and value is not False}
    if "columns" in options:
        options["columns"] = dict(split_pair("--column", pair) for pair in options["columns"])
    return options


def split_pair(option: str, pair: str) -> tuple[str, str]:
    name, equals, value = pair.rpartition("=")
    if not equals:
        raise InputError(f"{option}: {pair!r} has no '='. Write it as NAME=VALUE.")
    return name, value
