"""The submission's rows, and answers written as its layout spells them."""

import io

import numpy as np
import polars as pl
from msgspec import Struct

from medalist.competition.reshaping.wide_sample import widened
from medalist.competition.submission.layout import AnswerColumn, Layout, id_key
from medalist.competition.submission.stacking import StackedRows, stacked
from medalist.errors import InputError
from medalist.files.formats import EXCEL_SUFFIXES, JSON_SUFFIXES, PARQUET_SUFFIXES
from medalist.files.numbers import as_key
from medalist.files.tables import Table
from medalist.metrics.scores import best_columns
from medalist.metrics.task import Answers, Task, head_slices


class Sheet(Struct, frozen=True):
    """The submission's rows in order. Row `rows[i]` answers for test row `test_rows[i]`, and `rows` is sorted."""

    ids: pl.DataFrame
    """As text. It has no columns where order alone identifies the rows."""
    rows: np.ndarray
    test_rows: np.ndarray
    stacked_rows: StackedRows | None = None
    """The sample's own rows, where it has one for each answer."""

    def __len__(self) -> int:
        return int(self.rows[-1]) + 1 if len(self.rows) else 0

    def part(self, rows: slice) -> Sheet:
        inside = slice(*np.searchsorted(self.rows, [rows.start, rows.stop]))
        return Sheet(self.ids[rows], self.rows[inside] - rows.start, self.test_rows[inside])

    @property
    def first_test_rows(self) -> np.ndarray:
        """For each row, the first of the test rows that it answers for."""
        return self.test_rows[np.searchsorted(self.rows, np.arange(len(self)))]

    def pool(self, predictions: np.ndarray) -> np.ndarray:
        """From test rows to the submission's: the mean, where a row stands for several."""
        taken = predictions[self.test_rows]
        if len(self) == len(self.rows):
            return taken
        sizes = np.bincount(self.rows)
        return (np.add.reduceat(taken, np.cumsum(sizes) - sizes, axis=0, dtype=np.float64).T / sizes).T


def own_sheet(layout: Layout, test: Table) -> Sheet:
    """The rows of `test` in their own order."""
    ids = pl.DataFrame([column.cells(test, as_written=True) for column in layout.ids])
    order = np.arange(len(test.frame))
    if not layout.grouped:
        return Sheet(ids, order, order)
    groups = ids.unique(maintain_order=True)
    return _matched(groups, groups, ids)


def sample_sheet(layout: Layout, test: Table, sample: Table) -> Sheet:
    """The sample's rows, each matched to the test rows that have its id."""
    names = [column.name for column in layout.ids]
    written = pl.DataFrame([sample.as_written(name) for name in names])
    wanted = pl.DataFrame([sample.text(name) for name in names])
    offered = pl.DataFrame([column.cells(test) for column in layout.ids])
    same_size = len(sample.frame) == len(test.frame)
    if same_size and wanted.equals(offered):
        order = np.arange(len(test.frame))
        return Sheet(written, order, order)
    if not names:
        raise InputError(
            f"{sample.label}: has {len(sample.frame):,} rows for the {len(test.frame):,} of {test.label}, and no ids. "
            "Check that the files belong together."
        )
    for respelt in (as_key(pl.all()), id_key(pl.all())):
        sheet = _matched(written, wanted.select(respelt), offered.select(respelt))
        unmatched = np.setdiff1d(np.arange(len(wanted)), sheet.rows)
        if not len(unmatched):
            return sheet
    row = int(unmatched[0])
    raise InputError(
        f"{sample.label}, row {row + 1}: no row of {test.label} has the id {', '.join(map(str, written.row(row)))} "
        f"({len(unmatched):,} such rows). Check that the files belong together and are whole."
    )


def _matched(written: pl.DataFrame, wanted: pl.DataFrame, offered: pl.DataFrame) -> Sheet:
    key = [f"key {position}" for position in range(wanted.width)]
    left, right = (frame.rename(dict(zip(frame.columns, key, strict=True))) for frame in (wanted, offered))
    pairs = left.with_row_index("row").join(right.with_row_index("test"), on=key, nulls_equal=True).sort("row", "test")
    return Sheet(written, pairs["row"].to_numpy().astype(np.int64), pairs["test"].to_numpy().astype(np.int64))


def submission_frame(layout: Layout, sheet: Sheet, task: Task, answers: Answers) -> pl.DataFrame:
    return as_submitted(layout, sheet, answer_frame(layout, sheet, task, answers))


