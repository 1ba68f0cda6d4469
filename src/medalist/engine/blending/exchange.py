"""Folds, predictions and features as tables for teammates, and teammates' tables as predictions."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from medalist import storage
from medalist.competition.submission.layout import id_key
from medalist.engine.folder.reading import Reading
from medalist.engine.folder.record import Problem
from medalist.engine.folder.store import RunFolder
from medalist.errors import InputError
from medalist.features.table import FeatureTable
from medalist.files.download import list_download
from medalist.files.names import distinct_names, listing
from medalist.files.tables import Table, read_table
from medalist.metrics.task import head_slices


class Predictions(NamedTuple):
    """One blend's, in the units in which they were learned."""

    name: str
    rows: np.ndarray
    out_of_fold: np.ndarray
    test: np.ndarray


def refuse_regions(folder: RunFolder) -> None:
    if form := folder.load_reading().schema.regions:
        raise InputError(
            f"{folder.path} answers with a {form.kind} for each row, which `export` and `blend` cannot hold. "
            "To add models to its blend, repeat its `run` command with more --time."
        )


def export_tables(folder: RunFolder) -> dict[str, pl.DataFrame]:
    refuse_regions(folder)
    problem, ensemble, reading = folder.load_problem(), folder.load_ensemble(), folder.load_reading()
    ids = reading.train_ids
    folds = ids.with_columns(fold=problem.folds.fold)
    test_rows = pl.DataFrame({"row": np.arange(problem.test_count)})
    if (test_ids := _test_ids(reading, problem)) is not None:
        test_rows = test_rows.hstack(test_ids.drop("row", *_column_names(problem), strict=False))
    tables = {
        "folds": folds.drop_nulls(),
        "oof": folds[ensemble.rows].hstack(_as_columns(ensemble.nested, problem)),
        "test": test_rows.hstack(_as_columns(np.asarray(ensemble.test), problem)),
    }
    if folder.cached("table").exists():
        table = storage.load(folder.cached("table"), FeatureTable)
        numbers, keys = table.numbers_outside(()), table.keys_outside(())
        names = [*(table.number_origins[at].name for at in numbers), *(table.key_origins[at].name for at in keys)]
        values = [np.arange(len(table.numbers)) >= len(ids), *table.numbers.T[numbers], *table.codes.T[keys]]
        tables["features"] = pl.DataFrame(
            dict(zip(distinct_names(["is_test", *names]), values, strict=True)), nan_to_null=True
        )
    return tables


def run_predictions(folder: RunFolder, like: RunFolder) -> Predictions:
    problem, reference = folder.load_problem(), like.load_problem()
    theirs, ours = folder.load_reading(), like.load_reading()
    if not (
        (problem.task, problem.test_count) == (reference.task, reference.test_count)
        and np.array_equal(problem.targets, reference.targets, equal_nan=True)
        and theirs.train_ids.equals(ours.train_ids)
        and theirs.sheet.ids.equals(ours.sheet.ids)
        and np.array_equal(theirs.sheet.rows, ours.sheet.rows)
    ):
        raise InputError(f"{folder.path} and {like.path} differ in their data, task or metric, so they cannot blend.")
    if not np.array_equal(problem.folds.fold, reference.folds.fold):
        raise _different_folds(folder.path, like)
    ensemble = folder.load_ensemble()
    if not ensemble.members:
        raise InputError(f"{folder.path} has no trained model. Repeat its `run` command to finish it.")
    # Two test files may hold the sample's rows in different orders.
    test = np.array(ensemble.test)
    test[ours.sheet.test_rows] = np.asarray(ensemble.test)[theirs.sheet.test_rows]
    return Predictions(folder.path.name, ensemble.rows, ensemble.nested, test)


def file_predictions(path: Path, like: RunFolder, scratch: Path) -> Predictions:
    """From a folder with an `oof` and a `test` table laid out as `export_tables` lays them out."""
    problem, reading = like.load_problem(), like.load_reading()
    ids = reading.train_ids
    files = {file.name.stem.lower(): file for file in list_download(path, scratch).tables}
    if not {"oof", "test"} <= set(files):
        raise InputError(f"{path} is neither a run folder nor one with `oof` and `test` tables. See `medalist export`.")
    names = _column_names(problem)
    out_of_fold, test = (
        _with_columns(read_table(files[stem].path, str(path / files[stem].name)), wanted)
        for stem, wanted in (("oof", [*ids.columns, "fold", *names]), ("test", names))
    )
    order = out_of_fold.frame.select(ids.columns).cast(pl.String)
    matched = order.join(ids.with_row_index("training row"), on=ids.columns, how="left", maintain_order="left")
    rows = matched["training row"]
    if len(rows) != len(order) or rows.has_nulls() or rows.is_duplicated().any():
        raise InputError(f"{out_of_fold.label}: each row must have the {listing(ids.columns)} of one training row.")
    if not np.array_equal(_numbers(out_of_fold, ["fold"])[:, 0], problem.folds.fold[rows.to_numpy()]):
        raise _different_folds(path, like)
    learned = [_as_learned(table, names, problem) for table in (out_of_fold, test)]
    places = _test_places(test, reading, problem)
    return Predictions(path.resolve().name, rows.to_numpy(), learned[0], learned[1][places])


