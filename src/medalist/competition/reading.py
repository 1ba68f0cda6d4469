"""From a download to a `Competition`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from medalist.competition.columns.rows import read_rows
from medalist.competition.links.sides import gather_sides
from medalist.competition.options import Options
from medalist.competition.roles.contents import read_contents
from medalist.competition.roles.stubs import is_stub
from medalist.competition.roles.usage import side_decisions, unused_share_decisions
from medalist.competition.schema import Column, Kind, Rows, Schema
from medalist.competition.share.choice import Share
from medalist.competition.share.rest import Rest
from medalist.competition.share.streamable import find_rest
from medalist.competition.submission.layout import Layout, find_layout
from medalist.competition.submission.sheet import Sheet, own_sheet, sample_sheet
from medalist.competition.targets.regions import Sources, region_task, targets_and_kind
from medalist.competition.targets.task import Labelled, read_task
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.blanks import blank_columns, is_blank, withheld_columns
from medalist.files.expressions import applied
from medalist.files.kinds import kind_of_file
from medalist.files.names import find_name, listing
from medalist.files.tables import Table
from medalist.metrics.regions import Regions
from medalist.metrics.task import Task
from medalist.registry import imported

_STUB_REASON = "a handful, or a few copies of training rows"


@dataclass(frozen=True)
class Competition:
    schema: Schema
    rows: Rows
    """The training rows, then the test rows."""
    train_count: int
    task: Task
    targets: np.ndarray
    """(train_count, heads): the number in its own units, or the class's index."""
    weight: np.ndarray
    target_names: tuple[str, ...]
    train_ids: pl.DataFrame
    """The id columns as text, or else `row`, counted from 0 in the file."""
    kept: np.ndarray
    """For each row that was read of the training file, whether it is among the training rows."""
    share: Share
    train_extras: pl.DataFrame
    """The text of the training rows' columns that are not features."""
    layout: Layout
    sheet: Sheet
    stored_sides: dict[str, pl.DataFrame]
    """The linked tables as `read_new_rows` wants them."""
    decisions: list[Decision]
    inputs: list[Path]
    test_is_stub: bool = False
    """Test is a few rows that only show the format, so it says nothing of the rows that will be scored."""
    regions: Regions | None = None
    """Where the answers are regions of the rows. `targets` then say how much of its row each covers."""
    rest: Rest | None = None
    """Where networks can stream the rows that the share lacks."""

    @property
    def has_real_test(self) -> bool:
        """Whether the test rows may be taken as evidence: for folds, shift, leaks or pseudo-labels."""
        return bool(self.test_count) and not self.test_is_stub

    @property
    def test_count(self) -> int:
        return len(self.rows.main) - self.train_count

    def column_kinds(self) -> dict[str, Kind]:
        return {name: column.kind for name, column in self.named_columns().items()}

    def named_columns(self) -> dict[str, Column]:
        """Every column of the main table, under its name in the file."""
        return {
            name: column
            for column in self.schema.columns
            for name in (column.shape and column.sources) or [column.name]
        }


def read_competition(
    source: Path | Mapping[str, Any], options: Options, scratch: Path, allowance: float = math.inf
) -> Competition:
    """Read a folder, an archive, one labelled file, or frames by table name. Archives are unpacked into `scratch`.

    Where the tables cost more than `allowance` (see `Extent.cost`), a share of train is read.
    """
    contents = read_contents(source, options, scratch, allowance)
    train, test, sample = contents.train, contents.test, contents.sample
    if contents.arranged and not (sample or options.id):
        options = replace(options, id=(contents.arranged.key,))
    targets, kind = targets_and_kind(train, test, sample, contents.arranged, options)
    labelled = region_task(kind, train, targets, options) if kind else read_task(train, sample, targets, options)
    layout = find_layout(train, test, sample, targets, labelled.task, options)
    if test is None:
        sheet = own_sheet(layout, Table(train.name, train.label, train.frame.clear()))
    else:
        sheet = sample_sheet(layout, test, sample) if sample else own_sheet(layout, test)
    if contents.unstacked:
        layout = replace(layout, stacking=contents.unstacked.stacking)
        sheet = replace(sheet, stacked_rows=contents.unstacked.rows)
    layout = replace(layout, spread=contents.spread)
    stub = test is not None and not contents.reshaping.asking and is_stub(train, test, layout.id_sources, targets.names)
    weight_name = options.weight and find_name(options.weight, train.columns, "--weight", train.label)
    unused = _unused_columns(train, test, targets.names, weight_name, stub)
    if gathering := contents.reshaping.gathering:
        unused |= dict.fromkeys(gathering.counters, "numbers or times the readings")
    if contents.test_mark and contents.test_mark.column:
        unused[contents.test_mark.column] = "marks the test rows"
    features = [name for name in train.columns if name not in targets.names and name not in unused]
    sides = gather_sides(contents.others, train.name, features, targets.names, options, contents.share)
    schema, rows, notes = read_rows(contents, features, unused, sides, layout, options, stub)

    own, marked = rows.main[: len(train.frame)], None
    if kind:
        marked = imported(kind.cells).read(Sources(train, targets.names, schema, own, contents.attachments))
        schema = replace(schema, regions=marked.form)
        labelled = Labelled(labelled.task, marked.shares, marked.decisions + labelled.decisions)
    kept, left_out = _kept_rows(labelled.targets, own, schema, train.label, options, marked.left_out if marked else {})
    main = rows.main
    if not kept.all():
        main = main.filter(np.pad(kept, (0, len(main) - len(kept)), constant_values=True))
    id_names = [name for name in layout.id_sources if name in train.columns]
    if asking := contents.reshaping.asking:
        id_names = asking.names
    ids = pl.DataFrame([train.as_written(name) for name in id_names] or [_row_numbers(len(kept), contents.share)])
    ignored = [name for name in schema.names("ignored") if name in train.columns]
    linked = dict.fromkeys(link.table for link in schema.links)
    inputs = contents.inputs + [file.origin for name in linked for each in sides.sources[name] for file in each.files]
    if schema.attached:
        kinds = {column.kind for column in schema.columns}
        files = [file for file in contents.attachments if kind_of_file(file.name.name) in kinds]
        inputs += [file.origin.parent if file.origin == file.path else file.origin for file in files]
    weight = _weights(train, weight_name, kept)
    rest, streaming = find_rest(contents.share, train, schema, main, targets.names, weight_name, weight)
    origin = "as the sample has it" if sample and test else "there is no sample submission"
    decisions = [
        *unused_share_decisions(contents, schema, sides),
        *contents.decisions,
        *streaming,
        *[Decision("test rows", "a stub, with no say in the folds, kinds or links", _STUB_REASON)] * stub,
        targets.decision,
        Decision("id", listing(layout.id_sources) or "the rows' order", "as told" if options.id else origin),
        *labelled.decisions,
        Decision("submission", layout.describe(), origin),
        *left_out,
        *side_decisions(schema.links, sides),
        *notes,
    ]
    return Competition(
        schema=schema,
        rows=Rows(main, rows.sides),
        train_count=int(kept.sum()),
        task=labelled.task,
        targets=labelled.targets[kept],
        weight=weight,
        target_names=targets.names,
        train_ids=ids.filter(kept),
        kept=kept,
        share=contents.share._replace(counted=(), source=None),
        train_extras=pl.DataFrame([train.text(name).filter(kept) for name in ignored]),
        layout=layout,
        sheet=sheet,
        stored_sides={name: sides.for_new_rows(name) for name in linked},
        decisions=decisions,
        inputs=list(dict.fromkeys(inputs)),
        test_is_stub=stub,
        regions=marked.regions.filtered(kept) if marked else None,
        rest=rest,
    )


