"""Which of a target's two classes is the event: the one whose probability, precision or F1 is meant."""

from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec import structs

from medalist.competition.targets.choice import Targets
from medalist.competition.targets.labels import class_labels, finite_numbers, is_denial, is_numeric
from medalist.decision import Decision
from medalist.errors import InputError
from medalist.files.names import listing, match_names, plain, words
from medalist.files.tables import Table
from medalist.metrics.registry import find_metric
from medalist.metrics.task import Task, known_rows

_NO = {"0", "false", "f", "no", "n", "negative", "neg", "absent"}
_NO |= {"아니오", "아니요", "음성", "없음", "무", "거짓", "부정"}
_NO |= {"いいえ", "陰性", "なし", "無し", "無", "偽", "否", "不是", "阴性", "无", "假"}
_YES = {"1", "true", "t", "yes", "y", "positive", "pos", "present"}
_YES |= {"예", "네", "양성", "있음", "유", "참", "긍정"}
_YES |= {"はい", "陽性", "あり", "有り", "有", "真", "是", "阳性"}
_NORMAL = {"normal", "ok", "okay", "benign", "healthy", "legit", "legitimate", "genuine", "ham", "clean", "none"}
_NORMAL |= {"control", "정상", "양성", "正常", "良性", "健康"}
_DENIALS = ("no", "not", "non", "非", "不", "未", "비", "미")
_SHORTEST_STEM = 4
"""From this many letters, a word stands for those that begin with it: churn for churned."""
_LEAST_IMBALANCE = 0.05
"""Shares closer than this to a half, or within `_CHANCE_ERRORS` standard errors of it, count as equal."""
_CHANCE_ERRORS = 3
_NEAR_RATE = 0.15
"""A sample's constant within this of a class's rate is taken for that rate."""


class Event(NamedTuple):
    label: str
    reason: str
    guess: bool = False


def with_events_last(
    task: Task, values: np.ndarray, train: Table, sample: Table | None, targets: Targets, positive: str | None
) -> tuple[Task, np.ndarray, list[Decision]]:
    """The task with each event as the second of its two classes, and `values`, changed in place to match."""
    heads, told = list(task.heads), False
    chosen: dict[Event, list[str]] = {}
    for at, head in enumerate(task.heads):
        if head.class_count != 2 or task.label_set:
            continue
        event = None if positive is None else _told_event(positive, head.classes)
        told |= event is not None
        # The columns of a sample without a header stand for the classes in their natural order.
        if targets.by_class and sample and not sample.format.header:
            continue
        if event is None and task.metric == "gini" and is_numeric(pl.Series(head.classes)):
            event = Event(head.classes[1], "gini ranks the larger number first")
        if event is None:
            column = head.name if targets.by_class else targets.answer_columns[at]
            shown = sample.text(column).drop_nulls().unique() if sample and not targets.by_class else pl.Series()
            rows = known_rows(values[:, at])
            truth, weight = values[rows, at], None if train.stands_for is None else train.stands_for[rows]
            rate = float(np.average(truth, weights=weight))
            event = _find_event(head.classes, [column, head.name], shown, rate, len(truth))
            if event.guess and task.metric == "auc" and is_numeric(pl.Series(head.classes)):
                event = Event(head.classes[1], "the larger number", True)
        if event.label != head.classes[1]:
            heads[at], values[:, at] = structs.replace(head, classes=head.classes[::-1]), 1 - values[:, at]
        chosen.setdefault(event, []).append(head.name)
    if positive is not None and not told:
        pairs = [label for head in heads if head.class_count == 2 and not task.label_set for label in head.classes]
        remedy = f"Use one of: {listing(dict.fromkeys(pairs))}" if pairs else "No target here has two, so leave it out"
        raise InputError(f"--positive: {positive!r} is not one of a target's two classes. {remedy}.")
    matters = told or (not targets.by_class and _has_event(task))
    decisions = [
        Decision(
            "positive class",
            event.label + f" of {listing(names)}" * (len(heads) > 1),
            event.reason + "; confirm it with --positive" * event.guess,
            event.guess,
        )
        for event, names in chosen.items()
    ]
    return structs.replace(task, heads=tuple(heads)), values, decisions if matters else []