def cell_frame(layout: Layout, sheet: Sheet, cells: list[pl.Series]) -> pl.DataFrame:
    """The submission, from each head's answers for the test rows, already spelt."""
    columns = {column.name: cells[column.head].gather(sheet.first_test_rows) for column in layout.answers}
    return as_submitted(layout, sheet, _with_ids(layout, sheet, columns))


def as_submitted(layout: Layout, sheet: Sheet, frame: pl.DataFrame) -> pl.DataFrame:
    """From the `answer_frame` of the whole sheet."""
    if layout.spread:
        return widened(frame, layout.spread)
    return stacked(frame, layout.stacking, sheet.stacked_rows) if layout.stacking else frame


def answer_frame(layout: Layout, sheet: Sheet, task: Task, answers: Answers) -> pl.DataFrame:
    """A column for each answer. Ids and labels as text; numbers and probabilities as Float64."""
    blocks = [np.asarray(answers.values[:, columns], np.float64) for columns in head_slices(task.class_counts)]
    wants_probabilities = any(column.writes == "probability" for column in layout.answers)
    # A class of train that the sample has no column for gives its share to the others.
    asked = [column.class_index for column in layout.answers] if len(layout.answers) > len(task.heads) else slice(None)
    for index, head in enumerate(task.heads):
        if head.ordinal:
            blocks[index] = -np.abs(blocks[index] - np.arange(len(head.classes)))
            if wants_probabilities:
                blocks[index] = np.eye(len(head.classes))[answers.choices[:, index]]
        elif head.classes:
            block = blocks[index].clip(1e-300, None)
            blocks[index] = np.minimum(block / block[:, asked].sum(1, keepdims=True), 1)
    columns = {column.name: _answer_cells(column, task, blocks, answers.choices) for column in layout.answers}
    return _with_ids(layout, sheet, columns)


def _with_ids(layout: Layout, sheet: Sheet, answers: dict[str, pl.Series]) -> pl.DataFrame:
    columns = answers | sheet.ids.to_dict()
    return pl.DataFrame([columns[name].alias(name) for name in layout.header])


def _answer_cells(column: AnswerColumn, task: Task, blocks: list[np.ndarray], choices: np.ndarray) -> pl.Series:
    if column.writes == "number":
        return pl.Series(blocks[column.head][:, 0])
    if column.writes == "probability":
        return pl.Series(blocks[column.head][:, column.class_index])
    if column.writes == "label":
        return pl.Series(column.labels).gather(choices[:, column.head].astype(np.int64))
    labels = np.array(column.labels or [head.name for head in task.heads], dtype=object)
    if column.writes == "label set":
        return pl.Series([" ".join(labels[row > 0]) for row in choices], dtype=pl.String)
    scores = np.column_stack([block[:, 1] for block in blocks]) if task.label_set else blocks[column.head]
    best = best_columns(scores, column.top)
    return pl.Series([" ".join(row) for row in labels[best]], dtype=pl.String)


def submission_bytes(layout: Layout, frame: pl.DataFrame) -> bytes:
    form, buffer = layout.format, io.BytesIO()
    if form.suffix in PARQUET_SUFFIXES | JSON_SUFFIXES | EXCEL_SUFFIXES:
        frame = frame.with_columns(_as_numbers(frame[name]) for name in form.number_columns if name in frame.columns)
        frame = frame.with_columns(_as_booleans(frame[name]) for name in form.boolean_columns if name in frame.columns)
    if form.suffix in PARQUET_SUFFIXES:
        frame.write_parquet(buffer)
    elif form.suffix in JSON_SUFFIXES:
        (frame.write_json if form.json_array else frame.write_ndjson)(buffer)
    elif form.suffix in EXCEL_SUFFIXES:
        _write_excel(frame, form.header, buffer)
    else:
        frame.write_csv(
            buffer, separator=form.separator, include_header=form.header, decimal_comma=layout.decimal_comma
        )
    return buffer.getvalue()


def _as_numbers(cells: pl.Series) -> pl.Series:
    """Text as the numbers that the sample stores, unless that would change it."""
    for dtype in (pl.Int64, pl.Float64) if cells.dtype == pl.String else ():
        numbers = cells.cast(dtype, strict=False)
        if numbers.cast(pl.String).equals(cells):
            return numbers
    return cells


def _as_booleans(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String and (words := cells.str.to_lowercase()).is_in(["true", "false", "1", "0"]).all():
        return words.is_in(["true", "1"])
    return cells


def _write_excel(frame: pl.DataFrame, header: bool, buffer: io.BytesIO) -> None:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    with Workbook(buffer, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        for position, row in enumerate([tuple(frame.columns)] * header + frame.rows()):
            sheet.write_row(position, 0, row)
