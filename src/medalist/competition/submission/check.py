"""Whether a leaderboard would accept a submission, whichever plausible metric it uses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.reading import Competition
from medalist.competition.submission.layout import AnswerColumn, Layout
from medalist.competition.submission.sheet import Sheet
from medalist.competition.targets.labels import in_natural_order
from medalist.errors import InputError
from medalist.files.names import listing
from medalist.files.numbers import as_key, as_number
from medalist.files.tables import read_table
from medalist.metrics.regions import find_kind
from medalist.registry import imported

_SUM_TOLERANCE = 1e-3
_SHOWN_CHARACTERS = 200


def check_submission(submission: Path, competition: Competition) -> list[str]:
    """The problems found. None means that the file would be accepted."""
    competition = _side_by_side(competition)
    layout, sheet = competition.layout, competition.sheet
    if not submission.is_file():
        raise InputError(f"{submission}: there is no such file. Give the submission's path first, then the folder.")
    if not competition.test_count:
        raise InputError(f"{submission}: the download has no test rows to check it against. Name them with --test.")
    try:
        table = read_table(submission, submission.name, header=layout.format.header)
    except InputError as error:
        return [str(error)]
    frame = table.frame.cast(pl.String)
    if frame.width > 1 and table.format.separator != layout.format.separator:
        return [f"Cells are separated by {table.format.separator!r}; the sample's are by {layout.format.separator!r}."]
    answers = _expected_answers(frame.columns, competition)
    if answers is None:
        return [f"The columns are {listing(frame.columns)}; they must be {listing(_header(layout))}."]
    order = sheet.stacked_rows
    if len(frame) != (count := len(order.rows) if order else len(sheet)):
        return [f"There are {len(frame):,} rows; there must be {count:,}."]
    problems = []
    for wanted in order.ids if order else sheet.ids:
        cells = frame[wanted.name]
        if (wrong := cells.ne_missing(wanted)).any():
            row = wrong.arg_true()[0]
            hint = " The ids are right, but not in the sample's order." * cells.sort().equals(wanted.sort())
            problems.append(f"Row {row + 1}: {wanted.name} is {cells[row]!r}; it must be {wanted[row]!r}.{hint}")
    totals = np.zeros(len(sheet))
    for column in answers:
        places, own = _cells_of(column, frame, competition)
        rows = order.rows[places] if order else places
        wrong, wanted_text = _refused(column, own, rows, competition)
        if wrong.any():
            row = wrong.arg_true()[0]
            cell = (own[column.name][row] or "")[:_SHOWN_CHARACTERS]
            problems.append(
                f"Row {places[row] + 1}: {column.name} is {cell!r}; it must be {wanted_text} "
                f"({wrong.sum():,} such rows)."
            )
        numbers = own.select(as_number(_pointed(column, layout))).to_series().to_numpy()
        totals[rows] += numbers
    if (
        not problems
        and not layout.spread
        and len(answers) > len(competition.task.heads) == len(competition.target_names)
    ):
        totals = totals[order.rows] if order else totals
        if (off := np.abs(totals - 1) > _SUM_TOLERANCE).any():
            row = int(off.argmax())
            problems.append(f"Row {row + 1}: the probabilities sum to {totals[row]:.6g}; they must sum to 1.")
    return problems


def _side_by_side(competition: Competition) -> Competition:
    """With the layout and the sheet of the file itself, where that has a column for each period."""
    layout, ids = competition.layout, competition.sheet.ids
    if not layout.spread:
        return competition
    periods, keys = ids[layout.spread.column].unique(maintain_order=True), layout.spread.keys
    answers = tuple(structs.replace(layout.answers[0], name=name) for name in periods)
    rows = np.arange(len(ids) // len(periods))
    sheet = Sheet(ids.select(keys).gather_every(len(periods)), rows, rows)
    return replace(competition, layout=structs.replace(layout, header=(*keys, *periods), answers=answers), sheet=sheet)


def _header(layout: Layout) -> tuple[str, ...]:
    return layout.stacking.header if layout.stacking else layout.header


def _cells_of(column: AnswerColumn, frame: pl.DataFrame, competition: Competition) -> tuple[np.ndarray, pl.DataFrame]:
    """The rows of the submission that hold this answer, and its cells in them."""
    stacking, order = competition.layout.stacking, competition.sheet.stacked_rows
    if not (stacking and order):
        return np.arange(len(frame)), frame[column.name].to_frame()
    places = np.flatnonzero(order.answers == stacking.names.index(column.name))
    return places, frame[stacking.header[-1]].gather(places).to_frame(column.name)


def _expected_answers(header: list[str], competition: Competition) -> tuple[AnswerColumn, ...] | None:
    layout, head = competition.layout, competition.task.heads[0]
    if tuple(header) == _header(layout):
        return layout.answers
    # With no sample, the metric decides between one label and a column for each class.
    orders = [
        [*competition.sheet.ids.columns, *classes] for classes in (head.classes, in_natural_order([*head.classes]))
    ]
    if not layout.from_sample and head.classes and header in orders:
        return tuple(AnswerColumn(name, "probability") for name in head.classes)
    return None


def _refused(
    column: AnswerColumn, own: pl.DataFrame, rows: np.ndarray, competition: Competition
) -> tuple[pl.Series, str]:
    """Which of an answer's cells, for those rows of the sheet, are wrong, and what they must be."""
    if form := competition.schema.regions:
        subjects = competition.rows.main[form.column][competition.train_count + competition.sheet.first_test_rows[rows]]
        wrong, wanted_text = imported(find_kind(form.kind).cells).refused(form, subjects, own[column.name])
        return pl.Series(wrong), wanted_text
    valid, wanted_text = _rule(column, competition)
    return ~own.select(valid.fill_null(False)).to_series(), wanted_text