def _has_event(task: Task) -> bool:
    """Whether the score or the submission would differ with the other class as the event."""
    counts_hits = task.metric == "f1" or (task.is_multi_label and task.metric.startswith("f1"))
    return counts_hits or find_metric(task.metric).wants == "probability"


def _told_event(positive: str, classes: tuple[str, ...]) -> Event | None:
    spelt = class_labels(pl.Series([positive])).item() or positive
    return next((Event(label, "as told") for label in match_names([positive, spelt], classes).values()), None)


def _find_event(classes: tuple[str, ...], names: list[str], shown: pl.Series, rate: float, rows: int) -> Event:
    """`classes` are in natural order, and `rate` is the share of the second among `rows` rows.

    `names` are those of the answer column and the target, and `shown` holds the sample's distinct answers.
    """
    if column := match_names(names[:1], classes):
        return Event(column[names[0]], "the answer column is named after it")
    pairs = [(classes[0], classes[1]), (classes[1], classes[0])]
    for other, label in pairs:
        if _is_conventional(other, label):
            return Event(label, f"by convention, against {other!r}")
    for name in names:
        if len(named := [(other, label) for other, label in pairs if _is_named(label, name)]) == 1:
            other, label = named[0]
            return Event(other if set(words(name)) & set(_DENIALS) else label, f"by the column's name, {name!r}")
    for other, label in pairs:
        if plain(other) in _NORMAL and plain(label) not in _NORMAL:
            return Event(label, f"{other!r} is the normal state")
    uneven = abs(rate - 0.5) > max(_LEAST_IMBALANCE, _CHANCE_ERRORS * 0.5 / np.sqrt(rows))
    rarer = classes[int(rate < 0.5)] if uneven else None
    if len(shown) == 1 and (event := _by_constant(classes, shown, rate, rarer)):
        return event
    return Event(rarer, "the rarer class", True) if rarer else Event(classes[1], "the last in order", True)


def _is_conventional(other: str, label: str) -> bool:
    if (other, label) == ("-1", "1") or (plain(other) in _NO and plain(label) in _YES):
        return True
    denied = (is_denial(other) and not is_denial(label)) or plain(other) in [
        denial + plain(label) for denial in _DENIALS
    ]
    # "Not normal" is a denial, and the event all the same.
    return denied and plain(label) not in _NORMAL


def _is_named(label: str, name: str) -> bool:
    if not label.isascii():
        return plain(label) in plain(name)

    def alike(one: str, another: str) -> bool:
        short, long = sorted((one, another), key=len)
        return short == long or (len(short) >= _SHORTEST_STEM and long.startswith(short))

    spoken = [*words(name), plain(name).removeprefix("is")]
    parts = words(label)
    return any(map(str.isalpha, parts)) and all(any(alike(part, word) for word in spoken) for part in parts)


def _by_constant(classes: tuple[str, ...], shown: pl.Series, rate: float, rarer: str | None) -> Event | None:
    """What a sample that gives every row the same answer says."""
    if is_numeric(shown) and 0 < (chance := finite_numbers(shown)[0]) <= 1:
        gaps = np.abs(chance - np.array([1 - rate, rate]))
        if rarer and chance < 1 and abs(chance - 0.5) > _LEAST_IMBALANCE and gaps.min() < _NEAR_RATE:
            return Event(classes[int(gaps.argmin())], f"the sample's constant {shown[0]} is near its rate")
        return None
    default = next(iter(match_names(shown, classes).values()), None)
    if default is None or default == rarer:
        return None
    return Event(classes[1 - classes.index(default)], f"the sample answers {default!r} by default", rarer is None)