def _test_ids(reading: Reading, problem: Problem) -> pl.DataFrame | None:
    """The submission's id of each test row, in the test file's order. None unless each row has one of its own."""
    sheet = reading.sheet
    if (
        not sheet.ids.width
        or not len(sheet) == len(sheet.rows) == problem.test_count
        or sheet.ids.is_duplicated().any()
    ):
        return None
    return sheet.ids[sheet.rows[sheet.test_rows.argsort()]]


def _test_places(table: Table, reading: Reading, problem: Problem) -> np.ndarray:
    """For each test row, the row of a teammate's table that has its id, or else its `row`. Order never counts."""
    keys = [pl.DataFrame({"row": np.arange(problem.test_count)})]
    if (ids := _test_ids(reading, problem)) is not None:
        # The test file may call the id otherwise than the sample does.
        sources = {column.name: column.sources[0] for column in reading.layout.ids if len(column.sources) == 1}
        keys = [ids, ids.rename(sources), *keys]
    for wanted in keys:
        if set(wanted.columns) <= set((named := table.named_like(wanted.columns)).columns):
            offered = named.frame.select(id_key(pl.col(wanted.columns))).with_row_index("their row")
            places = wanted.select(id_key(pl.all())).join(offered, wanted.columns, "left", maintain_order="left")
            if places["their row"].has_nulls() or not len(places) == len(offered) == problem.test_count:
                raise InputError(
                    f"{table.label}: must have one row for the {listing(wanted.columns)} of each of the "
                    f"{problem.test_count:,} test rows. Check that it predicts this competition's test file."
                )
            return places["their row"].to_numpy()
    raise InputError(
        f"{table.label}: has nothing that says which test row each prediction is for. "
        f"Add the column {listing(keys[0].columns)}, as `medalist export` writes it."
    )


def _column_names(problem: Problem) -> list[str]:
    """A number goes by its target's name, as does the second of two classes; more classes by `target=class`."""
    names = [
        name
        for head in problem.task.heads
        for name in ([f"{head.name}={label}" for label in head.classes] if head.class_count > 2 else [head.name])
    ]
    return [f"predicted {name}" if name.lower() in {"fold", "row"} else name for name in names]


def _as_columns(predictions: np.ndarray, problem: Problem) -> pl.DataFrame:
    counts = problem.task.class_counts
    blocks = [
        problem.space.original(predictions[:, columns][:, int(count == 2) :].astype(np.float64), head)
        for head, (count, columns) in enumerate(zip(counts, head_slices(counts), strict=True))
    ]
    return pl.DataFrame(np.hstack(blocks), schema=_column_names(problem), orient="row")


def _as_learned(table: Table, names: list[str], problem: Problem) -> np.ndarray:
    values, counts = _numbers(table, names), problem.task.class_counts
    if not any(counts):
        floors = [-np.inf if shift is None else 1e-9 - shift for shift in problem.space.shifts]
        return problem.space.learned(np.maximum(values, floors)).astype(np.float32)
    if values.min() < 0 or values.max() > 1 + 1e-6:
        raise InputError(f"{table.label}: its predictions must be probabilities, from 0 to 1.")
    blocks = [values[:, columns] for columns in head_slices([count * (count > 2) for count in counts])]
    return np.hstack(
        [np.hstack([1 - block, block]) if block.shape[1] == 1 else block for block in blocks], dtype=np.float32
    )


def _with_columns(table: Table, names: list[str]) -> Table:
    table = table.named_like(names)
    if missing := [name for name in names if name not in table.columns]:
        raise InputError(f"{table.label}: lacks the columns {listing(missing)}. Lay it out as `medalist export` does.")
    return table


def _numbers(table: Table, names: list[str]) -> np.ndarray:
    numbers = np.column_stack([table.frame[name].cast(pl.Float64, strict=False).to_numpy() for name in names])
    if len(wrong := np.argwhere(~np.isfinite(numbers))):
        raise InputError(f"{table.label}, row {wrong[0, 0] + 1}: {names[wrong[0, 1]]!r} is not a number. Correct it.")
    return numbers


def _different_folds(path: Path, like: RunFolder) -> InputError:
    return InputError(
        f"{path} was validated on other folds than {like.path}, so a blend of them could not be scored honestly. "
        "Share one fold file: `medalist export` writes it and `--folds` reads it."
    )
