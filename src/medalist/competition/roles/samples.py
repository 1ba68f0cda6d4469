"""A sample submission that its name does not give away."""

import re
import unicodedata
from contextlib import suppress

from medalist.competition.roles.sources import TableSource
from medalist.competition.submission.layout import id_key
from medalist.errors import InputError
from medalist.files.blanks import is_constant
from medalist.files.expressions import applied
from medalist.files.names import HALF_WORDS, TRAIN_WORDS, match_names, words
from medalist.files.tables import Table

_EXAMPLE = r"\b(sample|example|template|format|dummy|random|benchmark|baseline)|샘플|예시|양식|サンプル|見本|样例|示例"
_ANSWER = r"entry|solution|sub\b|\bpred|prediction|answer|output|result|benchmark|정답|결과|解答|回答|结果|答案"
_HANDING_IN = "제출|提出|提交|投稿|応募"
_TRUE_ANSWERS = "label|solution|answer|truth|target"
_COMPARED_IDS = 200


def sounds_like_sample(stem: str) -> bool:
    name = _spaced(stem)
    return bool(re.search(_HANDING_IN, name) or (re.search(_EXAMPLE, name) and re.search(_ANSWER, name)))


def find_sample(
    candidates: list[TableSource], train: TableSource | None, test: TableSource | None
) -> TableSource | None:
    """The likeliest of the tables that hold nothing but test's ids and made-up answers."""
    found = []
    halved = [source.subject for source in candidates if source.words & TRAIN_WORDS]
    for source in candidates:
        if (source.words & HALF_WORDS and source.subject in halved) or len(source.files) > 1:
            continue
        # Notes come in the formats of tables too.
        with suppress(InputError):
            if any(evidence := _evidence(source, train, test)):
                found.append((evidence, source))
    return max(found, key=lambda each: each[0])[1] if found else None


def _spaced(stem: str) -> str:
    return " ".join(words(unicodedata.normalize("NFKC", stem)))


def _evidence(source: TableSource, train: TableSource | None, test: TableSource | None) -> tuple[bool, ...]:
    table, name = source.glimpse, _spaced(source.name.stem)
    if table.frame.is_empty():
        return ()
    named = sounds_like_sample(name)
    given = test.extent.columns if test else []
    answers = [column for column in table.columns[1:] or table.columns if not match_names([column], given)]
    constant = bool(answers) and len(table.frame) > 1 and all(is_constant(table.frame[each]) for each in answers)
    in_train = bool(train and answers and len(match_names(answers, train.extent.columns)) == len(answers))
    if test is None:
        keyed = table.frame.width > 1 and table.frame.to_series().is_unique().all()
        # Laboratories have samples and results too.
        made_up = constant or in_train or (table.frame.width <= 2 and "result" not in name)
        return named and made_up, constant and keyed and (in_train or bool(re.search(_EXAMPLE, name)))
    hinted = named or bool(re.search(_EXAMPLE, name) and len(answers) == 1)
    may_be_true = bool(re.search(_TRUE_ANSWERS, name))
    answering = bool(re.search(_ANSWER, name)) and not may_be_true and len(answers) == 1
    # A table of test's weights or sources may be constant too.
    constant = constant and (hinted or in_train or answering or not source.words & HALF_WORDS)
    evidence = constant, hinted, in_train and not may_be_true, answering
    if not answers or not any(evidence):
        return ()
    rows, wanted = len(table.frame) / table.share, len(test.table.frame)
    as_long = abs(rows - wanted) <= 0.05 * wanted * (table.share < 1)
    # Beside a telling name, made-up answers suffice: the ids may be joined from several columns, or count the rows.
    if (named and (constant or in_train)) or (as_long and (hinted or constant)):
        return evidence
    return evidence if as_long and _has_ids_of(table, test.table) else ()


def _has_ids_of(table: Table, test: Table) -> bool:
    ids = applied(id_key, table.text(table.columns[0]).head(_COMPARED_IDS))
    names = match_names(table.columns[:1], test.columns).values() or test.columns[:1]
    return any(ids.is_in(applied(id_key, test.text(name)).implode()).all() for name in names)
