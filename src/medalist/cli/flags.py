"""The options that several commands share."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from medalist.errors import InputError

Command = Callable[..., None]
Flags = dict[str, tuple[Any, str, str]]
"""By name: the value's type, its placeholder and the help."""

Download = Annotated[Path, Argument(help="The competition's folder or zip, or one labelled file.", show_default=False)]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.", show_default=False)]
Out = Annotated[Path | None, Option(help="The run folder; by default a new one under runs/.")]
Trust = Annotated[bool, Option("--trust", help="Run the estimators and functions stored in the run.")]
Cpus = Annotated[int | None, Option(help="Cores to use; by default all that this process may.")]
Pretrained = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME_OR_FOLDER]", help="Use a pretrained model, or this one; repeat for text, pictures and sound."
    ),
]
NoPretrained = Annotated[bool, Option("--no-pretrained", help="Use no pretrained model, and fetch nothing.")]

_FILE = str, "FILE", "The file in that role, where the guess is wrong."
READING: Flags = {
    "metric": (str, "NAME", "The leaderboard's metric, such as auc, rmsle or map@3. Guessed if absent."),
    "config": (Path, "FILE", "A medalist.toml; by default the download's own."),
    "target": (list[str], "COLUMN", "The column to predict; repeat for several."),
    "positive": (str, "CLASS", "Of two classes, the event: the one whose probability or F1 is wanted."),
    "id": (list[str], "COLUMN", "Identifies rows; repeat for several."),
    "ignore": (list[str], "COLUMN", "A column to leave out; repeat for several."),
    "column": (list[str], "NAME=KIND", "Set a column's kind."),
    "weight": (str, "COLUMN", "A column of sample weights."),
    "train": _FILE,
    "test": _FILE,
    "labels": _FILE,
    "sample": _FILE,
}
SPLITTING: Flags = {
    "seed": (int, "N", "Decides the folds and the models' chance; 0 by default."),
    "extra": (list[str], "FILE", "More labelled rows, to train on but never validate."),
    "folds": (str, "N|FILE", "The number of folds, or a team's fold file."),
    "validation": (str, "KIND", "stratified, kfold, group or time."),
    "group": (str, "COLUMN", "Keep rows that share this column's value in one fold."),
    "time_column": (str, "COLUMN", "Validate on the latest rows by this column."),
    "series": (list[str], "COLUMN", "Tells one series from another; repeat for several."),
    "frequency": (str, "STEP", "The step of the series, such as 15m, 1h, 1d, 1w or 1mo."),
    "horizon": (int, "N", "The steps that each fold forecasts."),
    "gap": (int, "N", "The steps between a fold's origin and its first forecast."),
    "rows_per_class": (int, "N", "Read at most this many rows from each class file."),
    "share": (float, "FRACTION", "The part of train to read, up to 1; by default what the time covers."),
}


def taking(flags: Flags) -> Callable[[Command], Command]:
    """Typer reads a command's signature, so there `flags` take the place of the `**options` that receive them."""
    shared = [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, Option(f"--{name.replace('_', '-')}", metavar=metavar, help=about)],
        )
        for name, (kind, metavar, about) in flags.items()
    ]

    def declare(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        command.__signature__ = Signature([*own, *shared])  # type: ignore[attr-defined]
        return command

    return declare


def as_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The shared flags as keyword arguments of the Python interface."""
    columns = dict(split_pair("--column", pair) for pair in flags["column"] or ())
    return {name: value for name, value in flags.items() if name != "column"} | {"columns": columns}


def as_wish(pretrained: list[str] | None, forbidden: bool) -> bool | list[str] | None:
    """With neither flag, medalist.toml decides."""
    if pretrained and forbidden:
        raise InputError("--pretrained and --no-pretrained contradict each other. Give one.")
    if not pretrained:
        return False if forbidden else None
    names = [name for each in pretrained for name in ([each] if Path(each).exists() else each.split(",")) if name]
    return names or True


def split_pair(option: str, pair: str) -> tuple[str, str]:
    name, equals, value = pair.rpartition("=")
    if not equals:
        raise InputError(f"{option}: {pair!r} has no '='. Write it as NAME=VALUE.")
    return name, value