def _rule(column: AnswerColumn, competition: Competition) -> tuple[pl.Expr, str]:
    task, layout, cells = competition.task, competition.layout, pl.col(column.name)
    head, number = task.heads[column.head], as_number(_pointed(column, layout))
    if column.writes == "number":
        return number.is_not_null(), "a finite number"
    probability = number.is_between(0, 1)
    by_class = len(layout.answers) > len(task.heads) and not layout.spread
    if by_class or (len(head.classes) > 2 and column.name in head.classes):
        return probability, "a probability from 0 to 1"
    if task.label_set and column.writes in {"label set", "ranking"}:
        known = ["", *(head.name for head in task.heads)]
        return _all_among(cells.fill_null(""), known), "train's labels, joined by spaces"
    labels = list(column.labels or head.classes)
    ranking = _all_among(cells, [label.replace(" ", "_") for label in labels])
    if column.writes == "ranking":
        return ranking & (cells.str.count_matches(" ") < column.top), f"up to {column.top} of train's labels"
    label = cells.is_in(labels) | as_key(_pointed(column, layout)).is_in(labels)
    described = f"one of train's labels ({listing(labels, 4)})"
    if len(labels) == 2:
        return label | probability, f"{described} or a probability"
    values = pl.Series(head.classes).cast(pl.Float64, strict=False)
    if values.has_nulls():
        return label | ranking, described
    # Few whole numbers may be a quantity too, which a metric for numbers answers with fractions.
    low, high = values.to_numpy().min(), values.to_numpy().max()
    between = number.is_between(2 * low - high, 2 * high - low) & (number % 1 != 0).any()
    return label | ranking | between, f"{described} or a number near them"


def _pointed(column: AnswerColumn, layout: Layout) -> pl.Expr:
    cells = pl.col(column.name)
    return cells.str.replace(",", ".", literal=True) if layout.decimal_comma else cells


def _all_among(cells: pl.Expr, labels: list[str]) -> pl.Expr:
    return cells.str.split(" ").list.eval(pl.element().is_in(labels)).list.all()
