"""How the submission is spelt: its format, its id columns and its answer columns."""

from collections.abc import Callable
from itertools import permutations
from typing import Literal

import polars as pl
from msgspec import Struct

from medalist.competition.options import Options
from medalist.competition.reshaping.forms import Spread, as_asked
from medalist.competition.submission.stacking import Stacking
from medalist.competition.targets.choice import Targets, match_classes
from medalist.competition.targets.labels import ranked_count
from medalist.errors import InputError
from medalist.files.expressions import applied, columns_where
from medalist.files.formats import Format
from medalist.files.names import find_names, listing, match_names, plain, sounds_like_key, unused_name
from medalist.files.numbers import as_key
from medalist.files.tables import Table
from medalist.metrics.registry import find_metric
from medalist.metrics.task import Head, Task

Writes = Literal["number", "label", "probability", "ranking", "label set", "region"]


class IdColumn(Struct, frozen=True):
    name: str
    sources: tuple[str, ...] = ()
    """The test columns that it copies or joins. With none, it counts the rows from `first_row`."""
    joiner: str = ""
    first_row: int = 0

    def cells(self, test: Table, as_written: bool = False) -> pl.Series:
        if not self.sources:
            return (
                pl.int_range(self.first_row, self.first_row + len(test.frame), eager=True)
                .cast(pl.String)
                .alias(self.name)
            )
        read = test.as_written if as_written or len(self.sources) > 1 else test.text
        parts = [read(source) for source in self.sources]
        joined = parts[0] if len(parts) == 1 else pl.select(pl.concat_str(parts, separator=self.joiner)).to_series()
        return joined.alias(self.name)


class AnswerColumn(Struct, frozen=True):
    name: str
    writes: Writes
    head: int = 0
    class_index: int = 1
    """Whose probability it holds."""
    top: int = 0
    labels: tuple[str, ...] = ()
    """Each class as the submission spells it."""


class Layout(Struct, frozen=True):
    format: Format
    header: tuple[str, ...]
    ids: tuple[IdColumn, ...]
    answers: tuple[AnswerColumn, ...]
    grouped: bool = False
    """A row stands for all the test rows that have its id."""
    decimal_comma: bool = False
    from_sample: bool = True
    stacking: Stacking | None = None
    """Where the answer columns are written one below another. `header` is theirs before that."""
    spread: Spread | None = None
    """Where the rows of a series are written side by side. `header` is theirs before that."""

    @property
    def suffix(self) -> str:
        return self.format.suffix

    @property
    def id_sources(self) -> list[str]:
        return list(dict.fromkeys(source for column in self.ids for source in column.sources))

    def describe(self) -> str:
        first = self.answers[0]
        answer = f"the top {first.top} labels" if first.top else f"a {first.writes}"
        rows = listing(column.name if column.sources else f"{column.name} (the row number)" for column in self.ids)
        each = f" in each of {len(self.answers)} columns" if len(self.answers) > 1 else ""
        if self.stacking:
            each = f" in a row for each of {listing(self.stacking.names, 4)}"
        if self.spread:
            each, rows = " in a column for each period", listing(self.spread.keys)
        notes = ", a row for each group of test rows" * self.grouped + ", no header" * (not self.format.header)
        return f"{self.suffix[1:]} with {answer}{each}, by {rows or 'order alone'}{notes}"


def find_layout(
    train: Table, test: Table | None, sample: Table | None, targets: Targets, task: Task, options: Options
) -> Layout:
    rows = test or train
    told = find_names(options.id, rows.columns, "--id", rows.label)
    features = [name for name in rows.columns if name not in targets.names]
    if sample is None or test is None:
        names = told or [name for name in features if _is_row_id(rows, name)][:1]
        ids = [IdColumn(name, (name,)) for name in names] or [IdColumn(unused_name("id", targets.names))]
        answers = _answer_columns(train, None, targets, task)
        header = (*(column.name for column in ids), *(column.name for column in answers))
        return Layout(Format(), header, tuple(ids), answers, from_sample=False)
    names = [name for name in sample.columns if name not in targets.answer_columns]
    if told and len(told) == len(names):
        ids = [IdColumn(name, (source,)) for name, source in zip(names, told, strict=True)]
    else:
        ids = [_id_column(sample, name, rows, told or features) for name in names]
    grouped = bool(ids) and len(sample.frame) < len(rows.frame)
    grouped = grouped and pl.DataFrame([column.cells(rows) for column in ids]).is_duplicated().any()
    comma = any(sample.spellings[name].decimal_comma for name in targets.answer_columns if name in sample.spellings)
    return Layout(
        sample.format, tuple(sample.columns), tuple(ids), _answer_columns(train, sample, targets, task), grouped, comma
    )


def _is_row_id(rows: Table, name: str) -> bool:
    named = sounds_like_key(name) or (name == rows.columns[0] and plain(name) in {"index", "idx", "column1"})
    return named and rows.frame[name].n_unique() == len(rows.frame)