def _row_numbers(count: int, share: Share) -> pl.Series:
    return pl.int_range(count, eager=True).cast(pl.String).alias("row" if share.fraction == 1 else "row read")


def _unused_columns(
    train: Table, test: Table | None, targets: tuple[str, ...], weight: str | None, stub: bool
) -> dict[str, str]:
    """Train's columns that cannot be features, with the reasons."""
    unused = {}
    if test:
        given = set(test.columns)
        unused = {name: "test lacks it" for name in train.columns if name not in given}
        # In a handful of rows a column may be blank by chance, and so it may in copies of training rows.
        for name in blank_columns(test.frame) if len(test.frame) >= 20 else ():
            if name in train.frame and not (stub and applied(is_blank, train.frame[name]).sum() >= len(test.frame)):
                unused[name] = "blank in every test row"
        unused |= dict.fromkeys(withheld_columns(train.frame, test.frame), "a placeholder in every test row")
    if weight:
        unused[weight] = "the rows' weights"
    return {name: reason for name, reason in unused.items() if name not in targets}


def _kept_rows(
    targets: np.ndarray, rows: pl.DataFrame, schema: Schema, label: str, options: Options, faults: dict[str, np.ndarray]
) -> tuple[np.ndarray, list[Decision]]:
    kept = np.isfinite(targets).any(1)
    reasons = {"the target is blank or infinite": ~kept}
    for reason, faulty in faults.items():
        reasons[reason], kept = kept & faulty, kept & ~faulty
    # A row that has other columns to learn from stays, as such a test row would.
    if schema.attached and len(schema.names("id", "ignored")) + len(schema.attached) == len(schema.columns):
        missing = rows.select(pl.all_horizontal(pl.col(schema.attached).is_null())).to_series().to_numpy()
        reasons[f"the {schema.attached[0]} file is missing"], kept = kept & missing, kept & ~missing
    if options.rows_per_class:
        classes = pl.DataFrame({"label": np.where(kept, targets[:, 0], np.nan)})
        early = classes.select(pl.int_range(pl.len()).over("label") < options.rows_per_class).to_series().to_numpy()
        reasons["past --rows-per-class"], kept = kept & ~early, kept & early
    if kept.sum() < 2:
        raise InputError(f"{label}: fewer than two rows have a usable target. Check the file and --target.")
    return kept, [
        Decision("rows left out", f"{dropped.sum():,} of {label}", f"{reason}, first in row {dropped.argmax() + 1}")
        for reason, dropped in reasons.items()
        if dropped.any()
    ]


def _weights(train: Table, name: str | None, kept: np.ndarray) -> np.ndarray:
    sampling = np.ones(len(kept)) if train.stands_for is None else train.stands_for * train.share
    if not name:
        return sampling[kept]
    weight = train.frame[name].cast(pl.Float64, strict=False).to_numpy()
    wrong = kept & ~(np.isfinite(weight) & (weight >= 0))
    if wrong.any() or not weight[kept].any():
        row = int(wrong.argmax())
        raise InputError(
            f"{train.label}, row {row + 1}: the weight in {name!r} is {train.frame[name][row]!r}. "
            "Give every row a weight of 0 or more, and some row more than 0."
        )
    return (weight * sampling)[kept]
