"""Which text a target is a piece of, and where in it each answer lies."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from medalist.competition.targets.regions import Marked, Sources
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files import limits
from medalist.files.kinds import attachment_suffixes
from medalist.files.tables import Table
from medalist.metrics.regions import RegionForm, Regions

LONGEST_TEXT = 100_000
"""In characters."""
SAMPLED_ROWS = 1000
LEAST_CONTAINED = 0.8
"""Of the answers. Real ones hold typing errors."""
FEWEST_ANSWERS, LEAST_VARIETY = 20, 0.5
"""Answers that repeat more are classes, though a text may name its class."""
LEAST_EMPTY_SHARE = 0.02
"""With fewer blank answers they are lost labels. With more, a blank says that the text holds no answer."""
SLACK = 2
"""The characters by which a given place may be off: it may count from 1, or count spaces that were trimmed."""
SECONDS_A_ROW, SECONDS_A_CHARACTER = 1e-4, 1e-7


def holds_spans(train: Table, test: Table | None, targets: tuple[str, ...], asked_for: bool) -> bool:
    answers = train.frame[targets[0]].head(10 * SAMPLED_ROWS).drop_nulls()
    if len(targets) > 1 or answers.dtype != pl.String or answers.is_empty():
        return False
    is_open = answers.n_unique() > max(FEWEST_ANSWERS, LEAST_VARIETY * len(answers))
    if not (asked_for or (is_open and answers.cast(pl.Float64, strict=False).null_count() > len(answers) / 2)):
        return False
    names = [name for name in (test or train).columns if name in train.frame and name not in targets]
    return _source(train.frame.select(names), train.text(targets[0])) is not None


def read(sources: Sources) -> Marked:
    train, target = sources.train, sources.targets[0]
    answers = train.as_written(target)
    if (found := _source(sources.rows, answers)) is None:
        raise InputError(f"{train.label}: {target!r} is a piece of a column that is ignored. Let that column be read.")
    column, contained = found
    texts = sources.rows[column].fill_null("")
    lengths = texts.str.len_chars().to_numpy()
    limits.require_within(
        LONGEST_TEXT, lengths.max(), train.label, f"characters in a text of {column!r}", "Split it into several rows."
    )
    starts = _column_of_starts(train, texts, answers)
    hints = _whole_numbers(train.frame[starts]).to_list() if starts else [None] * len(texts)
    runs = [_locate(*each) for each in zip(texts, answers, hints, strict=True)]
    covered, blank = np.array([run[:, 1].sum() for run in runs]), answers.is_null().to_numpy()
    left_out = {f"the answer is not in its {column}": ~blank & (covered == 0)}
    decisions = [Decision("task", f"a span of {column}", f"{contained:.0%} of the answers lie in that text")]
    if (blank & (lengths > 0)).mean() < LEAST_EMPTY_SHARE:
        left_out["the answer is blank"] = blank
    else:
        decisions.append(Decision("blank answers", "the text holds no answer", f"{blank.mean():.0%} are blank", True))
    form = RegionForm("span", column, SECONDS_A_ROW + SECONDS_A_CHARACTER * float(lengths.mean()), {"starts": starts})
    return Marked(form, Regions.of(runs, 1), (covered / lengths.clip(1))[:, None], left_out, decisions)


def plain(form: RegionForm, subjects: pl.Series) -> pl.Series:
    return subjects


def plain_overlaps(subjects: pl.Series, truth: Regions) -> np.ndarray:
    texts = subjects.fill_null("")
    return np.array([word_overlap(true_span(text, truth, row), text) for row, text in enumerate(texts)]).T[..., None]


def refused(form: RegionForm, subjects: pl.Series, cells: pl.Series) -> tuple[np.ndarray, str]:
    """A leaderboard compares words, wherever they come from."""
    return np.zeros(len(cells), np.bool_), "text"


def true_span(text: str, truth: Regions, row: int) -> str:
    return "".join(text[first : first + length] for first, length in truth.at(row).tolist())


def word_overlap(true: str, given: str) -> tuple[int, int, int]:
    true_words, given_words = set(true.lower().split()), set(given.lower().split())
    return len(true_words & given_words), len(true_words), len(given_words)


def _source(frame: pl.DataFrame, answers: pl.Series) -> tuple[str, float] | None:
    """The column that holds the most answers, and the share that it holds."""
    rows = answers.is_not_null().arg_true()
    rows = rows.gather_every(1 + len(rows) // SAMPLED_ROWS)
    wanted = pl.lit(answers.gather(rows).str.to_lowercase())
    shares = {
        cells.name: cells.gather(rows).str.to_lowercase().str.contains(wanted, literal=True).sum() / len(rows)
        for cells in frame
        if cells.dtype == pl.String and not _names_files(cells.gather(rows))
    }
    best = max(shares, key=shares.__getitem__, default=None)
    return None if best is None or shares[best] < LEAST_CONTAINED else (best, float(shares[best]))


def _names_files(cells: pl.Series) -> bool:
    """A file's path may hold its class, and is no text."""
    suffixes = cells.str.extract(r"(\.\w+)$").str.to_lowercase()
    return suffixes.is_in(list(attachment_suffixes())).sum() > len(cells) / 2


def _column_of_starts(train: Table, texts: pl.Series, answers: pl.Series) -> str | None:
    """Where a column gives each answer's place, it tells apart the times that a text repeats it."""
    rows = answers.is_not_null().arg_true().head(SAMPLED_ROWS)
    for cells in train.frame:
        if not (starts := _whole_numbers(cells.gather(rows))).has_nulls():
            examples = zip(texts.gather(rows), answers.gather(rows), starts, strict=True)
            hits = sum(answer in text[max(at - SLACK, 0) : at + len(answer) + SLACK] for text, answer, at in examples)
            if hits > LEAST_CONTAINED * len(rows):
                return cells.name
    return None


def _whole_numbers(cells: pl.Series) -> pl.Series:
    """A column with blanks is often written with a decimal point."""
    return cells.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)


def _locate(text: str, answer: str | None, hint: int | None) -> np.ndarray:
    """One run of characters, or none."""
    if not answer:
        return np.empty((0, 2), np.int64)
    if answer not in text and len(text.lower()) == len(text):
        text, answer = text.lower(), answer.lower()

    def fault(first: int) -> int:
        if hint is not None:
            return abs(first - hint)
        return text[first - 1 : first].isalnum() + text[first + len(answer) : first + len(answer) + 1].isalnum()

    first = min(_occurrences(text, answer), key=fault, default=None)
    return np.empty((0, 2), np.int64) if first is None else np.array([[first, len(answer)]])


def _occurrences(text: str, piece: str) -> Iterator[int]:
    first = -1
    while (first := text.find(piece, first + 1)) >= 0:
        yield first
