"""What the user says in place of a guess, from `medalist.toml` and from flags."""

import difflib
import os
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from medalist.competition.schema import Kind
from medalist.errors import InputError
from medalist.files.kinds import known_kinds

CONFIG_NAME = "medalist.toml"
_LISTS = {"target", "id", "ignore", "forbid_links", "extra", "series", "pretrained"}


class LinkOption(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    table: str
    columns: tuple[str, ...]
    to_table: str | None = None
    """The main table by default."""
    to_columns: tuple[str, ...] = ()
    """The same names as `columns` by default."""


class Options(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    train: str | None = None
    test: str | None = None
    sample: str | None = None
    labels: str | None = None
    extra: tuple[str, ...] = ()
    """Files of further labelled rows, which train and are never validated on."""
    target: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    metric: str | None = None
    positive: str | None = None
    """Of a target's two classes, the one that is the event."""
    weight: str | None = None
    ignore: tuple[str, ...] = ()
    columns: dict[str, Kind] = {}
    folds: Annotated[int, Meta(ge=2)] | str | None = None
    """A number, or the path of a fold file."""
    validation: Literal["stratified", "kfold", "group", "time"] | None = None
    group: str | None = None
    time_column: str | None = None
    series: tuple[str, ...] = ()
    """The columns that tell one series from another."""
    frequency: str | float | None = None
    horizon: Annotated[int, Meta(ge=1)] | None = None
    gap: Annotated[int, Meta(ge=0)] | None = None
    rows_per_class: Annotated[int, Meta(ge=1)] | None = None
    share: Annotated[float, Meta(gt=0, le=1)] | None = None
    """The part of train's rows that is read. By default, all that the time and memory cover."""
    links: tuple[LinkOption, ...] = ()
    forbid_links: tuple[str, ...] = ()
    """Each a side table's name, or `table.column` to forbid one key only."""
    day_first: bool | None = None
    decimal_comma: bool | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    train_only: bool = False
    pretrained: bool | tuple[str, ...] | None = None
    """False forbids pretrained models, True asks for them, and names or folders choose them."""
    settings: dict[str, dict[str, Any]] = {}
    views: dict[str, dict[str, Any]] = {}
    custom: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if unknown := set(self.columns.values()).difference(known_kinds()):
            raise ValueError(f"`columns` has the kind {min(unknown)!r}, which is none of {', '.join(known_kinds())}")


def load_options(source: Path | None, config: Path | None, flags: dict[str, Any]) -> Options:
    """The settings of `config`, or else of the download's own file, overlaid with the flags that were given."""
    if config is None and source and (source / CONFIG_NAME).is_file():
        config = source / CONFIG_NAME
    written = _checked(_read_toml(config), f"{config}: ") if config else {}
    written = with_paths(written, config.parent.joinpath) if config else written
    given = _checked({key: value for key, value in flags.items() if value not in (None, (), [], {})}, "Options: ")
    tables = {key: written.get(key, {}) | value for key, value in given.items() if isinstance(value, dict)}
    return msgspec.convert(written | given | tables, Options)


def with_paths(values: dict[str, Any], move: Callable[[Path], Path | str]) -> dict[str, Any]:
    """Options whose paths to files outside the download have been rewritten by `move`."""
    moved: dict[str, Any] = {"extra": [str(move(Path(path))) for path in values.get("extra", ())]}
    if isinstance(values.get("folds"), str):
        moved["folds"] = str(move(Path(values["folds"])))
    return values | moved


def _read_toml(config: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(config.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{config}: {error}. Give a readable TOML file, saved as UTF-8.") from error


def _checked(values: dict[str, Any], origin: str) -> dict[str, Any]:
    checked: dict[str, Any] = {}
    for spelt, value in values.items():
        key = spelt.replace("-", "_")
        if key not in Options.__struct_fields__:
            nearest = difflib.get_close_matches(key, Options.__struct_fields__) or Options.__struct_fields__
            raise InputError(f"{origin}there is no option {spelt!r}. Use one of: {', '.join(nearest)}.")
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if key in {"extra", "pretrained"} and isinstance(value, list | tuple):
            value = [os.fspath(path) if isinstance(path, os.PathLike) else path for path in value]
        if key == "folds" and isinstance(value, str) and value.removeprefix("-").isdecimal():
            value = int(value)
        if key == "links" and isinstance(value, list | tuple):
            value = [_listed(link, {"columns", "to_columns"}) if isinstance(link, dict) else link for link in value]
        if key == "pretrained" and value == "":
            value = True
        checked[key] = value
    checked = _listed(checked, _LISTS)
    try:
        msgspec.convert(checked, Options)
    except msgspec.ValidationError as error:
        raise InputError(f"{origin}{str(error).replace('`$.', '`')}. Correct that option.") from error
    return checked


def _listed(values: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {key: [value] if key in keys and isinstance(value, str) else value for key, value in values.items()}