def _id_column(sample: Table, name: str, test: Table, features: list[str]) -> IdColumn:
    # The usual case, which spares comparing the ids in any other spelling.
    for source in (name, as_asked(name)):
        if source in features and sample.text(name).equals(test.text(source)):
            return IdColumn(name, (source,))
    wanted = applied(id_key, sample.text(name).unique()).unique()

    def share(column: IdColumn) -> float:
        return float(wanted.is_in(applied(id_key, column.cells(test)).implode()).sum()) / len(wanted)

    same_name = [IdColumn(name, (source,)) for source in match_names([name], features).values()]
    if same_name and share(same_name[0]) > 0:
        return same_name[0]
    text = [source for source in features if test.frame[source].dtype == pl.String]
    example = sample.as_written(name)[0] or ""
    holds = as_key(pl.col(text)).is_in(wanted.head(20).implode()).any()
    sources = sorted(columns_where(test.frame, holds), key=lambda source: not sounds_like_key(source))
    copies = [IdColumn(name, (source,)) for source in sources]
    counted = [IdColumn(name, first_row=first) for first in (0, 1)] if len(sample.frame) == len(test.frame) else []
    # Of columns that hold every id, one that holds nothing else is the key.
    exact = [column for column in copies if test.frame[column.sources[0]].n_unique() == len(wanted)]
    candidates = [*exact, *counted, *copies]
    if not any(share(column) == 1 for column in candidates):
        candidates += _joined_ids(name, example, test, text)
    best = max(candidates, key=share, default=None)
    if best is not None and share(best) > 0.5:
        return best
    if same_name:
        return same_name[0]
    raise InputError(
        f"{sample.label}: the ids in column {name!r}, such as {example!r}, match no column of {test.label}. "
        "Check that the files belong together, or name test's id column with --id."
    )


def _joined_ids(name: str, example: str, test: Table, columns: list[str]) -> list[IdColumn]:
    """The ways in which one test row's cells join into `example`."""
    parts = [
        source
        for source in columns
        if pl.select(pl.lit(example).str.contains(pl.lit(test.as_written(source)), literal=True).any()).item()
    ]
    parts = sorted(parts, key=lambda source: not sounds_like_key(source))[:7]
    joiners = [mark for mark in ("_", "-", "|", ":", "/", " ", ".", "#", "__", "x", "") if mark in example]
    ways = [IdColumn(name, order, mark) for size in (2, 3) for order in permutations(parts, size) for mark in joiners]
    return [way for way in ways if (way.cells(test) == example).any()]


def id_key(cells: pl.Expr) -> pl.Expr:
    """Equal for the ids that a spreadsheet would make equal: 007, 7 and 7.0."""
    return as_key(cells).str.replace(r"^0+([0-9]+)$", "$1")


def _answer_columns(train: Table, sample: Table | None, targets: Targets, task: Task) -> tuple[AnswerColumn, ...]:
    metric, names, first = find_metric(task.metric), targets.answer_columns, task.heads[0]
    if metric.wants == "region":
        return tuple(AnswerColumn(name, "region", head) for head, name in enumerate(names))
    if task.label_set and targets.by_class:
        heads = [head.name for head in task.heads]
        writes: Writes = "label" if metric.wants == "label" else "probability"
        matches = match_classes(names, heads)
        if unknown := [name for name in names if name not in matches]:
            raise InputError(f"The sample has columns for labels that train lacks: {listing(unknown)}. Remove them.")
        return tuple(AnswerColumn(name, writes, heads.index(matches[name]), labels=first.classes) for name in names)
    if task.label_set:
        return (AnswerColumn(names[0], "ranking" if metric.top else "label set", top=metric.top),)
    if sample is None and metric.wants == "probability" and len(task.heads) == 1 and len(first.classes) > 2:
        names = first.classes
    if len(names) > len(task.heads):
        classes = match_classes(names, list(first.classes))
        if sample and not sample.format.header:
            classes = dict(zip(names, first.classes, strict=True))
        positions = {label: position for position, label in enumerate(first.classes)}
        if sample and len(targets.names) > 1:
            classes = dict(zip(names, targets.names, strict=True))
        return tuple(AnswerColumn(name, "probability", class_index=positions[classes[name]]) for name in names)
    columns = []
    for index, (name, head) in enumerate(zip(names, task.heads, strict=True)):
        shown = sample.text(name).drop_nulls().unique().sort() if sample else pl.Series(dtype=pl.String)
        if not head.classes:
            columns.append(AnswerColumn(name, "number", index))
        elif top := metric.top or ranked_count(shown, head.classes):
            ranked = tuple(label.replace(" ", "_") for label in head.classes)
            columns.append(AnswerColumn(name, "ranking", index, top=top, labels=ranked))
        elif metric.wants == "probability" and len(head.classes) == 2:
            columns.append(AnswerColumn(name, "probability", index))
        else:
            labels = _as_train_writes(train, head)
            if sample and not (labels != head.classes and sample.as_written(name).drop_nulls().is_in(labels).all()):
                labels = _spelt_as_shown(head.classes, shown)
            columns.append(AnswerColumn(name, "label", index, labels=labels))
    return tuple(columns)


def _as_train_writes(train: Table, head: Head) -> tuple[str, ...]:
    """Labels such as 10% or 2024-02 were rewritten with the table's other numbers and dates."""
    if head.name not in train.respelt:
        return head.classes
    pairs = pl.DataFrame({"label": applied(as_key, train.text(head.name)), "written": train.respelt[head.name]})
    written = dict(pairs.group_by("label").agg(pl.col("written").mode().min()).rows())
    return tuple(written.get(label, label) for label in head.classes)


def _spelt_as_shown(classes: tuple[str, ...], shown: pl.Series) -> tuple[str, ...]:
    """The sample shows few of the labels, so its habit is carried to the rest."""
    examples = set(shown.head(100))
    truth = {"false": "0", "true": "1"}
    habits: list[Callable[[str], str]] = [str, lambda label: label.replace(" ", "_"), str.lower, str.upper, str.title]
    for habit in (*habits, lambda label: truth.get(label.lower()) or label):
        spelt = tuple(habit(label) for label in classes)
        if examples <= set(spelt) and len(set(spelt)) == len(classes):
            return spelt
    return classes
